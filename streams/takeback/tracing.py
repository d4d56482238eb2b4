"""Keeps with each commit what it read and wrote. Plans that hold records are not kept."""

from collections.abc import Iterator
from dataclasses import replace
from uuid import UUID

from streams.corrections.owners import USES_DATE
from streams.engine.contract import Json, Staged, StepFailure
from streams.engine.databases.tables import TableName
from streams.runs.models import Cursor, KeyBatch
from streams.runs.staging import Load, Staging, intended
from streams.takeback.footprints import Effect, Input, Output, place_of
from streams.takeback.kinds import own_outputs
from streams.takeback.models import RELOAD, TAKE_BACK, Trace
from streams.takeback.spreading import Taint

EFFECTS_OF_MODES = {"append": Effect.ADDED, "merge": Effect.MERGED}


@intended.add
def _keep_trace(staging: Staging) -> None:
    turn, loads = staging.turn, staging.loads
    if TAKE_BACK in turn.step.options:
        return
    inputs = [each for load in loads for each in _inputs(load, turn.step.pk)]
    if own := own_outputs.get(turn.kind):
        further, outputs = own.footprint(staging)
        inputs += further
    else:
        outputs = [each for load in loads for each in _outputs(load)]
    if (about := turn.step.options.get(RELOAD)) and about["spared"]:
        _take_over(Trace.objects.get(step=about["step"]), about["spared"], inputs, outputs)
    if not (outputs or any(staging.stage.counts.values()) or any(each.ledger for each in inputs)):
        return
    met = [UUID(path.name) for load in loads for path in load.outcome.met_keys]
    trace = Trace(
        step=turn.step,
        stage=staging.stage.pk,
        read=list(map(vars, inputs)),
        written=list(map(vars, outputs)),
        met_steps=list(set(KeyBatch.objects.filter(pk__in=met).values_list("step_number", flat=True))),
    )
    if inputs:
        _refuse_what_was_taken_back(trace)
    trace.save(force_insert=True)


def effect_of_mode(mode: str) -> Effect:
    return EFFECTS_OF_MODES.get(mode, Effect.OVERWRITTEN)


def is_incremental(source: Json) -> bool:
    return source.get("read") == "new" or bool(source.get("cursor"))


def regresses(definition: Json, effect: str) -> bool:
    """Whether a pipeline that runs again for an earlier load writes other values than the latest load did."""
    whole = [each for each in definition["sources"] if not is_incremental(each)]
    if effect == Effect.MERGED and len(whole) < len(definition["sources"]):
        return True
    dated = USES_DATE.search(str([whole, definition.get("processes")]))
    return effect in (Effect.MERGED, Effect.OVERWRITTEN) and bool(dated)


def _take_over(earlier: Trace, spared: list[str], inputs: list[Input], outputs: list[Output]) -> None:
    """What a take-back left of a step now goes with its reload, where the next take-back can find it."""
    inputs += [replace(each, read_in=each.read_in or earlier.pk) for each in earlier.inputs if each.owner in spared]
    step_id = earlier.step_id
    outputs += [replace(each, made_by=each.made_by or step_id) for each in earlier.outputs if each.owner in spared]


def _refuse_what_was_taken_back(trace: Trace) -> None:
    """A take-back knows only the readers that had committed before it."""
    taint: Taint[Trace] = Taint()
    for gone in Trace.objects.filter(seen_until__gt=trace.step.started_at):
        taint.add(gone, [output for output in gone.outputs if output.effect == Effect.ADDED])
    for touch in taint.touching(trace.inputs):
        raise StepFailure(f'It read "{touch.name}" while {touch.writer} was being taken back. Restart it.')


def _inputs(load: Load, step_id: int) -> Iterator[Input]:
    for source in load.work.definition["sources"]:
        receipt, connection = load.outcome.receipts.get(source["id"]), source.get("connection")
        if not receipt or source["kind"] not in ("file", "sql"):
            continue
        read = Input(load.owner, load.label or source["id"], place_of(load.work.context, connection), connection)
        if source["kind"] == "file":
            names = set(receipt.files)
            read.files, read.ledger = receipt.files, [vars(line) for line in receipt.ledger if line.name in names]
        elif receipt.cursor or not source.get("cursor"):
            read.tables = source.get("table") or source["query"]
        if receipt.cursor:
            element = load.renames.get(source["id"], source["id"])
            read.cursor = Cursor.objects.only("pk").get(owner=load.owner, element=element, step_number=step_id).pk
        if read.files or read.tables:
            yield read


def _outputs(load: Load) -> Iterator[Output]:
    for target in load.work.definition["targets"]:
        if staged := load.outcome.staged.get(target["id"]):
            output = _output(load, target, staged)
            output.regresses = regresses(load.work.definition, output.effect)
            if output.rows or output.files or output.effect == Effect.OVERWRITTEN:
                yield output


def _output(load: Load, target: Json, staged: Staged) -> Output:
    output, plan = Output(load.owner, target["id"], Effect.POSTED, load.outcome.tallies[target["id"]].out), staged.plan
    if target["kind"] == "mail":
        output.effect = Effect.MAILED
    elif target["kind"] == "file":
        output.effect = Effect.OVERWRITTEN if plan["overwrite"] else Effect.ADDED
        output.place = place_of(load.work.context, target.get("connection"))
        # The file of a split value that has gone is overwritten too, with nothing.
        output.files = [*plan["files"], *plan.get("gone", ())]
        output.part = load.work.context.business_date.isoformat() if USES_DATE.search(target["path"]) else ""
        plan = {"location": plan["location"]}
    elif target["kind"] == "sql":
        output.target, output.effect = target["table"], effect_of_mode(target["mode"])
        output.tables = [[place_of(load.work.context, target["connection"]), TableName.parse(target["table"]).name]]
        if output.effect == Effect.ADDED and not plan["stamps"]:
            output.effect = Effect.UNMARKED
        plan = {**plan, "columns": []}
    if output.effect == Effect.ADDED:
        output.item = {"target": target, "plan": plan}
    return output
