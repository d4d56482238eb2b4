"""Finds runs that have lost their worker or their message."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone
from django_q.models import OrmQ

from streams.definitions.access import SERVICE, enter
from streams.definitions.models import Role
from streams.runs import queue
from streams.runs.models import Run, Status, Worker
from streams.runs.models.service import HEARTBEAT, LOST_AFTER
from streams.runs.operations import abandon
from streams.runs.processes import tree


class Lookout:
    """Silence counts against a worker only if this process could reach the database meanwhile, as the worker could."""

    def __init__(self) -> None:
        self._watching_since = self._last_look = timezone.now()

    def look(self) -> None:
        now = timezone.now()
        if now - self._last_look > 2 * HEARTBEAT:
            self._watching_since = now
        if Run.objects.live().exists():
            watched = now - self._watching_since > LOST_AFTER / 2
            fail_lost_runs(Run.objects.all(), now - LOST_AFTER if watched else None)
            requeue_forgotten_runs()
        self._last_look = now


def fail_lost_runs(runs: QuerySet[Run], silent_since: datetime | None) -> None:
    for run in runs & Run.objects.live().exclude(token=""):
        if _is_lost(run, silent_since):
            token = run.token
            with transaction.atomic():
                enter(SERVICE, Role.OPERATOR, run.solution_id, run)
                if run.token == token and _is_lost(run, silent_since):
                    _give_up(run)


def requeue_forgotten_runs() -> None:
    message = OrmQ.objects.filter(pk=OuterRef("message_id"))
    forgotten = Run.objects.live().filter(~Exists(message), token="")
    for run in forgotten:
        with transaction.atomic():
            enter(SERVICE, Role.OPERATOR, run.solution_id, run)
            if forgotten.filter(pk=run.pk).exists():
                queue.send(run, run.pool, run.not_before)


def forget_gone_workers() -> None:
    long_ago = timezone.now() - timedelta(hours=1)
    for worker in Worker.objects.all():
        if worker.seen_at < long_ago or tree.known_dead(worker.process):
            worker.delete()


def _is_lost(run: Run, silent_since: datetime | None) -> bool:
    silent = silent_since is not None and run.heartbeat_at is not None and run.heartbeat_at < silent_since
    return silent or (run.owner is not None and tree.known_dead(run.owner))


def _give_up(run: Run) -> None:
    if run.status == Status.QUEUED:
        queue.send(run, run.pool)
    elif run.status == Status.STOPPING:
        abandon(run, Status(run.stop_as), run.detail)
    else:
        worker = "process {pid} on {host}".format_map(run.owner) if run.owner else "its process"
        abandon(run, Status.FAILED, f'The cause is "worker lost": {worker} has ended or no longer answers.')
