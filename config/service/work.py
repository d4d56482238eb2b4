"""The processes that do a pool's work: some that take runs, and one clock for the chores."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from django.db import DatabaseError, InterfaceError, connection
from django.utils import timezone

from streams.runs import disks, queue, runner, shutdown
from streams.runs.chores import Chore, chores
from streams.runs.models import Worker
from streams.runs.models.service import HEARTBEAT
from streams.runs.processes import tree
from streams.runs.processes.children import has_spare_engine

logger = logging.getLogger(__name__)

# The clock polls the queue for all, and rings the bell. A worker looks for itself only in case the clock has died.
POLL_SECONDS = 0.5
UNBIDDEN_LOOK_SECONDS = 5
# So that a worker whose engine is still loaded gets the run first. Loading another takes far longer.
GIVING_WAY_SECONDS = 0.01


def tasks_of(pool: str, slots: int) -> dict[str, Callable[[], None]]:
    # Imported before the fork, so that all processes share them.
    import django_q.scheduler
    import django_q.worker  # noqa: F401

    takers = {f"worker {number + 1}": partial(take_runs, pool) for number in range(slots)}
    return {"clock": partial(keep_time, pool, slots, tree.identity()), **takers}


class Shift(queue.Inbox):
    def open(self) -> bool:
        return not shutdown.draining()


def take_runs(pool: str) -> None:
    inbox, bell = Shift(queue.Broker(pool)), queue.Bell(pool)
    signal.signal(signal.SIGTERM, lambda *_: shutdown.begin())
    signalled, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    try:
        while inbox.open():
            _despite_outages(inbox.drain)
            if inbox.open():
                giving_way = 0 if has_spare_engine() else GIVING_WAY_SECONDS
                bell.wait(UNBIDDEN_LOOK_SECONDS, or_for=signalled, giving_way=giving_way)
    finally:
        runner.warden.close()


def keep_time(pool: str, slots: int, service: dict[str, Any]) -> None:
    ending = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: ending.set())

    def wake_workers() -> None:
        for _ in range(min(queue.Broker(pool).queue_size(), slots)):
            queue.Bell(pool).ring()

    for chore in [Chore(wake_workers, POLL_SECONDS), *chores]:
        threading.Thread(target=_repeat, args=(chore,), daemon=True).start()
    this = Worker.objects.filter(host=service["host"], pid=service["pid"], process__machine=service["machine"])

    def beat() -> None:
        facts = {"seen_at": timezone.now(), "process": service, "pool": pool, "slots": slots, "disk": disks.this_disk()}
        if not this.update(**facts):
            Worker.objects.create(host=service["host"], pid=service["pid"], **facts)

    while not ending.is_set():
        _despite_outages(beat)
        ending.wait(HEARTBEAT.total_seconds())
    this.delete()


def _repeat(chore: Chore) -> None:
    while True:
        try:
            _despite_outages(chore.do)
        except Exception:
            logger.exception("The chore %s failed", chore.do.__name__)
        # On the beat of the clock, so that a slot is fired just after its minute has begun.
        time.sleep(chore.every_seconds - time.time() % min(chore.every_seconds, 1) + 0.01)


def _despite_outages(do: Callable[[], None]) -> None:
    try:
        do()
    except (DatabaseError, InterfaceError) as error:
        logger.warning("The database could not be used, and is tried again: %s", str(error).strip())
        connection.close()
        time.sleep(1)
