"""What a publish leaves for a take-back to find, and how its appended rows are removed."""

from collections.abc import Sequence

from publishing.engine.contract import Mode
from publishing.engine.extraction import TABLE_ID
from publishing.models import Content, Source, Table
from publishing.operations.sources import pipeline_of
from publishing.outline import Outline
from publishing.plans import uses_date
from publishing.step import removal_step
from publishing.tasks import PUBLISH
from streams.definitions.models import Stream
from streams.runs.models import Step
from streams.runs.staging import Staging
from streams.takeback.footprints import Effect, Input, Output, place_of
from streams.takeback.kinds import Findings, OwnOutputs, describing, own_outputs
from streams.takeback.models import Trace
from streams.takeback.tracing import effect_of_mode, is_incremental, regresses

# The place of every warehouse table. They are known there by their ids, which outlast a rename.
WAREHOUSE = "warehouse"


def footprint(staging: Staging) -> tuple[list[Input], list[Output]]:
    changed = dict(staging.stage.plans["contents"])
    if not changed:
        return [], []
    outline = Outline(staging.turn.run.solution_id)
    sources = [source for pk, source in outline.sources.items() if pk in changed]
    group = outline.made_from(outline.members.get(int(staging.turn.step.part), ()))
    inputs = [
        Input(source.owner, source.name, WAREHOUSE, tables=" ".join(map(str, tables)))
        for source in sources
        if (tables := _tables_read(source, outline, group))
    ]
    return inputs, [_output(staging, outline, source, changed[source.pk]["stored"]["mode"]) for source in sources]


def _tables_read(source: Source, outline: Outline, group: set[int]) -> set[int]:
    """Less those that the same step makes, if the script is made anew with them."""
    if source.kind == Table.Kind.NETWORKED:
        return {source.origin_id} if source.origin_id else set()
    return outline.needs[source.pk] - (group if _is_rebuilt(source) else set())


def _is_rebuilt(table: Table) -> bool:
    return not isinstance(table, Source) or (table.mode == Mode.REPLACE and not uses_date(table))


def _output(staging: Staging, outline: Outline, source: Source, mode: str) -> Output:
    tallies = {tally["element"]: tally["out"] for tally in staging.turn.step.audit.tallies}
    rows = tallies.get(f"{source.name}: {TABLE_ID}", tallies.get(source.name, 0))
    output = Output(source.owner, source.name, effect_of_mode(mode), rows)
    tables = [source.pk]
    for pk in tables:
        tables += [
            each
            for each, needs in outline.needs.items()
            if pk in needs and each not in tables and _is_rebuilt(outline.tables[each])
        ]
    output.tables = [[WAREHOUSE, str(pk)] for pk in tables]
    if server := staging.stage.definition["server"]:
        place = place_of(staging.context, server["connection"])
        output.tables += [[place, outline.tables[pk].name] for pk in tables]
    is_whole = not is_incremental(source.definition.get("source", {}))
    output.momentary = is_whole and mode in (Mode.APPEND, Mode.SNAPSHOT)
    if mode == Mode.SNAPSHOT:
        output.part = staging.turn.business_date.isoformat()
    elif source.kind == Table.Kind.READ:
        output.regresses = regresses(pipeline_of(source), output.effect)
    else:
        output.regresses = output.effect != Effect.ADDED and uses_date(source)
    return output


def why_not_remove(output: Output) -> str:
    stored = Content.objects.filter(table=int(output.tables[0][1])).values_list("stored", flat=True).first()
    if stored and stored["mode"] == Mode.APPEND:
        return ""
    return f'"{output.target}" has been deleted, or is no longer loaded by append, so its rows cannot be told apart.'


def removal(task: Stream, name: str, added: Sequence[tuple[int, Output]]) -> Step | None:
    loads: dict[int, list[int]] = {}
    for step_id, output in added:
        if not why_not_remove(output):
            loads.setdefault(int(output.tables[0][1]), []).append(step_id)
    return removal_step(task, name, loads) if loads else None


@describing.add
def _ignored_tables_stay(trace: Trace, findings: Findings) -> None:
    tables = [int(pk) for output in trace.outputs for place, pk in output.tables if place == WAREHOUSE]
    ignored = Source.objects.filter(pk__in=tables, status=Source.Status.IGNORED)
    for source in ignored.filter(content__run_number__gte=trace.step.run_id):
        if source.mode != Mode.APPEND:
            findings.stays.append(f'The table "{source}" is not made again, as its status is ignored.')


own_outputs[PUBLISH] = OwnOutputs(footprint, why_not_remove, removal)
