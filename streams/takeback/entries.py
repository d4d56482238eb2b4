"""What taking back a step does to corrections, and what of people's work on them is carried over to its reload."""

import json
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from django.db.models import Q, QuerySet

from streams.corrections import bulk
from streams.corrections.models import Change, Correction, CorrectionQuerySet, State, error_key, fields_of, packed
from streams.runs.models import Run, Step
from streams.takeback.models import Trace

Action = Change.Action
RESTORED = ("element", "cause", "error", "reason", "field", "content_json", "layout_json")


class Carried(NamedTuple):
    """An entry as people had left it. When its record is rejected anew, it is known by its original content."""

    pk: int
    owner: str
    element: str
    original_json: str
    content_json: str
    status: str


def made_by(trace: Trace) -> CorrectionQuerySet:
    return Correction.objects.filter(step_number=trace.step_id)


def fed_by(trace: Trace) -> CorrectionQuerySet:
    return Correction.objects.incremental().filter(pk__in=_changes(trace).values("correction"))


def reprocessors(trace: Trace) -> list[int]:
    """The later steps that reprocessed the entries which this one made or reprocessed."""
    if not (trace.reprocessed or trace.step.counts.get("rejected")):
        return []
    own = Q(correction__in=made_by(trace)) | Q(correction__in=_changes(trace).values("correction"))
    later = Change.objects.filter(own, step_number__gt=trace.step_id).values("step_number")
    return list(Step.objects.filter(pk__in=later, options__has_key="reprocess").values_list("pk", flat=True))


def going_with(trace: Trace, taken: Collection[int], reloads: bool) -> CorrectionQuerySet:
    """A whole record's entry also stands for the other runs that reject it, so it stays if there is one."""
    others = Trace.objects.filter(step__stream=trace.step.stream_id, pk__gt=trace.pk, seen_until=None)
    is_alone = not (reloads or set(others.values_list("step", flat=True)) - set(taken))
    return made_by(trace) if is_alone else made_by(trace).incremental()


def worth_carrying(entries: CorrectionQuerySet) -> list[Carried]:
    return _carried(entries.incremental().filter(Q(edited=True) | Q(status=State.DISCARDED)))


def remove(entries: CorrectionQuerySet) -> None:
    Change.objects.filter(correction__in=entries).delete()
    # `delete` would fetch every row first, and take longer than the load that made them.
    entries._raw_delete(entries.db)


def put_back(trace: Trace, run: Run, note: str) -> list[Carried]:
    """Open the entries that a step reprocessed, as they were when it began. Gives them."""
    fed = fed_by(trace)
    rejected = _changes(trace).filter(action=Action.REJECTED, correction__fingerprint="")
    rows = []
    for pk, text in rejected.values_list("correction", "before_json"):
        was = json.loads(text)
        error = (was["element"], was["cause"], error_key(was["cause"]), was["reason"], was["field"])
        rows.append((*error, packed(was["content"]), packed(was["layout"]), pk))
    bulk.update(Correction, RESTORED, rows)
    fed.exclude(status=State.DISCARDED).update(status=State.OPEN, reprocessing_number=None)
    entries = _carried(fed)
    about = {"action": Action.REOPENED.value, "actor": run.started_by, "run_number": run.pk, "note": note}
    bulk.insert(Change, ("correction_id",), [(entry.pk,) for entry in entries], **about)
    return entries


def carry_over(carried: list[Carried], runs: Collection[int], by: str, *, discarding: bool) -> CorrectionQuerySet:
    """Give the same open entries, or those that `runs` made in their place, their corrections. Gives those found."""
    open_ones = Correction.objects.filter(owner__in={each.owner for each in carried}, status=State.OPEN).incremental()
    same = {each.pk: each for each in _carried(open_ones.among(each.pk for each in carried))}
    heirs = defaultdict(list)
    for each in reversed(_carried(open_ones.filter(run_number__in=runs))):
        heirs[each.owner, each.original_json].append(each)
    found, edits, changes, discarded = [], [], [], []
    for was in carried:
        candidates = heirs[was.owner, was.original_json]
        if not (now := same.get(was.pk) or (candidates.pop() if candidates else None)):
            continue
        if discarding and was.status == State.DISCARDED:
            discarded.append(now.pk)
        if now.element == was.element:
            found.append(now.pk)
            if now.content_json != was.content_json:
                edits.append((was.content_json, now.original_json, now.pk))
                changes.append((now.pk, *_difference(now, was)))
    bulk.update(Correction, ("content_json", "original_json"), edits)
    Correction.objects.among(pk for *_, pk in edits).update(edited=True)
    Correction.objects.among(discarded).update(status=State.DISCARDED)
    about = {"actor": by, "note": "As before its load was taken back."}
    bulk.insert(Change, ("correction_id", "before_json", "after_json"), changes, action=Action.EDITED.value, **about)
    bulk.insert(Change, ("correction_id",), [(pk,) for pk in discarded], action=Action.DISCARDED.value, **about)
    return Correction.objects.among(found)


def _changes(trace: Trace) -> QuerySet[Change]:
    return Change.objects.filter(step_number=trace.step_id, action__in=(Action.DELIVERED, Action.REJECTED))


def _carried(entries: CorrectionQuerySet) -> list[Carried]:
    rows = map(Carried._make, entries.order_by("pk").values_list(*Carried._fields))
    return [row._replace(original_json=row.original_json or row.content_json) for row in rows]


def _difference(before: Carried, after: Carried) -> tuple[str, str]:
    old, new = (fields_of(json.loads(each.content_json)) for each in (before, after))
    changed = [name for name in new if old.get(name) != new[name]]
    return packed({name: old.get(name) for name in changed}), packed({name: new[name] for name in changed})
