"""The pools, with their workers and what waits for them."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern

from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.pages import actor_of, show
from streams.runs.models import Worker
from streams.runs.pools import pools_seen_by


@admin.register(Worker)
class PoolAdmin(ScopedAdmin):
    section, menu_order, menu_label, menu_icon = "Operate", 90, "Pools", "server"

    def get_urls(self) -> list[URLPattern]:
        return [url for url in super().get_urls() if url.name == "runs_worker_changelist"]

    def get_queryset(self, request: HttpRequest) -> Any:
        return Worker.objects.all() if actor_of(request).unlimited else Worker.objects.none()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        return show(request, "console/pools.html", Worker, pools=pools_seen_by(actor_of(request)), crumbs=None)
