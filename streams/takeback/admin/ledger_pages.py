"""The Ledger tab: which files have been read, and where each cursor stands."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db.models import Model
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from streams.corrections.owners import Owner, owner_of
from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.pages import actor_of, admin_of, list_url, reporting, show, url_at, url_of
from streams.definitions.admin.registry import Control, Page, add
from streams.definitions.models import Role, Stream
from streams.runs.models import LedgerLine, Run
from streams.takeback import cursors, ledgers
from streams.takeback.representation import cursor_json

LINES_PER_PAGE = 50
LOOKS = {"seen": "good", "skipped": "skipped", "approved": "queued", "taken_back": "taken back"}


class CursorForm(forms.Form):
    value = forms.CharField(
        required=False,
        max_length=cursors.LONGEST_VALUE,
        help_text="The next run reads every row from this value on. Leave it empty to read all rows.",
    )
    after = forms.BooleanField(label="Leave out the rows at this very value", required=False)


def ledger_page(request: HttpRequest, owner: Owner) -> HttpResponse:
    search = request.GET.get("q", "").strip()
    page = Paginator(ledgers.lines_of(owner, search), LINES_PER_PAGE).get_page(request.GET.get("p"))
    standings = [cursor_json(each) for each in cursors.cursors_of(owner)]
    numbers = {line.run_number for line in page} | {each["run"] for each in standings}
    urls = {pk: url_at(Run, pk) for pk in Run.objects.filter(pk__in=numbers - {None}).values_list("pk", flat=True)}
    about = {
        "page": page,
        "search": search,
        "lines": [(line, LOOKS[line.state], urls.get(line.run_number)) for line in page],
        "cursors": [{**each, "url": urls.get(each["run"])} for each in standings],
        "reads_files": any(source.get("read") == "new" for source in owner.definition.get("sources", ())),
        "may_operate": actor_of(request).may(Role.OPERATOR, owner.solution.pk),
    }
    return show(request, "takeback/ledger.html", owner.subject, title=f"Ledger: {owner}", **about)


def cursor_page(request: HttpRequest, owner: Owner) -> HttpResponse:
    back, source = url_of(owner.subject, "ledger"), request.GET.get("source")
    with reporting(request):
        standing = cursors.standing_of(owner, source)
        form = CursorForm(
            request.POST or None, initial={"value": standing.value, "after": standing.is_stale}, label_suffix=""
        )
        if form.is_valid():
            with reporting(form):
                cursors.set_cursor(owner, by=actor_of(request), source=source, **form.cleaned_data)
                messages.success(request, "The cursor is set. The next run reads from there.")
                return HttpResponseRedirect(back)
        about = {"form": form, "cursor": cursor_json(standing), "back": back}
        return show(request, "takeback/cursor.html", owner.subject, title=f"Set the cursor: {owner}", **about)
    return HttpResponseRedirect(back)


def add_ledger_tab(model: type[Model], owner: Callable[[Any], Owner]) -> None:
    def has_one(subject: Any) -> bool:
        # From the stored definition alone: this runs for each row of a list.
        sources = subject.definition.get("sources") or [subject.definition.get("source", {})]
        return any(source.get("read") == "new" or source.get("cursor") for source in sources)

    def of_subject(view: Callable[[HttpRequest, Owner], HttpResponse]) -> Callable[..., HttpResponse]:
        return lambda request, subject: view(request, owner(subject))

    writing: dict[str, Any] = {"role": Role.OPERATOR, "methods": ("GET", "HEAD", "POST")}
    add(
        model,
        Page("ledger", of_subject(ledger_page), label="Ledger", tab=True, when=has_one, order=33),
        Page("set_cursor", of_subject(cursor_page), route="ledger/cursor/", **writing),
    )


@admin.register(LedgerLine)
class LedgerLineAdmin(ScopedAdmin):
    """Lines are shown on their owner's tab. This gives their controls a home."""

    def place(self, line: Any) -> str:
        return url_of(owner_of(line.owner).subject, "ledger") if line else list_url(Stream)

    def crumbs(self, line: Any) -> list[tuple[str, str]]:
        subject = owner_of(line.owner).subject if line else None
        return admin_of(subject or Stream).crumbs(subject)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return HttpResponseRedirect(self.place(None))

    def detail_view(self, request: HttpRequest, line: LedgerLine) -> HttpResponse:
        return HttpResponseRedirect(self.place(line))


add(
    LedgerLine,
    Control(
        "read_again",
        "Read again",
        ledgers.read_again,
        why_not=ledgers.why_not_read_again,
        confirm="The next run that finds this file loads its records.",
        done="{names} is read by the next run.",
        prominent=True,
    ),
    Control(
        "skip",
        "Skip",
        ledgers.skip,
        why_not=ledgers.why_not_skip,
        confirm="This file's records are in no target, and no run will load them.",
        done="{names} is skipped.",
        prominent=True,
    ),
)
