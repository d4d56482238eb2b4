"""The pools, with their workers and what waits for them."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern
from django.utils import timezone

from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.pages import actor_of, show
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


@admin.register(Worker)
class PoolAdmin(ScopedAdmin):
    """Pools belong to no solution. Members see those that their streams name, and count only their own runs."""

    section, menu_order, menu_label, menu_icon = "Operate", 90, "Pools", "server"

    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if url.name == "runs_worker_changelist"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return Worker.objects.all() if actor_of(request).unlimited else Worker.objects.none()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        actor, now = actor_of(request), timezone.now()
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
        pools = [
            Pool(
                name, [each for each in workers if each.pool == name], users[name], runs[name, True], runs[name, False]
            )
            for name in sorted(names, key=lambda name: (name != DEFAULT_POOL, name))
        ]
        return show(request, "console/pools.html", Worker, pools=pools, crumbs=None)
