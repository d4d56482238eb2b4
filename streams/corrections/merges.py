"""Remembers the keys that a pipeline merges while incremental records wait, for `engine.execution.merging`."""

from collections.abc import Mapping

from django.db.models import Max, Min, QuerySet

from streams.corrections.models import Correction, CorrectionQuerySet, State
from streams.runs import memory
from streams.runs.models import KeyBatch
from streams.runs.staging import Load
from streams.runs.turn import Turn

ARRIVALS_PER_LOAD = 1 << 31
# In place of the arrival of a discarded record, once it can no longer be told which rows are newer than it.
FORGOTTEN = -1


def prepare(turn: Turn, load: Load, stored_names: Mapping[str, str]) -> None:
    work = load.work
    targets = [target["id"] for target in work.definition.get("targets", ()) if target.get("mode") == "merge"]
    if not targets:
        return
    # Events are numbered in the order in which steps begin, and steps in that in which they were planned.
    work.first_arrival = turn.step.events.aggregate(last=Max("pk"))["last"] * ARRIVALS_PER_LOAD
    work.remember_merges = _with_arrival(load).exclude(status=State.RESOLVED).exists()
    for target in targets if work.reprocess else ():
        batches = _batches(load).filter(element=stored_names.get(target, target))
        work.merged_keys[target] = list(map(memory.cached, batches.values_list("pk", flat=True)))


def keep(turn: Turn, load: Load) -> None:
    """Call this once the load's rejects are stored."""
    if not load.outcome.merged_keys:
        return
    first, entries = load.work.first_arrival, _with_arrival(load)
    oldest = entries.unsettled().aggregate(oldest=Min("arrival"))["oldest"] or first + ARRIVALS_PER_LOAD
    needed_from = oldest - oldest % ARRIVALS_PER_LOAD
    _batches(load).filter(first_arrival__lt=needed_from).only("pk").delete()
    entries.filter(status=State.DISCARDED, arrival__lt=needed_from).update(arrival=FORGOTTEN)
    for target, files in load.outcome.merged_keys.items() if needed_from <= first else ():
        memory.keep_keys(load.owner, turn.step, load.renames.get(target, target), files, first_arrival=first)


def _with_arrival(load: Load) -> CorrectionQuerySet:
    return Correction.objects.filter(owner=load.owner, arrival__gt=0).incremental()


def _batches(load: Load) -> QuerySet[KeyBatch]:
    return KeyBatch.objects.filter(owner=load.owner, first_arrival__isnull=False)
