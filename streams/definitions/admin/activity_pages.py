"""Who did what. These pages only read."""

import json
from collections.abc import Iterator
from itertools import islice, starmap
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.text import Truncator, capfirst

from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.pages import list_url
from streams.definitions.admin.registry import Link, add
from streams.definitions.admin.widgets import when
from streams.definitions.models import Activity, Solution

MOST_DIFFERENCES = 300


def differences(before: Any, after: Any, place: str = "") -> Iterator[tuple[str, str | None, str | None]]:
    """Each place whose value differs, with that value on either side."""
    if before == after:
        return
    old, new = (_members({} if side is None and not place else side) for side in (before, after))
    if old is None or new is None:
        yield place.removeprefix("."), _text(before), _text(after)
        return
    for name in old | new:
        yield from differences(old.get(name), new.get(name), place + name)


def _members(value: Any) -> dict[str, Any] | None:
    if isinstance(value, dict):
        return {f".{key}": member for key, member in value.items()}
    if not isinstance(value, list) or not all(isinstance(member, dict) for member in value):
        return None
    # By name where there is one, so that adding an element does not seem to change all that follow it.
    named = {f"[{_name_of(member) or position}]": member for position, member in enumerate(value)}
    return named if len(named) == len(value) else {f"[{position}]": member for position, member in enumerate(value)}


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _name_of(member: dict[str, Any]) -> str:
    if "from" in member and "to" in member:
        return f"{member['from']} -> {member['to']}"
    return str(member.get("id") or member.get("name") or "")


def _in_short(place: str, old: str | None, new: str | None) -> str:
    if new is None:
        return f"{place}: removed"
    return f"{place}: {new}" if old is None else f"{place}: {old} \u2192 {new}"


@admin.register(Activity)
class ActivityAdmin(ScopedAdmin):
    section, menu_order, menu_icon = "Records", 10, "pulse"
    empty_text = "What anyone creates, changes, starts, stops, corrects or exports is recorded here."
    list_display = ["what", "who", "time", "through", "solution", "change"]
    list_filter = ["solution", "actor", "action", "via", "at"]
    list_select_related = ["solution"]
    search_fields = ["subject", "actor"]
    search_help_text = "Name or user"
    sortable_by = ()
    detail_fields = ["who", "time", "through", "solution"]
    detail_template = "definitions/activity.html"

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Any], search_term: str) -> Any:
        return super().get_search_results(request, queryset, search_term.replace("\0", "\ufffd"))

    def what(self, activity: Activity) -> str:
        return f'{capfirst(activity.action)} {activity.subject_type} "{activity.subject}"'

    def who(self, activity: Activity) -> str:
        return activity.actor

    def time(self, activity: Activity) -> str:
        return when(activity.at)

    def through(self, activity: Activity) -> str:
        return activity.via

    def change(self, activity: Activity) -> str | None:
        if activity.action in ("created", "deleted"):
            return None
        said = starmap(_in_short, islice(differences(activity.before, activity.after), 4))
        return Truncator("; ".join(said)[:200]).chars(60) or None

    def detail_context(self, request: HttpRequest, subject: Any) -> dict[str, Any]:
        found = list(differences(subject.before, subject.after))
        sides = (("Before", subject.before), ("After", subject.after))
        return {
            "differences": found[:MOST_DIFFERENCES],
            "further": len(found[MOST_DIFFERENCES:]),
            "sides": [(label, json.dumps(side, indent=2, ensure_ascii=False)) for label, side in sides if side],
        }


add(Solution, Link("Activity", lambda solution: list_url(Activity, solution__id__exact=solution.pk), order=60))
