"""Moves a file's bytes over SFTP with many requests under way, which hides the network's delay.

Paramiko's own `get` waits for ever on a file that shrinks and can hold on to what it has read, and its `put` never
looks at the answers to the last writes.
"""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from paramiko.sftp import CMD_DATA, CMD_EXTENDED, CMD_READ, SFTPError, int64

PACKET_BYTES = 32 << 10  # The most that every server must accept.
PACKETS_UNDER_WAY = 64


class Download:
    def __init__(self, remote: Any) -> None:
        self._sftp, self._handle = remote.sftp, remote.handle
        self._answers: dict[int, tuple[int, Any]] = {}

    def pieces(self, size: int) -> Iterator[bytes]:
        """Raises EOFError if the file has fewer bytes."""
        asked: deque[tuple[int, int, int]] = deque()
        following = 0
        while asked or following < size:
            while following < size and len(asked) < PACKETS_UNDER_WAY:
                asked.append(self._ask(following, min(following + PACKET_BYTES, size)))
                following += PACKET_BYTES
            request, start, end = asked.popleft()
            piece = self._answer(request)
            if start + len(piece) < end:  # A server may give less than it is asked for.
                asked.appendleft(self._ask(start + len(piece), end))
            yield piece

    def _ask(self, start: int, end: int) -> tuple[int, int, int]:
        return self._sftp._async_request(self, CMD_READ, self._handle, int64(start), end - start), start, end

    def _answer(self, request: int) -> bytes:
        while request not in self._answers:
            self._sftp._read_response()
        kind, message = self._answers.pop(request)
        if kind != CMD_DATA:
            self._sftp._convert_status(message)
        if kind != CMD_DATA or not (piece := message.get_string()):
            raise SFTPError("the server answered a read without data")
        return piece

    def _async_response(self, kind: int, message: Any, request: int) -> None:
        """Paramiko calls this for each answer, in whatever order they come."""
        self._answers[request] = kind, message


def upload(sftp: Any, draft: Path, place: str) -> None:
    size = draft.stat().st_size
    with draft.open("rb") as local, sftp.open(place, "wb", bufsize=0) as remote:
        while piece := local.read(PACKET_BYTES):
            # A write that is not pipelined checks the answers to all before it.
            remote.set_pipelined(local.tell() < size and local.tell() % (PACKET_BYTES * PACKETS_UNDER_WAY) != 0)
            remote.write(piece)
        if "OpenSSH" in sftp.get_channel().get_transport().remote_version:
            try:
                sftp._request(CMD_EXTENDED, "fsync@openssh.com", remote.handle)
            except OSError as error:
                if not is_not_offered(error):
                    raise


def is_not_offered(error: OSError) -> bool:
    """Paramiko drops the status code of a refusal, which leaves the server's words."""
    return isinstance(error, PermissionError) or "support" in str(error).lower()
