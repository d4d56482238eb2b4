"""Pools belong to no solution. Members see those that their streams name, and count only their own runs."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from streams.definitions.access import Actor
from streams.definitions.models import DEFAULT_POOL, Stream
from streams.runs.models import Run, Worker
from streams.runs.models.service import LOST_AFTER


@dataclass
class Pool:
    name: str
    workers: list[Any]
    streams: int
    running: int
    waiting: int

    @property
    def slots(self) -> int:
        return sum(worker.slots for worker in self.workers if worker.is_alive)


def pools_seen_by(actor: Actor) -> list[Pool]:
    now = timezone.now()
    streams = actor.scope(Stream.objects.order_by())
    named = streams.filter(definition__contains='"pool"').values_list("definition", flat=True)
    users = Counter(definition.get("pool", DEFAULT_POOL) for definition in named)
    users[DEFAULT_POOL] += streams.count() - users.total()
    live = actor.scope(Run.objects.live()).order_by().values_list("pool", "token")
    runs = Counter((pool, bool(token)) for pool, token in live)
    workers: list[Any] = list(Worker.objects.all())
    for worker in workers:
        worker.is_alive = now - worker.seen_at < LOST_AFTER
    names = {*users, *(pool for pool, _ in runs), *(worker.pool for worker in workers if actor.unlimited)}
    return [
        Pool(name, [each for each in workers if each.pool == name], users[name], runs[name, True], runs[name, False])
        for name in sorted(names, key=lambda name: (name != DEFAULT_POOL, name))
    ]
