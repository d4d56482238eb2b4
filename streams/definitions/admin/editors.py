"""Each type of stream supplies the page on which it is added and changed."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase

from streams.definitions.admin.pages import actor_of, list_url, show, url_of
from streams.definitions.admin.registry import Link, Page, add
from streams.definitions.models import Role, Solution, Stream

FORM = ("GET", "HEAD", "POST")


@dataclass(frozen=True)
class Editor:
    type: str
    label: str
    text: str
    view: Callable[[HttpRequest, Stream], HttpResponseBase]  # A stream that is being added is unsaved.
    _: KW_ONLY
    icon: str = "stream"
    permission: str = ""
    order: int = 50


_editors: dict[str, Editor] = {}


def register(editor: Editor) -> None:
    _editors[editor.type] = editor
    edit = Link(
        "Edit",
        partial(url_of, page="edit"),
        when=lambda stream: stream.type == editor.type,
        role=Role.EDITOR,
        permission=editor.permission,
        icon="edit",
        order=30,
    )
    add(Stream, edit)


def solutions_to_add_to(request: HttpRequest) -> list[Solution]:
    """The one in `?solution=`, or else all that the actor may edit."""
    editable = list(actor_of(request).scope(Solution.objects.all(), "pk", Role.EDITOR))
    if asked := request.GET.get("solution"):
        editable = [solution for solution in editable if str(solution.pk) == asked]
        if not editable:
            raise Http404
    return editable


def choose_solution(request: HttpRequest, model: type, title: str, solutions: list[Solution]) -> HttpResponse:
    return show(request, "definitions/choose_solution.html", model, title=title, solutions=solutions)


def add_stream(request: HttpRequest) -> HttpResponseBase:
    solutions = solutions_to_add_to(request)
    if len(solutions) != 1:
        return choose_solution(request, Stream, "Add stream", solutions)
    if (chosen := request.GET.get("type", "")) in _editors:
        return edit_stream(request, Stream(solution=solutions[0], type=chosen, definition={}))
    choices = [
        {
            "label": editor.label,
            "text": editor.text,
            "icon": editor.icon,
            "url": list_url(Stream, "add", solution=solutions[0].pk, type=editor.type),
            "locked": not _may_use(request, editor),
        }
        for editor in sorted(_editors.values(), key=lambda editor: editor.order)
    ]
    return show(request, "definitions/choose_kind.html", solutions[0], title="Add stream", choices=choices)


def edit_stream(request: HttpRequest, stream: Stream) -> HttpResponseBase:
    if stream.type not in _editors:
        raise Http404
    if not _may_use(request, editor := _editors[stream.type]):
        raise PermissionDenied
    return editor.view(request, stream)


def _may_use(request: HttpRequest, editor: Editor) -> bool:
    return not editor.permission or actor_of(request).has(editor.permission)


def add_page(name: str, label: str, view: Callable[[HttpRequest], HttpResponseBase], permission: str = "") -> Page:
    """The button above a list, and its page."""
    looks: dict[str, Any] = {"label": label, "on_list": True, "icon": "plus", "prominent": name == "add"}
    return Page(name, view, role=Role.EDITOR, permission=permission, methods=FORM, **looks)


add(Stream, add_page("add", "Add stream", add_stream), Page("edit", edit_stream, role=Role.EDITOR, methods=FORM))
add(
    Solution,
    Link(
        "Add stream",
        lambda solution: list_url(Stream, "add", solution=solution.pk),
        role=Role.EDITOR,
        prominent=True,
        icon="plus",
        order=10,
    ),
)
