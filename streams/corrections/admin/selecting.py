"""Which entries a page's address stands for."""

from typing import Any

from django import forms
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.http import Http404, HttpRequest
from django.utils.http import urlencode

from streams.corrections.models import UNSETTLED, Correction, CorrectionQuerySet, State
from streams.corrections.owners import Owner
from streams.definitions.admin.pages import url_of

LARGEST_ID = 2**63 - 1


class Filters(forms.Form):
    q = forms.CharField(required=False, max_length=1000)
    status = forms.ChoiceField(required=False, choices=[(each, each) for each in (State.RESOLVED, State.DISCARDED)])
    element = forms.CharField(required=False, strip=False)
    error = forms.CharField(required=False)
    file = forms.CharField(required=False, strip=False)
    business_date = forms.DateField(required=False)
    run_number = forms.IntegerField(required=False, min_value=0, max_value=LARGEST_ID)


def filters_of(request: HttpRequest) -> dict[str, Any]:
    form = Filters(request.GET)
    if not form.is_valid():
        # Leaving a filter out would widen what an action applies to.
        raise Http404
    return {name: value for name, value in form.cleaned_data.items() if value not in ("", None)}


def matching(owner: Owner, filters: dict[str, Any]) -> CorrectionQuerySet:
    exact = {name: value for name, value in filters.items() if name != "q"}
    entries = Correction.objects.filter(owner=owner.key, **exact)
    entries = entries if "status" in filters else entries.filter(status__in=UNSETTLED)
    return entries.search(filters["q"]) if "q" in filters else entries


def chosen(request: HttpRequest, owner: Owner) -> CorrectionQuerySet:
    """The ticked entries, or all that match but for those which are locked."""
    if request.GET.get("select_across"):
        return matching(owner, filters_of(request)).exclude(status=State.QUEUED)
    ids = [int(pk) for pk in request.GET.getlist(ACTION_CHECKBOX_NAME) if pk.isdecimal() and len(pk) < 19]
    return Correction.objects.filter(owner=owner.key, pk__in=ids)


def tab_url(owner: Owner, action: str = "", **query: Any) -> str:
    address = url_of(owner.subject, f"corrections/{action}".rstrip("/"))
    return f"{address}?{urlencode(query)}" if query else address


def action_url(owner: Owner, action: str, entry: Correction, back: str) -> str:
    return tab_url(owner, action, **{ACTION_CHECKBOX_NAME: entry.pk, "next": back})
