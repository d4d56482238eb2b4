"""Engine work that a person waits for and that changes nothing, such as a preview or the test of a connection."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from threading import BoundedSemaphore
from typing import Any
from uuid import uuid4

from django.conf import settings

from streams.definitions.access import Actor
from streams.definitions.connections import connections_for, secrets_in
from streams.definitions.errors import Refused
from streams.definitions.models import Connection, Role, Solution
from streams.engine.contract import Context, Json, StepFailure
from streams.engine.redaction import redact
from streams.runs import disks
from streams.runs.operations import today
from streams.runs.processes.children import Engine

TIME_LIMIT_SECONDS = 60
MOST_AT_ONCE = 3

_places = BoundedSemaphore(MOST_AT_ONCE)


@dataclass
class Trial:
    context: Context
    call: Callable[..., Any]  # (dotted function, *arguments)


@contextmanager
def trial(solution: Solution, definition: Json, business_date: date | None = None) -> Iterator[Trial]:
    """An engine process with the connections that the definition names. Its failures are raised as Refused."""
    if not _places.acquire(timeout=10):
        raise Refused(f"At most {MOST_AT_ONCE} previews and tests run at a time. Try again in a moment.")
    engine, secrets = Engine(), []
    deadline = time.monotonic() + TIME_LIMIT_SECONDS

    def tick() -> None:
        if time.monotonic() > deadline:
            raise StepFailure(f"There was no answer within {TIME_LIMIT_SECONDS} s.")

    try:
        solution.folder.mkdir(parents=True, exist_ok=True)
        (staging := Path(settings.HOME) / "staging").mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="trial-", dir=staging, ignore_cleanup_errors=True) as scratch:
            context = Context(
                folder=solution.folder,
                scratch=Path(scratch),
                stage_id=uuid4().hex,
                run_id=0,
                business_date=business_date or today(),
                time_zone=definition.get("time_zone", "UTC"),
                memory_limit_mb=settings.MEMORY_LIMIT_MB,
                connections=connections_for(solution, definition),
            )
            secrets = secrets_in(context.connections)
            if disks.uses_folder(definition, context.connections):
                disks.require_folder(solution)
            yield Trial(context, lambda function, *arguments: engine.call(function, *arguments, tick=tick))
    except StepFailure as failure:
        raise Refused(redact(str(failure), secrets)) from None
    finally:
        engine.release()
        _places.release()


def try_connection(connection: Connection, *, by: Actor) -> str:
    """Say what was found at the other end, or raise Refused with the reason that it could not be reached."""
    by.require(Role.OPERATOR, connection.solution_id)
    with trial(connection.solution, {"connection": connection.name}) as engine:
        opened = engine.context.connection(connection.name)
        return str(engine.call("streams.engine.connections.probe", opened, engine.context))
