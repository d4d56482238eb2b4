"""What a publish step asks of the engine once its sources are loaded: build, then commit or discard."""

import os
import shutil
from contextlib import closing
from dataclasses import replace

import pyarrow as pa

from publishing.engine import catalog, modes
from publishing.engine.contract import (
    Built,
    Change,
    GrainPlan,
    LevelPlan,
    Link,
    Loaded,
    Mode,
    Order,
    Removal,
    Script,
    Task,
)
from publishing.engine.grains import build_grain
from publishing.engine.layout import CATALOG, Layout, number_of
from publishing.engine.levels import build_level
from publishing.engine.parts import stamps_for, write_part
from publishing.engine.workshop import Workshop
from streams.engine import duck, reporting
from streams.engine.contract import Context, Json, Staged, StepFailure, Tally
from streams.engine.execution.blame import blaming
from streams.engine.execution.texts import counted
from streams.engine.expressions.confined import run_query
from streams.engine.flushing import flush

# Each thread of a join or an aggregate that spills needs a good share of the memory.
MEGABYTES_PER_THREAD = 128
SENT = "sent to PostgreSQL"


def build(context: Context, order: Order) -> Built:
    """Everything but the commit, which is then left with nothing that bad data could make fail."""
    threads = max(1, min(pa.cpu_count(), context.memory_limit_mb // MEGABYTES_PER_THREAD))
    built = Built()
    with closing(duck.connect(context, threads=threads)) as database:
        workshop = Workshop(context, database, order.tables)
        if workshop.layout.link_is_taken():
            raise StepFailure(
                f'"{CATALOG}" in the solution\'s folder is not the link that Headrace makes. Move it away.'
            )
        for task in order.tasks:
            reporting.progress(f'"{task.table}": publishing')
            with blaming(task.table):
                _perform(workshop, task, built)
        built.changes = {table: Change(workshop.tables[table], workshop.preview(table)) for table in workshop.changed}
        if order.server:
            from publishing.engine import postgres

            (context.scratch / SENT).touch()
            built.plan["server"] = postgres.stage(workshop, order.server)
        built.plan["version"] = _draft(workshop, order.version)
    return built


def commit(definition: Json, context: Context, plans: Json) -> None:
    """Safe to repeat, also after later publishes."""
    if plans.get("server"):
        from publishing.engine import postgres

        postgres.commit(definition["server"], context, plans["server"])
    layout = Layout(context.folder)
    if number := plans["version"]:
        catalog.put_in_place(layout, context.stage_id, layout.version(number))
        if not (newest := layout.newest()) or number_of(newest)[0] < number:
            raise StepFailure(f"The new version is missing from {layout.drafts}. Restore it from a backup.")
        catalog.follow_move(context)
    else:
        layout.point_at_newest()


def discard(definition: Json, context: Context) -> None:
    layout = Layout(context.folder)
    # A commit takes the draft away, and with it the mark that the stage's files are not needed.
    if (layout.drafts / context.stage_id).exists():
        for folder in (layout.data, layout.drafts):
            shutil.rmtree(folder / context.stage_id, ignore_errors=True)
    if definition["server"] and (context.scratch / SENT).exists():
        from publishing.engine import postgres

        postgres.discard(definition["server"], context)
    shutil.rmtree(context.scratch, ignore_errors=True)


def _perform(workshop: Workshop, task: Task, built: Built) -> None:
    if awaited := [name for name in task.inputs if name not in workshop.tables]:
        reporting.log(
            f'"{task.table}" is not made: "{awaited[0]}" has no data yet.', level="warning", element=task.table
        )
        return
    match task:
        case Loaded():
            modes.apply(workshop, task.loading, task.part)
        case Removal():
            removed = modes.remove(workshop, task)
            built.accounts.tallies[task.table] = Tally(entered=removed, filtered=removed)
        case Link():
            _link(workshop, task)
        case Script():
            _account(workshop, built, task, _run_script(workshop, task))
        case LevelPlan() | GrainPlan():
            findings = build_level(workshop, task) if isinstance(task, LevelPlan) else build_grain(workshop, task)
            if findings is not None:
                built.findings[task.table] = findings
            for finding in findings or ():
                reporting.log(finding, level="warning", element=task.table)
            if task.table in workshop.changed:
                _account(workshop, built, task, workshop.tables[task.table].rows)


def _account(workshop: Workshop, built: Built, task: Task, written: int) -> None:
    accounts = built.accounts
    entered = sum(workshop.tables[name].rows for name in task.inputs)
    accounts.tallies[task.table] = Tally(entered, written, summarises=True)
    accounts.staged[task.table] = Staged({}, [task.table])
    accounts.counts["written"] = accounts.counts.get("written", 0) + written


def _run_script(workshop: Workshop, script: Script) -> int:
    context = workshop.context
    inputs = {name: [workshop.layout.data / part.file for part in workshop.parts(name)] for name in script.inputs}
    with run_query(script.query, inputs, context) as result:
        part = write_part(context, result.schema, map(pa.table, result), stamps_for(script.loading, context))
    modes.apply(workshop, script.loading, part)
    return part.rows


def _link(workshop: Workshop, link: Link) -> None:
    """Hard links copy nothing, and keep the files for this warehouse's readers after their owner has moved on."""
    held, layout = workshop.tables.get(link.table), workshop.layout
    if held and held.recipe == link.stored.stamp:
        return
    parts, theirs = [], Layout(link.folder).data
    for part in link.stored.parts:
        parts.append(replace(part, file=layout.new_file(workshop.context.stage_id)))
        os.link(theirs / part.file, layout.data / parts[-1].file)
    stored = workshop.put(link.table, Mode.REPLACE, parts, recipe=link.stored.stamp)
    reporting.log(f'The networked table "{link.table}" has {counted(stored.rows, "row")}.', element=link.table)


def _draft(workshop: Workshop, committed: int) -> int | None:
    """Make the new version durable, and give its number. None if it would equal the last."""
    layout, stage_id = workshop.layout, workshop.context.stage_id
    views = {table: [part.file for part in stored.parts] for table, stored in workshop.tables.items()}
    if catalog.is_current(layout, views):
        return None
    needed = {layout.data / file for table in workshop.changed for file in views[table]}
    if written := set((layout.data / stage_id).glob("*")):
        for file in written - needed:
            file.unlink()
        flush(*written & needed, layout.data / stage_id, layout.data)
    catalog.draft(layout, stage_id, views, workshop.database)
    # After a restore the files can be ahead of the database, and a number must never be used twice.
    newest = layout.newest()
    return max(committed, number_of(newest)[0] if newest else 0) + 1
