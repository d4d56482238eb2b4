"""An owner's rejected records, grouped by error."""

from dataclasses import dataclass
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count, Min
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.text import slugify

from streams.corrections.admin import showing
from streams.corrections.admin.selecting import filters_of, matching, tab_url
from streams.corrections.downloading import workbook_of
from streams.corrections.models import RAW, Correction, CorrectionQuerySet, State
from streams.corrections.owners import Owner
from streams.definitions.admin.pages import actor_of, reporting, show
from streams.definitions.models import Role

PER_PAGE = 50
MOST_ERRORS_SHOWN = 30
STATUSES = (("", "Open"), (State.RESOLVED, "Resolved"), (State.DISCARDED, "Discarded"))


@dataclass
class Error:
    element: str
    key: str
    example: int
    count: int = 0
    queued: int = 0
    cause: str = ""


def queue(request: HttpRequest, owner: Owner) -> HttpResponse:
    filters = filters_of(request)
    entries = matching(owner, filters)
    errors = _errors(entries)
    paginator = Paginator(entries.order_by("pk").values_list("pk", flat=True), PER_PAGE)
    vars(paginator)["count"] = sum(error.count for error in errors)
    page = paginator.get_page(request.GET.get("p"))
    shown = Correction.objects.filter(pk__in=list(page)).defer("original_json", "layout_json").order_by("pk")
    return show(
        request,
        "corrections/queue.html",
        owner.subject,
        title=f"Data correction: {owner}",
        base=tab_url(owner),
        filters=filters,
        narrowed=filters.keys() - {"status"},
        statuses=STATUSES,
        errors=errors[:MOST_ERRORS_SHOWN],
        further_errors=len(errors[MOST_ERRORS_SHOWN:]),
        queued=sum(error.queued for error in errors),
        open=sum(error.count - error.queued for error in errors),
        page=page,
        rows=list(map(_row, shown)),
        may_correct=actor_of(request).may(Role.OPERATOR, owner.solution.pk),
    )


def download(request: HttpRequest, owner: Owner) -> HttpResponseBase:
    filters = filters_of(request)
    with reporting(request):
        workbook = workbook_of(owner, matching(owner, filters), by=actor_of(request))
        return FileResponse(workbook, as_attachment=True, filename=f"{slugify(f'{owner} corrections')}.xlsx")
    return HttpResponseRedirect(tab_url(owner, **filters))


def _errors(entries: CorrectionQuerySet) -> list[Error]:
    """The commonest first."""
    found: dict[tuple[str, str], Error] = {}
    counted = entries.values_list("status", "element", "error").annotate(Count("pk"), Min("pk"))
    for status, element, key, count, example in counted:
        error = found.setdefault((element, key), Error(element, key, example))
        error.count += count
        error.queued += count if status == State.QUEUED else 0
    errors = sorted(found.values(), key=lambda error: (-error.count, error.example))
    shown = {error.example: error for error in errors[:MOST_ERRORS_SHOWN]}
    for pk, cause in Correction.objects.filter(pk__in=shown).values_list("pk", "cause"):
        shown[pk].cause = cause
    return errors


def _row(entry: Correction) -> dict[str, Any]:
    fields = entry.fields
    named = [RAW] if entry.raw is not None else [entry.field] if entry.field in fields else []
    others = ", ".join(each[:80] for name, each in list(fields.items())[:20] if each and name not in named)
    return {
        "entry": entry,
        "offending": [(name, showing.value(fields[name], 120)) for name in named],
        "others": showing.visible(others),
        "badge": showing.status_badge(entry),
    }
