"""A stream's versions: the list, one of them, the difference between two, and restoring one."""

import shlex
from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect

from streams.definitions.admin.differences import differences
from streams.definitions.admin.pages import actor_of, number_in, reporting, show, url_of
from streams.definitions.admin.registry import Page, add
from streams.definitions.document import as_text
from streams.definitions.models import Role, Stream, Version
from streams.definitions.stream_types import COMMAND
from streams.definitions.streams import ELEMENT_SECTIONS, change_stream
from streams.engine.contract import Json

VERSIONS_PER_PAGE = 50


class RestoreForm(forms.Form):
    based_on = forms.IntegerField(widget=forms.HiddenInput)


def outline_of(stream: Stream, definition: Json) -> Json:
    """For definitions/outline.html."""
    elements = [
        {
            "key": element["id"],
            "section": section,
            "value": {name: in_words(name, value) for name, value in element.items()},
        }
        for section in ELEMENT_SECTIONS
        for element in definition.get(section, ())
    ]
    links = [[link["from"], link["to"]] for link in definition.get("links", ())]
    options = [
        (name.replace("_", " ").capitalize(), in_words(name, value))
        for name, value in definition.items()
        if name not in (*ELEMENT_SECTIONS, "links")
    ]
    return {"stream": stream, "options": options, "graph": elements and {"elements": elements, "links": links}}


def in_words(name: str, value: Any, between: str = "\n") -> str:
    if isinstance(value, dict):
        return between.join(f"{key}: {in_words('', each, ', ')}" for key, each in value.items())
    if isinstance(value, list):
        is_nested = any(isinstance(each, dict) for each in value)
        words = [in_words("", each) for each in value]
        return shlex.join(words) if name == COMMAND else ("\n\n" if is_nested else ", ").join(words)
    return value if isinstance(value, str) else as_text(value).strip()


def versions(request: HttpRequest, stream: Stream) -> HttpResponse:
    page = Paginator(stream.versions.defer("definition"), VERSIONS_PER_PAGE).get_page(request.GET.get("p"))
    return _show(request, "versions", stream, f"Versions: {stream}", page=page)


def version(request: HttpRequest, stream: Stream, number: int) -> HttpResponse:
    shown = _version(stream, str(number))
    return _show(
        request, "version", stream, f"{shown}: {stream}", version=shown, **outline_of(stream, shown.definition)
    )


def compare(request: HttpRequest, stream: Stream) -> HttpResponse:
    old, new = (_version(stream, request.GET.get(end, str(stream.version))) for end in ("from", "to"))
    lines = differences(old.definition, new.definition)
    return _show(request, "compare", stream, f"Compare versions: {stream}", old=old, new=new, lines=lines)


def restore(request: HttpRequest, stream: Stream, number: int) -> HttpResponse:
    earlier = _version(stream, str(number))
    form = RestoreForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with reporting(form):
            changed = change_stream(stream, earlier.definition, by=actor_of(request), **form.cleaned_data)
            done = f"Restored version {number} as version {stream.version}." if changed else "Nothing had to change."
            messages.success(request, done)
            return HttpResponseRedirect(url_of(stream))
    lines = differences(stream.definition, earlier.definition)
    return _show(request, "restore", stream, f'Restore version {number} of "{stream}"', form=form, lines=lines)


def _version(stream: Stream, number: str) -> Version:
    wanted = number_in(number) or 0
    found = stream.versions.filter(number=wanted).first() if wanted <= stream.version else None
    if found is None:
        raise Http404
    return found


def _show(request: HttpRequest, page: str, stream: Stream, title: str, /, **context: Any) -> HttpResponse:
    actor = actor_of(request)
    may_restore = actor.may(Role.EDITOR, stream.solution_id) and (
        stream.type != COMMAND or actor.has("define_commands")
    )
    return show(request, f"definitions/{page}.html", stream, title=title, may_restore=may_restore, **context)


add(
    Stream,
    Page("versions", versions, label="Versions", tab=True, order=45),
    Page("compare", compare, route="versions/compare/"),
    Page("version", version, route="versions/<int:number>/"),
    Page("restore", restore, route="versions/<int:number>/restore/", role=Role.EDITOR, methods=("GET", "HEAD", "POST")),
)
