"""Says what a take-back would remove and what it cannot undo, after a look at the files and tables themselves."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q

from streams.corrections.models import State
from streams.definitions.stream_types import COMMAND
from streams.engine.contract import SeenFile
from streams.runs.models import Cursor, KeyBatch, Step
from streams.runs.trials import Trial, trial
from streams.takeback import entries
from streams.takeback.affected import READS_TWICE, Affected
from streams.takeback.aside import KEPT_DAYS
from streams.takeback.footprints import Effect, Output
from streams.takeback.kinds import Findings, describing, own_outputs
from streams.takeback.models import Trace
from streams.takeback.planning import Plan

ENGINE = "streams.engine.taking_back"
MOST_NAMED = 3
WHY_IT_STAYS = {
    Effect.OVERWRITTEN: "{what}: overwritten, and wrong until the stream writes it again.",
    Effect.MERGED: "{what}: merged. Each stays until a record with its key is loaded.",
    Effect.UNMARKED: '{what}: appended without a mark, as the table has no column "headrace_load".',
    Effect.POSTED: "{what}: sent by HTTP.",
}
SPARED = "{what}: kept as they are, since their source has only today's records."
OUTRUN = "{what}: made again from {source} as it is today, which has been loaded since."


@dataclass
class Preview:
    plan: Plan
    findings: dict[Affected, Findings]  # Of the steps that are taken back, or that could be.

    def stays(self) -> list[str]:
        stays = [f"{each.trace}: {line}" for each in self.plan.taken for line in self.findings[each].stays]
        return stays + [f"{self.plan.told(each)}: {READS_TWICE}" for each in self.plan.left if each.would_read_twice()]


def preview_of(plan: Plan, *, counting: bool = True) -> Preview:
    """Without `counting`, files and rows that have gone meanwhile are not noticed. That spares a scan of each table."""
    steps = [each for each in (plan.root, *plan.later) if not each.obstacle]
    targets = [output.item["target"] for each in steps for output in each.trace.outputs if output.item]
    sources = [
        {"kind": "file", "path": "", "connection": read.connection} for each in steps for read, _ in each.good_files()
    ]
    with trial(plan.root.trace.step.run.solution, {"sources": sources, "targets": targets}) as engine:
        return Preview(plan, {each: _findings(plan, each, engine, counting) for each in steps})


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(f'"{name}"' for name in names[:MOST_NAMED]) + more


def named(output: Output) -> str:
    if output.files:
        return f"{listed(output.files)} ({counted(output.rows, 'record')})"
    if output.tables:
        return f'{counted(output.rows, "row")} of the table "{output.target}"'
    return f'{counted(output.rows, "record")} of "{output.target}"'


def _findings(plan: Plan, affected: Affected, engine: Trial, counting: bool) -> Findings:
    trace, findings = affected.trace, Findings()
    if affected is plan.root:
        kept = (each for each in trace.outputs if each.owner in affected.spared)
        findings.stays += [SPARED.format(what=named(each)) for each in kept]
    for output in affected.outputs:
        if source := plan.outrun_by(affected, output):
            findings.stays.append(OUTRUN.format(what=named(output), source=source))
        if output.effect == Effect.ADDED:
            _added(trace, output, engine, counting, findings)
        elif why := WHY_IT_STAYS.get(Effect(output.effect)):
            findings.doubles |= output.effect in (Effect.UNMARKED, Effect.POSTED)
            if plan.stays(affected, output):
                findings.stays.append(why.format(what=named(output)))
    for read, lines in affected.good_files():
        seen = [SeenFile(**line) for line in lines]
        findings.unavailable += engine.call(f"{ENGINE}.unavailable", engine.context, read.connection, seen)
    _memory(affected, findings)
    _corrections(plan, affected, findings)
    after = Step.objects.filter(run=trace.step.run_id, position__gt=trace.step.position, stream__type=COMMAND)
    for name in dict.fromkeys(after.exclude(started_at=None).values_list("name", flat=True)):
        findings.stays.append(f'The command "{name}" ran after it, and may have used its output.')
    describing.apply(trace, findings)
    return findings


def _added(trace: Trace, output: Output, engine: Trial, counting: bool, findings: Findings) -> None:
    found: int | str | None
    if output.item:
        found = engine.call(f"{ENGINE}.inspect", engine.context, output.engine_item(), counting)
    else:
        assert trace.step.stream
        found = own_outputs[trace.step.stream.type].why_not_remove(output) or None
    if isinstance(found, str):
        findings.stays.append(found)
        findings.doubles = True
        return
    written = len(output.files) or output.rows
    if found is not None and found < written:
        findings.stays.append(f"{named(output)}: {written - found:,} of {written:,} collected or deleted since.")
        findings.doubles = True
    if found != 0:
        findings.goes.append(named(output) + (f", kept aside for {KEPT_DAYS} days." if output.files else "."))


def _memory(affected: Affected, findings: Findings) -> None:
    trace = affected.trace
    owners = trace.owners
    batches = KeyBatch.objects.filter(owner__in=owners, step_number=trace.step_id)
    if elements := sorted(set(batches.values_list("element", flat=True))):
        findings.goes.append(f"The keys that {listed(elements)} remembers from it.")
    for read in affected.rewound():
        findings.goes.append(f'The cursor of "{read.source}" goes back to where it stood before.')
        later = Cursor.objects.filter(owner=read.owner, pk__gt=read.cursor).values("step_number")
        for run in Step.objects.filter(pk__in=later, taken_back_in__isnull=False).values_list("run", flat=True):
            findings.stays.append(f"The rows of run {run}, which were taken back and skipped, are read again too.")


def _corrections(plan: Plan, affected: Affected, findings: Findings) -> None:
    going = entries.going_with(affected.trace, [each.step_id for each in plan.taken], affected.reloads)
    if count := going.count():
        worked_on = going.filter(Q(edited=True) | Q(status=State.DISCARDED)).count()
        findings.goes.append(
            counted(count, "correction") + (f" ({worked_on:,} edited or discarded)." if worked_on else ".")
        )
    if affected.trace.reprocessed and (count := entries.fed_by(affected.trace).count()):
        findings.goes.append(f"The delivery of {counted(count, 'corrected record')}.")
