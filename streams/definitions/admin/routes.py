"""The URLs of a model's controls and further pages."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseNotAllowed
from django.urls import URLPattern, path

from streams.definitions.admin import controls
from streams.definitions.admin.pages import actor_of
from streams.definitions.admin.registry import Control, Page, Part, parts_of

if TYPE_CHECKING:
    from streams.definitions.admin.base import ScopedAdmin

READING = ("GET", "HEAD")


def routes(owner: "ScopedAdmin") -> Iterator[URLPattern]:
    for page in parts_of(owner.model, Page):
        route = ("" if page.on_list else "<str:object_id>/") + (page.route or f"{page.name}/")
        yield _route(owner, route, page.name, page, page.view, page.methods)
    for control in parts_of(owner.model, Control):
        for verb, view, methods in (("ask", controls.ask, READING), ("do", controls.do, ("POST",))):
            route, name = f"<str:object_id>/{verb}/{control.name}/", f"{verb}_{control.name}"
            yield _route(owner, route, name, control, partial(view, control=control), methods)


def detail_route(owner: "ScopedAdmin") -> URLPattern:
    part = Part(role=owner.view_role, personal=owner.personal)
    return _route(owner, "<str:object_id>/", "detail", part, owner.detail_view, READING)


def _route(
    owner: "ScopedAdmin", route: str, name: str, part: Part, view: Callable[..., Any], methods: Sequence[str]
) -> URLPattern:
    def guarded(request: HttpRequest, object_id: str | None = None, **captured: Any) -> Any:
        subjects = [] if object_id is None else [owner.get_object(request, object_id)]
        if not part.allowed(actor_of(request), owner.solution_id(subjects[0]) if subjects else None):
            raise PermissionDenied
        if request.method not in methods:
            return HttpResponseNotAllowed(methods)
        return view(request, *subjects, **captured)

    # For whoever walks the routes: what each one needs.
    vars(guarded).update(part=part, methods=methods, model_admin=owner)
    name = f"{owner.opts.app_label}_{owner.opts.model_name}_{name}"
    return path(route, owner.admin_site.admin_view(guarded), name=name)
