"""One try of one step, as the code that performs it sees it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any

from django.db import DatabaseError, InterfaceError, connection, transaction
from django.utils import timezone

from streams.definitions.access import SERVICE, enter
from streams.definitions.models import Role, Stream
from streams.engine.contract import Level, StepFailure
from streams.engine.redaction import redact
from streams.engine.reporting import LogLine, Note
from streams.runs.models import Event, Run, Status, Step
from streams.runs.models.service import HEARTBEAT, LOST_AFTER
from streams.runs.processes.children import Engine, Warden

POLL_SECONDS = 0.04
WRITE_EVERY_SECONDS = 0.5
MOST_LOG_LINES = 5_000
LONGEST_MESSAGE = 20_000
# A step that cannot reach the database ends before others give it up for lost, and so before it can be restarted.
LONGEST_OUTAGE_SECONDS = (LOST_AFTER - HEARTBEAT).total_seconds() * 2 / 3


class StopRequested(Exception):
    """Someone has stopped or cancelled the run."""


class OwnershipLost(Exception):
    """The run was interrupted, or its worker given up for dead. This worker may change nothing more."""


class ShuttingDown(StepFailure):
    pass


@dataclass
class Ownership:
    """A worker's hold on a run, for as long as the run carries its token."""

    run: Run
    token: str
    warden: Warden
    engine: Engine = field(default_factory=Engine)
    # Called often while a step works. It may raise ShuttingDown, or ask for a stop.
    check: Callable[[], None] = lambda: None
    show: Callable[[Note], None] = lambda note: None

    @cached_property
    def folder(self) -> Path:
        folder = self.run.solution.folder
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @contextmanager
    def locked(self) -> Iterator[Run]:
        """A transaction in which the run is fresh, still ours, and changed by nobody else."""
        with transaction.atomic():
            enter(SERVICE, Role.OPERATOR, self.run.solution_id, self.run)
            if self.run.token != self.token:
                raise OwnershipLost
            yield self.run

    def beat(self) -> None:
        if not Run.objects.filter(pk=self.run.pk, token=self.token).update(heartbeat_at=timezone.now()):
            raise OwnershipLost


class Turn:
    def __init__(self, ownership: Ownership, step: Step, stream: Stream) -> None:
        self.ownership, self.run, self.step = ownership, ownership.run, step
        self.stream = stream  # As it was when the step started.
        self.secrets: list[str] = []  # Kept out of all that the step reports.
        self._unwritten: list[Event] = []
        self._lines = 0
        self._progress = ""
        self._started = self._polled = self._answered = self._written = time.monotonic()

    @property
    def business_date(self) -> date:
        return self.run.business_date

    @property
    def kind(self) -> str:
        """How the step is performed: as its type of stream is, unless it has another job, such as taking back."""
        return str(self.step.options.get("kind", self.stream.type))

    def call(self, function: str, *arguments: Any) -> Any:
        """Call a function in the engine process, while the run can be stopped and the time limit applies."""
        return self.ownership.engine.call(function, *arguments, tick=self.tick, hear=self.hear)

    def tick(self) -> None:
        """Call this many times a second while the step works. It raises when the work must end."""
        if self.stop_requested():
            raise StopRequested
        limit = self.stream.definition.get("timeout_seconds")
        if limit and time.monotonic() - self._started > limit:
            raise StepFailure(f"It took longer than its time limit of {limit:,} s, and was ended.")

    def stop_requested(self) -> bool:
        now = time.monotonic()
        if now - self._polled < POLL_SECONDS:
            return False
        self._polled = now
        self.ownership.check()
        try:
            stopping = self._report_and_ask(now)
        except (DatabaseError, InterfaceError):
            if time.monotonic() - self._answered > LONGEST_OUTAGE_SECONDS or connection.in_atomic_block:
                raise
            connection.close()
            return False
        self._answered = now
        return stopping

    def _report_and_ask(self, now: float) -> bool:
        due = WRITE_EVERY_SECONDS if self._unwritten or self._progress else HEARTBEAT.total_seconds()
        if now - self._written >= due:
            with transaction.atomic():
                self.ownership.beat()
                self.write_log()
            self._written = now
        status = Run.objects.filter(pk=self.run.pk, token=self.ownership.token).values_list("status", flat=True).first()
        if status is None:
            raise OwnershipLost
        return bool(status == Status.STOPPING)

    def hear(self, note: Note) -> None:
        if isinstance(note, LogLine):
            self.log(note.message, level=note.level, element=note.element)
        else:
            self._progress = self.clean(note.message)[:200]
            self.ownership.show(type(note)(self._progress))

    def log(self, message: str, *, level: Level = "info", element: str = "", kind: str = Event.LOG) -> None:
        if kind == Event.LOG:
            self._lines += 1
            if self._lines > MOST_LOG_LINES:
                return
            if self._lines == MOST_LOG_LINES:
                message, level = f"A step's log keeps {MOST_LOG_LINES:,} lines. Later ones were cut.", "warning"
            message = message[:LONGEST_MESSAGE]
        message = self.clean(message)
        self.ownership.show(LogLine(message, level, element))
        about = {"run": self.run, "step": self.step, "attempt": self.step.attempt}
        self._unwritten.append(Event(**about, kind=kind, level=level, element=element, message=message))

    def clean(self, text: str) -> str:
        return storable(redact(text, self.secrets))

    def write_log(self) -> None:
        """Store what was reported since the last time, in a transaction that has checked the token."""
        if self._unwritten:
            Event.objects.bulk_create(self._unwritten)
        if self._progress:
            Step.objects.filter(pk=self.step.pk, status=Status.RUNNING).update(progress=self._progress)
        self._unwritten, self._progress = [], ""


def storable(text: str) -> str:
    """PostgreSQL stores no NUL, and no database stores half of a surrogate pair."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()
