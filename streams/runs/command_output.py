"""A command's output on its way to the log: the head as it is written, then only the tail."""

from streams.runs.models import Event
from streams.runs.turn import Turn

HEAD_BYTES = 512_000
TAIL_BYTES = 128_000
LONGEST_LINE = 64_000
QUOTED_CHARACTERS = 600


class CommandOutput:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self._waiting = bytearray()
        self._logged = self._cut = 0
        self._last = ""

    def hear(self, chunk: bytes) -> None:
        self._waiting += chunk
        if self._logged < HEAD_BYTES:
            # Whole lines only, so that neither a character nor a secret is split between two events.
            end = self._waiting.rfind(b"\n", 0, HEAD_BYTES) + 1
            if not end and len(self._waiting) > LONGEST_LINE:
                end = self._safe_cut(LONGEST_LINE // 2)
            self._log(self._safe_cut(end))
        elif len(self._waiting) > 2 * TAIL_BYTES:
            excess = self._safe_cut(len(self._waiting) - TAIL_BYTES)
            self._cut += excess
            del self._waiting[:excess]

    def close(self) -> None:
        if len(self._waiting) > 2 * TAIL_BYTES:
            self._logged = HEAD_BYTES
            self.hear(b"")
        if self._cut:
            self.turn.log(f"{self._cut:,} bytes of output were cut here.", level="warning", kind=Event.OUTPUT)
        self._log(len(self._waiting))

    def last_words(self) -> str:
        return "\n".join(self.turn.clean(self._last).strip().splitlines()[-5:])[-QUOTED_CHARACTERS:]

    def _log(self, end: int) -> None:
        if not end:
            return
        text = self._waiting[:end].decode(errors="replace")
        del self._waiting[:end]
        # Each event counts for more than its text, which bounds the number of events too.
        self._logged += end + 100
        self._last = self._last[-QUOTED_CHARACTERS:] + self.turn.clean(text)[-QUOTED_CHARACTERS:]
        self.turn.log(text.removesuffix("\n"), kind=Event.OUTPUT)

    def _safe_cut(self, end: int) -> int:
        """Move a cut back to the start of a secret that it would split, or that has only begun to arrive."""
        for secret in map(str.encode, self.turn.secrets):
            for start in range(max(0, end - len(secret) + 1), end):
                if secret.startswith(self._waiting[start : start + len(secret)]):
                    end = start
                    break
        return end
