"""django-q2 carries a run's id to a worker of the right pool. The run table stays the truth."""

import logging
import os
import select
import time
from contextlib import suppress
from datetime import datetime
from multiprocessing import Value
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django_q.brokers.orm import ORM
from django_q.models import OrmQ
from django_q.signing import BadSignature, SignedPackage

from streams.runs.models import Run

logger = logging.getLogger(__name__)

TASK = "streams.runs.runner.work_on"
END_OF_WORK = "STOP"


class Broker(ORM):
    """First in, first out, and a message can be held back until a given time."""

    not_before: datetime | None = None
    last_sent: int | None = None

    @staticmethod
    def get_connection(list_key: str | None = None) -> QuerySet[OrmQ]:
        return OrmQ.objects.order_by("pk")

    def enqueue(self, task: str) -> int:
        message = OrmQ.objects.create(key=self.list_key, payload=task, lock=self.not_before or timezone.now())
        self.last_sent = message.pk
        return message.pk


def send(run: Run, pool: str, not_before: datetime | None = None) -> None:
    """Give up any ownership of the run, and queue it. Call this in the transaction that makes it wait."""
    from django_q.tasks import async_task

    withdraw(run)
    broker = Broker(pool)
    broker.not_before = not_before or timezone.now()
    async_task(TASK, run.pk, pool, broker=broker)
    run.change(token="", owner=None, pool=pool, not_before=broker.not_before, message_id=broker.last_sent)
    if not_before is None:
        transaction.on_commit(Bell(pool).ring)


def withdraw(run: Run) -> None:
    if run.message_id:
        OrmQ.objects.filter(pk=run.message_id).delete()


class Bell:
    """Wakes an idle worker on this machine at once. Other machines find the message at their next poll."""

    def __init__(self, pool: str) -> None:
        self.path = Path(settings.HOME) / "bells" / pool
        self._pipe: int | None = None

    def ring(self) -> None:
        # It fails if nobody listens, or if it has rung more often than anybody has heard.
        with suppress(OSError):
            pipe = os.open(self.path, os.O_WRONLY | os.O_NONBLOCK)
            try:
                os.write(pipe, b".")
            finally:
                os.close(pipe)

    def wait(self, seconds: float, or_for: int, *, giving_way: float) -> None:
        if self._pipe is None:
            self.path.parent.mkdir(exist_ok=True)
            with suppress(FileExistsError):
                os.mkfifo(self.path, 0o600)
            # Opened for writing too, so that it never reads as ended.
            self._pipe = os.open(self.path, os.O_RDWR | os.O_NONBLOCK)
        if self._pipe in select.select([self._pipe, or_for], [], [], seconds)[0]:
            time.sleep(giving_way)
            with suppress(BlockingIOError):
                os.read(self._pipe, 1)


class Inbox:
    """Feeds a django-q2 worker straight from the broker, until there is nothing to take.

    django-q2's own cluster puts a pipe with a lock between them, which a killed worker leaves locked for all.
    """

    def __init__(self, broker: Broker) -> None:
        self.broker = broker

    def open(self) -> bool:
        return True

    def get(self) -> Any:
        # An empty list means that another worker was faster, and None that there is no message.
        while self.open() and (messages := self.broker.dequeue()) is not None:
            for message_id, payload in messages:
                try:
                    return {**SignedPackage.loads(payload), "ack_id": message_id}
                except BadSignature:
                    # Signed with an earlier secret key. Recovery sends a new one from the run's or schedule's row.
                    self.broker.fail(message_id)
        return END_OF_WORK

    def put(self, task: dict[str, Any]) -> None:
        if not task["success"]:
            logger.error("The task %s%s failed: %s", task["func"], task["args"], task["result"])
        self.broker.acknowledge(task["ack_id"])

    def drain(self) -> None:
        from django_q.worker import worker

        worker(self, self, Value("f", -1), None)
