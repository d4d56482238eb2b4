"""The admin site: its navigation, its Home, and the viewer's time zone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any
from urllib.parse import unquote
from zoneinfo import available_timezones

from django.contrib import admin
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.response import SimpleTemplateResponse, TemplateResponse
from django.urls import reverse
from django.utils import timezone

SECTIONS = ("Operate", "Build", "Publish", "Notify", "Records", "Access")
ZONE_COOKIE = "time_zone"
# Django's own admins: section, order, label and icon.
FOREIGN = {"auth.user": ("Access", 10, "Users", "user"), "auth.group": ("Access", 20, "User groups", "users")}

known_zones = cache(available_timezones)


@dataclass(order=True)
class Entry:
    section: str
    order: int
    label: str
    icon: str
    url: str
    current: bool


class Site(admin.AdminSite):
    site_header = site_title = "Headrace"
    site_url = None

    def admin_view(self, view: Callable[..., Any], cacheable: bool = False) -> Any:
        @wraps(view)
        def in_viewers_zone(request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
            zone = unquote(request.COOKIES.get(ZONE_COOKIE, ""))
            with timezone.override(zone if zone in known_zones() else None):
                response = view(request, *args, **kwargs)
                return response.render() if isinstance(response, SimpleTemplateResponse) else response

        return super().admin_view(in_viewers_zone, cacheable)

    def login(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        from config.security.logins import ThrottledForm, throttled

        self.login_form = ThrottledForm
        return throttled(super().login, request, extra_context or {})

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        return {**super().each_context(request), "navigation": lambda: self.navigation(request)}

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        """The navigation goes by what people do, not by app."""
        return []

    def navigation(self, request: HttpRequest) -> list[tuple[str, list[Entry]]]:
        entries = []
        for model, owner in self._registry.items():
            own = tuple(getattr(owner, name, "") for name in ("section", "menu_order", "plural", "menu_icon"))
            section, order, label, icon = FOREIGN.get(model._meta.label_lower, own)
            if section and owner.has_module_permission(request) and owner.has_view_or_change_permission(request):
                url = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
                entries.append(Entry(section, int(order), label, icon, url, request.path.startswith(url)))
        sections = ((name, sorted(entry for entry in entries if entry.section == name)) for name in SECTIONS)
        return [section for section in sections if section[1]]

    def index(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> TemplateResponse:
        from config.dashboard import overview

        context = {**self.each_context(request), "title": "Home", **overview(request)}
        return TemplateResponse(request, "console/home.html", context)

    def app_index(self, request: HttpRequest, app_label: str, extra_context: Any = None) -> Any:
        return HttpResponseRedirect(reverse("admin:index"))
