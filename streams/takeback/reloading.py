"""Loads the good input of the steps that were taken back again: one run for each, in their order and for their dates.

A failure pauses the rest until it is restarted or dismissed. Cancel ends the rest.
"""

import json
from collections.abc import Sequence

from django.db import transaction
from django.db.models import Q

from streams.corrections import operations as corrections
from streams.corrections import reprocessing
from streams.corrections.models import CorrectionQuerySet
from streams.definitions.access import SERVICE, enter
from streams.definitions.errors import Declined, Refused
from streams.definitions.models import Role
from streams.engine.contract import Json, SourceState, StepFailure
from streams.runs import operations
from streams.runs.chores import Chore, chores
from streams.runs.models import LedgerLine, Run, Stage, Status, Step
from streams.runs.staging import Load, intending, preparing
from streams.runs.transitions import ended, note
from streams.runs.turn import Turn
from streams.takeback import entries
from streams.takeback.models import PURPOSE, RELOAD, Reload, Trace


def live_run(solution_id: int) -> Run | None:
    own = Q(purpose__in=(PURPOSE, RELOAD)) | Q(pk__in=Reload.objects.values("run"))
    return Run.objects.live().filter(own, solution=solution_id).first()


@transaction.atomic
def advance(solution_id: int) -> None:
    enter(SERVICE, Role.OPERATOR, solution_id)
    chain = Reload.objects.filter(solution=solution_id)
    reloads = list(chain.select_related("run", "trace__step__run", "trace__step__stream").defer("corrections"))
    if not reloads or pauses(
        Run.objects.filter(pk=max(each.trace.step.taken_back_in or 0 for each in reloads)).first()
    ):
        return
    for reload in (each for each in reloads if not each.done):
        if reload.run is None and not _begin(reload, reloads):
            return
        if reload.run and pauses(reload.run):
            return
        if reload.run and reload.run.status == Status.CANCELLED:
            rest = ", ".join(str(each.trace) for each in reloads if not each.done)
            note(reload.run, f"Not loaded again: {rest}. A run for the same date reads its files.", level="warning")
            break
        if not reload.feeds:
            _carry_over(reload, reloads)
        reload.done = True
        reload.save(update_fields=["done"])
    chain.delete()


def advance_all() -> None:
    """For a reload that had to wait for another run of its stream, or for a dismissal."""
    for solution_id in set(Reload.objects.order_by().values_list("solution", flat=True)):
        advance(solution_id)


@ended.add
def _go_on(run: Run) -> None:
    if run.purpose in (PURPOSE, RELOAD, reprocessing.PURPOSE):
        advance(run.solution_id)


def pauses(run: Run | None) -> bool:
    if run is None:
        return False
    if run.is_live or Stage.objects.filter(step__run=run, state=Stage.State.INTENDED).exists():
        return True
    can_be_restarted = not (operations.why_not_restart(run) or operations.why_outdated(run))
    return can_be_restarted and any(step.status != Status.SUCCEEDED for step in run.current_steps())


def _begin(reload: Reload, chain: Sequence[Reload]) -> bool:
    """Says whether it has a run now, or needs none."""
    try:
        with transaction.atomic():
            reload.run, reload.obstacle = _feed(reload, chain) if reload.feeds else _launch(reload, chain), ""
    except Declined as refusal:
        reload.obstacle = str(refusal)
    reload.save(update_fields=["run", "obstacle"])
    if reload.run:
        note(reload.run, f"It loads the good input of {reload.trace} again.")
    return not reload.obstacle


def _launch(reload: Reload, chain: Sequence[Reload]) -> Run | None:
    step = reload.trace.step
    if step.stream is None:
        return None
    if step.stream.why_unfinished:
        raise Refused(step.stream.why_unfinished)
    options = {RELOAD: _scope(reload, chain), "accept_rejects": step.options.get("accept_rejects", False)}
    again = Step(stream=step.stream, name=step.name, part=step.part, options=options)
    return operations.launch(step.stream, [again], step.run.business_date, reload.requested_by, purpose=RELOAD)


def _scope(reload: Reload, chain: Sequence[Reload]) -> Json:
    """What the step that repeats another is to load."""
    trace = reload.trace
    rewriters = [each.run_id for each in chain if each.trace.step_id in reload.writers and each.run_id]
    outputs = (output for each in Trace.objects.filter(step__run__in=rewriters) for output in each.outputs)
    rewritten = [address for output in outputs for address in output.addresses]
    files, as_then = {owner: list(names) for owner, names in reload.files.items()}, []
    for read in trace.inputs:
        place = read.address("")
        anew = [address.removeprefix(place) for address in rewritten if address.startswith(place)]
        if read.ledger:
            files.setdefault(read.owner, []).extend(anew)
        elif [read.owner, read.source] in reload.as_then:
            as_then.append([read.owner, read.source, [*read.files, *anew]])
    owners = sorted(trace.owners.difference(reload.spared))
    return {"step": trace.step_id, "owners": owners, "spared": reload.spared, "files": files, "as_then": as_then}


def _feed(reload: Reload, chain: Sequence[Reload]) -> Run | None:
    found = _carry_over(reload, chain)
    return corrections.reprocess(found, by=SERVICE) if found.exists() else None


def _carry_over(reload: Reload, chain: Sequence[Reload]) -> CorrectionQuerySet:
    carried = [entries.Carried(*each) for each in json.loads(reload.corrections)]
    runs = [each.run_id for each in chain if each.run_id]
    return entries.carry_over(carried, runs, reload.requested_by, discarding=not reload.feeds)


@preparing.add
def _only_its_own_files(turn: Turn, load: Load) -> None:
    if about := turn.step.options.get(RELOAD):
        for state in load.work.states.values():
            state.only = frozenset(about["files"].get(load.owner, ()))
        whole = {(owner, source): frozenset(names) for owner, source, names in about["as_then"]}
        for source in load.work.definition["sources"]:
            if names := whole.get((load.owner, load.label or source["id"])):
                load.work.states.setdefault(source["id"], SourceState(only=names))


@intending.add
def _all_of_its_files(turn: Turn, load: Load) -> None:
    if about := turn.step.options.get(RELOAD):
        due = LedgerLine.objects.filter(owner=load.owner, step_number=about["step"], state=LedgerLine.State.APPROVED)
        read = {line.digest for receipt in load.outcome.receipts.values() for line in receipt.ledger}
        for name, digest in due.values_list("name", "digest"):
            if digest not in read:
                raise StepFailure(
                    f'"{name}" was to be read again, but the source no longer finds it as it was. Put it back, or '
                    "skip it on the Ledger tab, and restart."
                )


chores.append(Chore(advance_all, 2))
