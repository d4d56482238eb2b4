"""What people and programs do with rejected records. A selection is a queryset of the entries of one owner."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

import orjson
from django.db import transaction
from django.db.models import Count, Q

from streams.corrections import bulk, merges, reprocessing
from streams.corrections.models import (
    RAW,
    Change,
    Correction,
    CorrectionQuerySet,
    Reprocessing,
    State,
    fields_of,
    packed,
    unpacked_layout,
)
from streams.corrections.outputs import dates_to_restore
from streams.corrections.owners import Owner, owner_of
from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid, Refused
from streams.definitions.limits import check_size
from streams.definitions.models import Role
from streams.definitions.streams import elements_of
from streams.engine.contract import Json, Record
from streams.engine.faults import Fault, path
from streams.runs.models import Run
from streams.runs.trials import trial
from streams.runs.turn import storable

MOST_SELECTED = 250_000
LONGEST_VALUE = 1_000_000
PREVIEWED = 10
EVALUATE = "streams.engine.execution.steps.evaluate"
HALF_A_PAIR = re.compile("[\ud800-\udfff]")
WHY_NOT_OPEN = {
    State.QUEUED: "queued for reprocessing, and locked until that run ends",
    State.RESOLVED: "resolved already",
    State.DISCARDED: "discarded",
}


@dataclass(slots=True)
class Edit:
    """New values for some of an entry's fields."""

    entry: int
    stored: str  # The content that they are based on.
    fields: Record
    values: Record


def select(ids: Sequence[int], *, by: Actor) -> CorrectionQuerySet:
    """The selection of these entries. Those that the actor may not see count as missing."""
    if len(ids) > MOST_SELECTED:
        raise Invalid.at("ids", f"Name at most {MOST_SELECTED:,} entries at a time.")
    entries = by.scope(Correction.objects.among(ids))
    if missing := set(ids) - set(entries.values_list("pk", flat=True)):
        raise Invalid.at("ids", f"There is no correction {min(missing)}.")
    return entries  # type: ignore[return-value]


@transaction.atomic
def edit(entry: Correction, changes: Mapping[str, object], *, by: Actor, based_on: str | None = None) -> bool:
    """Set some fields, and say whether any differs. A malformed line has the one field `raw`.

    `based_on` is the `Correction.revision` that the user was looking at.
    """
    enter(by, Role.OPERATOR, entry.solution_id, entry)
    _require_open(Correction.objects.filter(pk=entry.pk))
    if based_on not in (None, entry.revision):
        raise Refused("This record has been changed while you were editing it. Look at it again.")
    fields = entry.fields
    if unknown := [name for name in changes if name not in fields]:
        message = f"The record has no such field. It has: {', '.join(fields)}."
        raise Invalid(Fault(path("record", name), message) for name in unknown)
    values = {name: _as_text(value, path("record", name)) for name, value in changes.items()}
    values = {name: value for name, value in values.items() if value != fields[name]}
    if not _store([Edit(entry.pk, entry.content_json, fields, values)], by):
        return False
    before, after = ({"entry": entry.pk, "record": _shown(side, values)} for side in (fields, values))
    by.record("corrected", owner_of(entry.owner).subject, entry.solution_id, before, after)
    entry.refresh_from_db()
    return True


def preview_field(
    entries: CorrectionQuerySet, field: str, *, by: Actor, value: object = None, expression: str | None = None
) -> list[Edit]:
    """What `set_field` would do to the first entries."""
    owner = _owner(entries, by)
    return _edits(owner, entries.order_by("pk")[:PREVIEWED], field, value, expression)


@bulk.many_objects()
def set_field(
    entries: CorrectionQuerySet, field: str, *, by: Actor, value: object = None, expression: str | None = None
) -> int:
    """Give a field a constant, or an expression's value, in all of the entries or in none. Says how many differ."""
    owner = _owner(entries, by)
    _require_open(entries)
    # Computed before the lock is taken, for which every run of the solution would have to wait.
    edits = _edits(owner, entries.order_by("pk"), field, value, expression)
    with transaction.atomic():
        enter(by, Role.OPERATOR, owner.solution.pk)
        if count := _store(edits, by):
            new = (
                {"value": _shown(edits[0].values, [field])[field]} if expression is None else {"expression": expression}
            )
            by.record("corrected", owner.subject, owner.solution.pk, after={"entries": count, "field": field, **new})
    return count


@transaction.atomic
def discard(entries: CorrectionQuerySet, note: str, *, by: Actor) -> int:
    owner = _enter(entries, by)
    check_size({"note": note})
    if not note.strip():
        raise Invalid.at("note", "Say why these records are discarded.")
    _require_open(entries)
    count = _move(entries, State.DISCARDED, Change.Action.DISCARDED, by, note)
    by.record("discarded records of", owner.subject, owner.solution.pk, after={"entries": count, "note": note})
    return count


def can_be_reopened(entries: CorrectionQuerySet) -> CorrectionQuerySet:
    """Discarded records, and standing corrections. A delivered incremental record would be delivered twice."""
    return entries.filter(Q(status=State.DISCARDED) | Q(status=State.RESOLVED, edited=True) & ~Q(fingerprint=""))


@transaction.atomic
def reopen(entries: CorrectionQuerySet, *, by: Actor) -> int:
    owner = _enter(entries, by)
    if can_be_reopened(entries).count() < entries.count():
        raise Refused("Only discarded records and standing corrections can be reopened.")
    if outdated := entries.filter(arrival=merges.FORGOTTEN).first():
        raise Refused(
            f"Rows have been merged since correction {outdated.pk} was discarded, so it could replace a newer one. "
            "Send the record again as new input instead."
        )
    _require_elements(owner, entries)
    count = _move(entries, State.OPEN, Change.Action.REOPENED, by)
    by.record("reopened records of", owner.subject, owner.solution.pk, after={"entries": count})
    return count


@transaction.atomic
def reprocess(entries: CorrectionQuerySet, *, by: Actor, later_streams: bool = False) -> Run:
    """Start the run for the oldest business date. A run for each further date follows by itself."""
    owner = _enter(entries, by)
    reprocessing.refuse_repeats(owner.definition)
    # Settled entries are left out, so that a selection which was partly delivered can be sent again.
    entries = entries.unsettled() if entries.unsettled().exists() else entries
    _require_open(entries)
    _require_elements(owner, entries)
    dates = reprocessing.dates_of(entries)
    request = Reprocessing.objects.create(
        solution=owner.solution,
        owner=owner.key,
        requested_by=by.name,
        later_streams=later_streams,
        restored_dates=list(map(str, dates_to_restore(owner, reprocessing.dates_of(entries.whole())))),
    )
    count = entries.update(status=State.QUEUED, reprocessing_number=request.pk)
    run = reprocessing.launch(request, dates[0])
    about = {"entries": count, "run": run.pk, "business_dates": list(map(str, dates)), "later_streams": later_streams}
    by.record("reprocessed records of", owner.subject, owner.solution.pk, after=about)
    return run


def _owner(entries: CorrectionQuerySet, by: Actor) -> Owner:
    counts = dict(entries.order_by().values_list("owner").annotate(count=Count("*")))
    if not counts:
        raise Invalid.at("ids", "No record is selected.")
    owner = owner_of(min(counts))
    by.require(Role.OPERATOR, owner.solution.pk)
    if len(counts) > 1:
        raise Refused("These records belong to different streams. Take one stream's records at a time.")
    if counts[owner.key] > MOST_SELECTED:
        raise Refused(f"Select at most {MOST_SELECTED:,} records at a time.")
    return owner


def _enter(entries: CorrectionQuerySet, by: Actor) -> Owner:
    owner = _owner(entries, by)
    enter(by, Role.OPERATOR, owner.solution.pk)
    return _owner(entries, by)


def _require_open(entries: CorrectionQuerySet) -> None:
    if other := entries.exclude(status=State.OPEN).values_list("pk", "status").first():
        raise Refused(f"Correction {other[0]} is {WHY_NOT_OPEN[State(other[1])]}.")


def _require_elements(owner: Owner, entries: CorrectionQuerySet) -> None:
    elements = set(entries.order_by().values_list("element", flat=True).distinct())
    if gone := elements - elements_of(owner.definition).keys():
        raise Refused(f'"{owner}" no longer has the element "{min(gone)}" that rejected these records. Add it again.')


def _move(entries: CorrectionQuerySet, to: State, action: Change.Action, by: Actor, note: str = "") -> int:
    bulk.insert_for_each(Change, "correction_id", entries, actor=by.name, action=action.value, note=note)
    return entries.update(status=to, reprocessing_number=None)


def _edits(owner: Owner, entries: CorrectionQuerySet, field: str, value: object, expression: str | None) -> list[Edit]:
    check_size({"field": field, "expression": expression})
    edits: list[Edit] = []
    by_date: dict[date, list[tuple[Edit, Json | None]]] = {}
    for pk, stored, layout, day in entries.values_list("pk", "content_json", "layout_json", "business_date").iterator():
        edits.append(Edit(pk, stored, fields_of(orjson.loads(stored)), {}))
        by_date.setdefault(day, []).append((edits[-1], unpacked_layout(layout)))
    if lacking := sum(field not in each.fields for each in edits):
        raise Invalid.at("field", f'Selected records have no field "{field}" ({lacking:,}). Narrow the selection.')
    if expression is None:
        constant = {field: _as_text(value, "value")}
        return [Edit(each.entry, each.stored, each.fields, constant) for each in edits]
    if not expression.strip():
        raise Invalid.at("expression", "Write an expression, such as `trim(account)`.")
    with trial(owner.solution, {"time_zone": owner.definition.get("time_zone", "UTC")}) as engine:
        for day, typed in by_date.items():
            # An expression may use the business date.
            context = replace(engine.context, business_date=day, scratch=engine.context.scratch / str(day))
            records, layouts = [each.fields for each, _ in typed], [layout for _, layout in typed]
            for (each, _), new in zip(typed, engine.call(EVALUATE, expression, records, context, layouts), strict=True):
                each.values = {field: new}
    return edits


def _store(edits: list[Edit], by: Actor) -> int:
    count = 0
    for some in bulk.batches(edits):
        rows, changes = [], []
        for each, original in _unchanged(some):
            before = {name: each.fields[name] for name in each.values}
            if before != each.values:
                content = (each.values[RAW] or "") if each.stored[0] == '"' else each.fields | each.values
                rows.append((packed(content), original or each.stored, True, each.entry))
                changes.append((each.entry, packed(before), packed(each.values)))
        bulk.update(Correction, ("content_json", "original_json", "edited"), rows)
        columns = ("correction_id", "before_json", "after_json")
        bulk.insert(Change, columns, changes, actor=by.name, action=Change.Action.EDITED.value)
        count += len(rows)
    return count


def _unchanged(edits: list[Edit]) -> Iterator[tuple[Edit, str]]:
    """Each edit with its entry's original, provided that the entry is still as the edit found it."""
    entries = Correction.objects.among(each.entry for each in edits)
    now = {pk: rest for pk, *rest in entries.values_list("pk", "status", "content_json", "original_json")}
    for each in edits:
        status, stored, original = now.get(each.entry, ("", "", ""))
        if (status, stored) != (State.OPEN, each.stored):
            raise Refused(f"Correction {each.entry} has changed meanwhile. Look at the records again.")
        yield each, original


def _as_text(value: object, place: str) -> str | None:
    if value is None:
        return None
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal):
        number = Decimal(str(value))
        value = format(number, "f") if number.is_finite() and abs(number.adjusted()) < 100 else str(value)
    if not isinstance(value, str | int):
        raise Invalid.at(place, "A value is text, a number, true, false or null.")
    text = str(value)
    if len(text) > LONGEST_VALUE:
        raise Invalid.at(place, f"A value has at most {LONGEST_VALUE:,} characters.")
    if HALF_A_PAIR.search(text):
        raise Invalid.at(place, "This holds half of a surrogate pair.")
    return text


def _shown(record: Record, names: Iterable[str]) -> Record:
    """Some fields, as the activity can store them."""
    return {storable(name): (value := record[name]) and storable(value)[:1000] for name in names}
