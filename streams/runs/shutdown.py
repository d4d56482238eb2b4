"""How a worker process winds down: it takes no new step, and gives the running one a little time."""

import time

from django.conf import settings

from streams.runs.turn import ShuttingDown

_deadline: list[float] = []


def begin() -> None:
    """Safe in a signal handler. A second call ends the wait."""
    _deadline.append(time.monotonic() + (0 if _deadline else settings.SHUTDOWN_SECONDS))


def draining() -> bool:
    return bool(_deadline)


def check() -> None:
    if _deadline and time.monotonic() >= _deadline[-1]:
        raise ShuttingDown("Headrace was shut down while this step ran. Restart the run.")
