"""The steps of a take-back. Each is a commit like any other.

Readers are undone before what they read, and the step that was asked for comes last. So wherever the run ends, the
loads that still stand agree with each other.
"""

from collections.abc import Sequence
from datetime import UTC, datetime

from django.utils import timezone

from streams.corrections.models import packed
from streams.definitions.access import SERVICE
from streams.definitions.models import Stream
from streams.engine.contract import Json, Outcome, Staged, StepFailure, Tally
from streams.runs import stages
from streams.runs.kinds import StepKind, step_kinds
from streams.runs.models import Cursor, KeyBatch, Stage, Status, Step
from streams.runs.staging import Staging, intended, resume, staging
from streams.runs.transitions import note
from streams.runs.turn import Turn
from streams.takeback import aside, entries, kinds, ledgers
from streams.takeback.affected import Affected
from streams.takeback.footprints import Effect
from streams.takeback.models import TAKE_BACK, Reload, Trace
from streams.takeback.planning import Plan
from streams.takeback.previewing import ENGINE, listed, named

UNTIL_FURTHER_NOTICE = datetime(9000, 1, 1, tzinfo=UTC)


def steps_for(plan: Plan, reason: str, *, accepted: bool) -> list[Step]:
    request = {
        "step": plan.root.step_id,
        "reason": reason,
        "wrong": sorted(plan.root.wrong),
        "taken": [each.step_id for each in plan.taken],
        "left": {each.step_id: each.why for each in plan.left},
        "accepted": accepted,
    }
    by_stream: dict[Stream, list[Affected]] = {}
    for each in plan.taken:
        assert each.trace.step.stream
        by_stream.setdefault(each.trace.step.stream, []).append(each)
    steps = []
    for stream, affected in reversed(by_stream.items()):
        name, own = f"Take back: {stream}", kinds.own_outputs.get(stream.type)
        outputs = ((each.step_id, output) for each in affected for output in each.outputs)
        added = [(output.made_by or step_id, output) for step_id, output in outputs if output.effect == Effect.ADDED]
        step = own.removal(stream, name, added) if own else None
        step = step or Step(stream=stream, name=name, options={"kind": TAKE_BACK})
        step.options[TAKE_BACK] = {**request, "undo": [_order(plan, each) for each in reversed(affected)]}
        steps.append(step)
    return steps


def _order(plan: Plan, affected: Affected) -> Json:
    staying = [each for each in affected.outputs if plan.stays(affected, each) and each.effect != Effect.MAILED]
    return {
        "step": affected.step_id,
        "wrong": sorted(affected.wrong),
        "lost": sorted(affected.lost),
        "writers": sorted({touch.writer.step_id for touch in affected.touches}),
        "spared": sorted(affected.spared),
        "as_then": sorted(affected.as_then),
        "reload": plan.at_once and affected.reloads,
        "stays": [f"Not undone ({each.effect}): {named(each)}." for each in staying],
        "waits_for": affected.waits_for,
    }


def _traces(step: Step) -> list[Trace]:
    ids = [order["step"] for order in step.options[TAKE_BACK]["undo"]]
    traces = {each.step_id: each for each in Trace.objects.filter(step__in=ids).select_related("step__run")}
    if len(traces) < len(ids):
        raise StepFailure("A step that it was to take back is no longer in the history. Dismiss this run.")
    return [traces[pk] for pk in ids]


def perform(turn: Turn) -> None:
    if resume(turn):
        return
    outputs = [(trace, output) for trace in _traces(turn.step) for output in trace.outputs if output.item]
    with staging(turn, {"targets": [output.engine_item()["target"] for _, output in outputs]}) as stage:
        items, accounts = [], Outcome()
        for trace, output in outputs:
            item = output.engine_item()
            if why_not := turn.call(f"{ENGINE}.inspect", stage.context, item, False):
                if not turn.step.options[TAKE_BACK]["accepted"]:
                    raise StepFailure(why_not)
                turn.log(why_not, level="warning")
                continue
            items.append(item)
            line = f"{output.target} of run {trace.step.run_id}"
            accounts.tallies[line] = Tally(entered=output.rows, filtered=output.rows)
            accounts.staged[line] = Staged({}, output.files or [output.target])
            turn.log(f"Removing {named(output)}.")
        stage.commit({"items": items}, accounts)


@intended.add
def _undo(staging: Staging) -> None:
    """All that is kept in Headrace's own database, in the transaction that is the point of no return."""
    turn = staging.turn
    if not (request := turn.step.options.get(TAKE_BACK)):
        return
    traces = _traces(turn.step)
    root = _check_unchanged(request, traces)
    told = f"Taken back by {turn.run.started_by} in run {turn.run.pk}"
    for trace, order in zip(traces, request["undo"], strict=True):
        with_root = "" if trace.step.run_id == root.step.run_id else f", with run {root.step.run_id}"
        _undo_step(turn, trace, order, f"{told}{with_root}: {request['reason'].removesuffix('.')}.")
    for trace in Trace.objects.filter(step__in=request["left"], seen_until=None).select_related("step__run"):
        _doubt(trace, root, request["left"][str(trace.step_id)])
    aside.keep(staging.stage, [item for item in staging.stage.plans.get("items", ()) if "files" in item["plan"]])
    staging.stage.counts = {"removed": sum(tally["filtered"] for tally in turn.step.audit.tallies)}


def _check_unchanged(request: Json, traces: Sequence[Trace]) -> Trace:
    root = Trace.objects.filter(step=request["step"], seen_until=None).select_related("step__run").first()
    if root is None or any(trace.seen_until for trace in traces):
        raise StepFailure("Another run has taken this back meanwhile. Dismiss this one.")
    known = {*request["taken"], *map(int, request["left"])}
    for each in Plan(root, request["wrong"], request["taken"]).later:
        if each.step_id not in known:
            raise StepFailure(
                f"Run {each.trace.step.run_id} has come to depend on the load since this was asked for. {each.why} "
                f"Dismiss this run, and take back {root} anew."
            )
    return root


def _undo_step(turn: Turn, trace: Trace, order: Json, told: str) -> None:
    run, request = turn.run, turn.step.options[TAKE_BACK]
    files = ledgers.take_back(trace, set(order["wrong"]), {(owner, name) for owner, name in order["lost"]})
    _forget_keys_and_cursors(trace, set(order["wrong"]))
    going = entries.going_with(trace, request["taken"], order["reload"])
    fed = entries.put_back(trace, run, told) if trace.reprocessed else []
    if order["reload"]:
        # What the step that was asked for had delivered is what was wrong.
        wrong = set(entries.fed_by(Trace(step_id=request["step"])).values_list("pk", flat=True)) if fed else ()
        carried = [each for each in fed if each.pk not in wrong] if fed else entries.worth_carrying(going)
        about = {"files": files, "corrections": packed(list(map(list, carried)))}
        about |= {key: order[key] for key in ("writers", "spared", "as_then")}
        Reload.objects.create(solution=run.solution, trace=trace, requested_by=run.started_by, feeds=bool(fed), **about)
    elif order["waits_for"]:
        turn.log(f'Run {trace.step.run_id} is not repeated, as "{order["waits_for"]}" is still wrong.', level="warning")
    elif files:
        names = [name for each in files.values() for name in each]
        turn.log(f"{listed(names)} will be read by the next run for {trace.step.run.business_date}.")
    entries.remove(going)
    kinds.undoing.apply(trace, told)
    for sentence in order["stays"]:
        turn.log(sentence, level="warning")
    Trace.objects.filter(pk=trace.pk).update(seen_until=UNTIL_FURTHER_NOTICE, doubt="", doubted_at=None)
    _tell(trace.step, told, taken_back_in=run.pk)
    turn.log(f"{trace} is taken back.")
    turn.write_log()
    after = {"step": trace.step.name, "by": run.started_by, "reason": request["reason"], "run": run.pk}
    SERVICE.record("took back", trace.step.run, run.solution_id, trace.step.counts, after)


def _forget_keys_and_cursors(trace: Trace, wrong: set[str]) -> None:
    solution_id = trace.step.run.solution_id
    KeyBatch.objects.filter(solution=solution_id, step_number=trace.step_id).delete()
    rewound = [read.cursor for read in trace.inputs if read.cursor and read.source not in wrong]
    for pk, owner, element in Cursor.objects.filter(pk__in=rewound).values_list("pk", "owner", "element"):
        Cursor.objects.filter(owner=owner, element=element, pk__gte=pk).delete()


def _doubt(trace: Trace, root: Trace, why: str) -> None:
    doubt = f"Its result may be wrong, as run {root.step.run_id} was taken back. {why}"
    if doubt != trace.doubt:
        Trace.objects.filter(pk=trace.pk).update(doubt=doubt, doubted_at=timezone.now())
        _tell(trace.step, doubt)


def _tell(step: Step, sentence: str, **changes: object) -> None:
    step.change(detail=f"{step.detail} {sentence}".strip(), **changes)
    note(step.run, f'"{step}": {sentence}', level="warning", step=step)
    if step.run.status == Status.SUCCEEDED:
        told: dict[str, list[str]] = {}
        for name, detail in step.run.steps.filter(trace__isnull=False).exclude(detail="").values_list("name", "detail"):
            told.setdefault(detail, []).append(name)
        step.run.change(detail=" ".join(f"{listed(names)}: {detail}" for detail, names in told.items()))


@stages.committed.add
def _no_longer_seen(stage: Stage) -> None:
    if request := stage.step.options.get(TAKE_BACK):
        Trace.objects.filter(step__in=[order["step"] for order in request["undo"]]).update(seen_until=timezone.now())


step_kinds[TAKE_BACK] = StepKind(perform, commit=f"{ENGINE}.commit", discard=f"{ENGINE}.discard")
