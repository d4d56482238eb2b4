"""A stream's versions: the list, one of them, the difference between two, and restoring one."""

from typing import Any

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect

from streams.definitions.admin.outlines import changes, outline_of
from streams.definitions.admin.pages import actor_of, number_in, reporting, show, url_of
from streams.definitions.admin.registry import Page, add
from streams.definitions.models import Role, Stream, Version
from streams.definitions.stream_types import COMMAND
from streams.definitions.streams import change_stream

VERSIONS_PER_PAGE = 50


class RestoreForm(forms.Form):
    based_on = forms.IntegerField(widget=forms.HiddenInput)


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
    found = changes(old.definition, new.definition)
    return _show(request, "compare", stream, f"Compare versions: {stream}", old=old, new=new, changes=found)


def restore(request: HttpRequest, stream: Stream, number: int) -> HttpResponse:
    earlier = _version(stream, str(number))
    form = RestoreForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        with reporting(form):
            changed = change_stream(stream, earlier.definition, by=actor_of(request), **form.cleaned_data)
            done = f"Restored version {number} as version {stream.version}." if changed else "Nothing had to change."
            messages.success(request, done)
            return HttpResponseRedirect(url_of(stream))
    found = changes(stream.definition, earlier.definition)
    return _show(request, "restore", stream, f'Restore version {number} of "{stream}"', form=form, changes=found)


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
