"""Takes a run to its end in a terminal."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from django.core.management.base import OutputWrapper
from django.db import transaction

from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Refused
from streams.engine.reporting import LogLine, Note, Progress
from streams.runs import operations, runner
from streams.runs.models import Run, Status

PROGRESS_EVERY_SECONDS = 5


class Foreground:
    def __init__(self, out: OutputWrapper) -> None:
        self.out = out
        self._stop_wanted = False
        self._progress_shown = False
        self._progress_at = time.monotonic()

    def run(self, queue: Callable[[], Run]) -> Run:
        """`queue` starts or restarts a run. Ctrl-C stops it, as the admin's Stop would."""
        earlier = {number: signal.signal(number, self._want_stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            with transaction.atomic():
                run = queue()
                runner.take(run)
            while following := runner.run_here(run, check=partial(self._stop_if_wanted, run), show=self._show):
                self._show(LogLine(f"{run}, for {run.business_date}: {run.outcome}.", "info", ""))
                run = following
                self._stop_if_wanted(run)
        finally:
            runner.warden.close()
            for number, handler in earlier.items():
                signal.signal(number, handler)
        self._clear_progress()
        return run

    def summarise(self, run: Run) -> None:
        for step in run.current_steps():
            counts = ", ".join(f"{count:,} {name}" for name, count in step.counts.items() if name != "rejected")
            self.out.write(f"  {step.name}: {step.outcome}" + (f" ({counts})" if counts else ""))
            for group in step.trouble.get("rejects", ()):
                self.out.write(f'    {group["count"]:,} at "{group["element"]}": {group["cause"]}')
            if "rejects" in step.trouble:
                self.out.write("    To go on without them, add: --restart --accept-rejects")
            if "changed_files" in step.trouble:
                self.out.write("    To decide, add: --restart --changed-files read (or skip)")
        self.out.write(f"{run}: {run.outcome}. {run.detail}".strip())
        if run.later_dates:
            self.out.write(f"Not run: {len(run.later_dates):,} more, from {run.later_dates[0]} on.")

    def _want_stop(self, *_: object) -> None:
        self._stop_wanted = True

    def _stop_if_wanted(self, run: Run) -> None:
        if self._stop_wanted:
            with suppress(Refused):
                current = Run.objects.get(pk=run.pk)
                (operations.cancel if current.status == Status.QUEUED else operations.stop)(current, by=COMMAND_LINE)
            self._stop_wanted = False

    def _show(self, note: Note) -> None:
        self._clear_progress()
        if not isinstance(note, Progress):
            self.out.write(note.message, style_func=str)
        elif self.out.isatty():
            self.out.write(note.message, style_func=str, ending="")
            self._progress_shown = True
        elif time.monotonic() - self._progress_at > PROGRESS_EVERY_SECONDS:
            self.out.write(note.message, style_func=str)
            self._progress_at = time.monotonic()
        self.out.flush()

    def _clear_progress(self) -> None:
        if self._progress_shown:
            self.out.write("\r\x1b[K", style_func=str, ending="")
            self._progress_shown = False
