"""Takes a request to reprocess through its runs, and keeps its entries locked for as long as one is live.

Each business date gets a run of its own: a run has one date for all its steps, and writes a `{run}` file only once.
"""

from collections.abc import Iterator
from datetime import date

from django.db import transaction

from streams.corrections.models import Correction, CorrectionQuerySet, Reprocessing, State
from streams.corrections.owners import owner_of
from streams.definitions.errors import Refused
from streams.definitions.models import Job
from streams.engine.contract import Json
from streams.runs import operations
from streams.runs.models import Audit, Run, Status, Step
from streams.runs.transitions import ended, note

PURPOSE = "reprocess"


def reprocessed_owner(step: Step) -> str:
    """The owner whose entries the step reprocesses. Empty for an ordinary step, as those of later streams are."""
    return str(step.options.get(PURPOSE, {}).get("owner", ""))


def due_in(step: Step, owner: str, day: date) -> CorrectionQuerySet | None:
    """The entries that a step reprocesses, or None if it loads this owner as usual."""
    if reprocessed_owner(step) != owner:
        return None
    queued = Correction.objects.filter(owner=owner, status=State.QUEUED)
    return queued.filter(reprocessing_number=step.options[PURPOSE]["request"], dates__contains=day.isoformat())


def restores(step: Step) -> bool:
    """Whether the step writes its whole records even if no entry is due, as an earlier one has overwritten them."""
    return bool(step.options[PURPOSE]["restores"])


def dates_of(entries: CorrectionQuerySet) -> list[date]:
    stored = entries.order_by().values_list("dates", flat=True).distinct()
    return sorted({date.fromisoformat(day) for dates in stored for day in dates.split()})


def refuse_repeats(definition: Json) -> None:
    for target in definition.get("targets", ()):
        if target.get("repeat"):
            raise Refused(
                f'The target "{target["id"]}" has `repeat`, so reprocessing would deliver every record to it again. '
                "Edit or discard the records instead: the next run applies that."
            )


def launch(request: Reprocessing, day: date) -> Run:
    owner = owner_of(request.owner)
    stream, steps = owner.steps()
    about = {"owner": owner.key, "request": request.pk, "restores": day.isoformat() in request.restored_dates}
    for step in steps:
        step.options = {**step.options, PURPOSE: about}
    job: Job = stream
    group, later = owner.later_streams() if request.later_streams else (None, [])
    if group and later:
        if unfinished := " ".join(filter(None, (each.why_unfinished for each in later))):
            raise Refused(unfinished)
        job, steps = group, steps + operations.plan(later)
    request.run = operations.launch(job, steps, day, request.requested_by, purpose=PURPOSE)
    request.save(update_fields=["run"])
    return request.run


@ended.add
def _go_on_or_unlock(run: Run) -> None:
    if not (request := _request_of(run)):
        return
    queued = _entries(request, State.QUEUED)
    days = {*dates_of(queued), *map(date.fromisoformat, request.restored_dates)}
    remaining = sorted(day for day in days if day > run.business_date)
    if remaining and run.status == Status.SUCCEEDED:
        try:
            with transaction.atomic():
                following = launch(request, remaining[0])
        except Refused as refusal:
            note(run, f"The records of {remaining[0]} cannot be reprocessed. {refusal}", level="warning")
        else:
            note(run, f"Run {following.pk} goes on with the records of {remaining[0]}.")
            return
    elif remaining:
        note(run, f"Not run yet: {', '.join(map(str, remaining))}.", level="warning")
    if count := queued.update(status=State.OPEN):
        note(run, f"Records that were not delivered are open again in data correction: {count:,}.", level="warning")


@operations.before_restart.add
def _something_is_left(run: Run) -> Iterator[str]:
    request = _request_of(run)
    day = run.business_date.isoformat()
    if not request or day in request.restored_dates or Audit.objects.filter(step__run=run).exists():
        return
    if not _entries(request, State.OPEN).filter(dates__contains=day).exists():
        yield "Its records have since been discarded, delivered or queued by another run."


@operations.restarting.add
def _lock_again(run: Run) -> None:
    if request := _request_of(run):
        _entries(request, State.OPEN).update(status=State.QUEUED)


def _request_of(run: Run) -> Reprocessing | None:
    return Reprocessing.objects.filter(run=run).first() if run.purpose == PURPOSE else None


def _entries(request: Reprocessing, status: State) -> CorrectionQuerySet:
    return Correction.objects.filter(owner=request.owner, status=status, reprocessing_number=request.pk)
