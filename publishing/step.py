"""Runs a publish task: each of its groups is one step and one transaction."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date

from django.utils import timezone

from publishing import plans
from publishing.engine.contract import Built, Link, Loaded, Mode, Order, Part, Removal, Stored, Task
from publishing.engine.extraction import TABLE_ID
from publishing.models import Content, Grain, Level, PublishingGroup, Source, Table, Warehouse, alphabetical
from publishing.networking import consented_origin
from publishing.operations.sources import pipeline_of
from publishing.outline import Outline
from publishing.tasks import PUBLISH, groups_in_order
from streams.corrections.reprocessing import reprocessed_owner
from streams.definitions.errors import Refused
from streams.definitions.models import Stream
from streams.engine.contract import Json, StepFailure
from streams.runs import disks, kinds, memory, stages
from streams.runs.models import Stage, Step
from streams.runs.staging import Staging, resume, staging
from streams.runs.turn import Turn
from streams.takeback.models import RELOAD

ENGINE = "publishing.engine"
REMOVALS = "removals"


def parts(task: Stream) -> list[kinds.Part]:
    return [kinds.Part(f"{task.name}: {group.name}", str(group.pk)) for group in groups_in_order(task)]


def removal_step(task: Stream, name: str, loads: Mapping[int, Sequence[int]]) -> Step:
    """A step to launch that removes appended rows, and makes anew every table that was built from them.

    `loads` gives, by a source's id, the ids of the steps whose rows go.
    """
    removals = {str(pk): list(steps) for pk, steps in loads.items()}
    return Step(stream=task, name=name, options={"kind": PUBLISH, REMOVALS: removals})


def perform(turn: Turn) -> None:
    if not resume(turn):
        Publication(turn).go()


class Publication:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.removals = {int(pk): steps for pk, steps in turn.step.options.get(REMOVALS, {}).items()}
        self.links: dict[int, Link] = {}
        self.unavailable: dict[int, str] = {}  # Why each of these networked sources cannot be read.
        # Under the lock, so that it sees no half of an edit.
        with turn.ownership.locked():
            self.outline = Outline(turn.run.solution_id)
            self.warehouse = Warehouse.objects.select_related("connection").get(solution=turn.run.solution_id)
            contents = Content.objects.filter(table__solution=turn.run.solution_id).defer("preview", "findings")
            self.contents = {content.pk: content for content in contents}
            self.tables = self.outline.in_order(self._choose())

    def go(self) -> None:
        turn, settings = self.turn, self.warehouse.settings
        server = {**settings, "key": self.warehouse.key.hex} if settings else {}
        sources = [table.definition for table in self.tables if table.kind == Table.Kind.READ and not self.removals]
        definition = {**turn.stream.definition, "server": server, "sources": sources}
        with staging(turn, definition, in_folder=True) as stage:
            tasks = [task for table in self.tables if (task := self._task(stage, table))]
            held = {
                self.outline.tables[pk].name: Stored.from_json(content.stored)
                for pk, content in self.contents.items()
                if pk not in self.unavailable
            }
            built = turn.call(
                f"{ENGINE}.steps.build", stage.context, Order(self.warehouse.version, held, tasks, server)
            )
            stage.commit(self._plans(built), built.accounts)

    def _choose(self) -> set[int]:
        """The tables that this step works on."""
        outline, step = self.outline, self.turn.step
        self._find_networked()
        if self.removals:
            return self._built_from(self.removals.keys() & outline.sources.keys(), set(self.contents))
        if repeated := step.options.get(RELOAD):
            return self._completed(self._loaded_again(repeated["owners"]), ())
        group = PublishingGroup.objects.filter(pk=step.part).first()
        if group is None:
            raise StepFailure("Its publishing group has been deleted since the run was started. Start the task anew.")
        tables = outline.published_by(group)
        if owner := reprocessed_owner(step):
            own = {pk for pk in tables & outline.sources.keys() if outline.sources[pk].owner == owner}
            if not own:
                raise StepFailure(f'The group "{group}" no longer loads the source of these records. Reprocess anew.')
            return self._built_from(own, tables | {*outline.levels, *outline.grains})
        members = [outline.sources[pk] for pk in outline.members.get(group.pk, ())]
        self._log_ignored(source for source in members if not source.enabled)
        if not members:
            self.turn.log(f'The group "{group}" has no sources.')
        return self._completed(tables, (each for each in groups_in_order(self.turn.stream) if each.turn < group.turn))

    def _loaded_again(self, owners: Collection[str]) -> set[int]:
        """Whatever their groups are now. Appended rows have been removed, so an ignored source gets its own back."""
        loaded = [
            each for each in self.outline.sources.values() if each.owner in owners and each.kind != Table.Kind.NETWORKED
        ]
        ignored = [each for each in loaded if not each.enabled and each.mode != Mode.APPEND]
        self._log_ignored(ignored)
        return self.outline.made_from(each.pk for each in loaded if each not in ignored)

    def _log_ignored(self, sources: Iterable[Source]) -> None:
        for source in sorted(sources, key=lambda source: alphabetical(source.name)):
            self.turn.log(f'"{source}" is skipped, as its status is ignored.', element=source.name)

    def _completed(self, tables: set[int], earlier: Iterable[PublishingGroup]) -> set[int]:
        """With the networked tables, and the grains of other groups whose levels are among these."""
        outline = self.outline
        tables = tables | outline.made_from(self.links)
        tables |= {
            pk for pk in outline.grains if outline.needs[pk] & tables and outline.grains[pk].source_id in self.contents
        }
        self._check_scripts(tables, earlier)
        return tables

    def _built_from(self, sources: set[int], among: set[int]) -> set[int]:
        """The sources, and what has to follow them without any source being read or any other day being changed."""
        tables = set(sources)
        for table in self.outline.in_order(among - sources):
            if not self.outline.needs[table.pk] & tables:
                continue
            if reason := self._why_not_again(table):
                self.turn.log(f'"{table}" is not made again, as {reason}.', level="warning", element=table.name)
            else:
                tables.add(table.pk)
        return tables

    def _why_not_again(self, table: Table) -> str:
        content, source = self.contents.get(table.pk), self.outline.sources.get(table.pk)
        if source is None:
            return ""
        if not source.enabled:
            return "its status is ignored"
        if source.mode == Mode.APPEND or self.outline.gaps(source):
            return "it appends" if source.mode == Mode.APPEND else "it is unfinished"
        dated = plans.uses_date(source) or source.mode == Mode.SNAPSHOT
        if dated and content and content.business_date != self.turn.business_date:
            return f"it was published for {content.business_date}. Publish it for that date"
        return ""

    def _find_networked(self) -> None:
        for pk, source in self.outline.sources.items():
            if source.kind != Table.Kind.NETWORKED:
                continue
            try:
                origin = consented_origin(source)
            except Refused as refusal:
                self.unavailable[pk] = str(refusal)
                if source.enabled or pk in self.contents:
                    self.turn.log(f'"{source}" is left out. {refusal}', level="warning", element=source.name)
                continue
            Source.objects.filter(pk=pk, origin=None).update(origin=origin)
            stored = Content.objects.filter(table=origin).values_list("stored", flat=True).first()
            if stored and source.enabled:
                disks.require_folder(origin.solution)
                self.links[pk] = Link(source.name, origin.solution.folder, Stored.from_json(stored))
            elif source.enabled:
                self.unavailable[pk] = f'"{origin.solution}" has not published "{origin}" yet.'

    def _check_scripts(self, tables: set[int], earlier: Iterable[PublishingGroup]) -> None:
        outline = self.outline
        # One of these that has no table has only found nothing to load so far, which is no failure.
        expected = tables.union(self.contents, *map(outline.published_by, earlier))
        for script in (outline.sources[pk] for pk in sorted(tables & outline.sources.keys())):
            if gaps := outline.gaps(script):
                raise StepFailure(" ".join(gaps))
            for pk in sorted(outline.needs[script.pk]):
                about = f'The script "{script}" reads "{outline.tables[pk]}"'
                if why := self.unavailable.get(getattr(outline.tables[pk], "source_id", pk)):
                    raise StepFailure(f"{about}. {why}")
                if pk not in expected:
                    raise StepFailure(f"{about}, which has not been published. Publish its group first.")

    def _task(self, stage: Staging, table: Table) -> Task | None:
        if isinstance(table, Level):
            return plans.level_of(table, self.outline)
        if isinstance(table, Grain):
            return plans.grain_of(table, self.outline, self._day_of(table.pk))
        source, content = self.outline.sources[table.pk], self.contents.get(table.pk)
        if source.pk in self.removals:
            return Removal(source.name, self.removals[source.pk])
        if source.kind == Table.Kind.NETWORKED:
            return self.links[source.pk]
        if source.definition.get("repeat") and content and content.run_number == self.turn.run.pk:
            self.turn.log(f'"{source}" has been appended in this run already.', element=source.name)
            return None
        if source.kind == Table.Kind.SCRIPT:
            return plans.script_of(source, self.turn.step.pk, self.outline)
        return self._load(stage, source)

    def _day_of(self, pk: int) -> date:
        """A grain that follows a take-back or a correction stays that of the date for which it was published."""
        step, content = self.turn.step, self.contents.get(pk)
        follows = self.removals or RELOAD in step.options or reprocessed_owner(step)
        return content.business_date if follows and content and pk in self.outline.grains else self.turn.business_date

    def _load(self, stage: Staging, source: Source) -> Loaded | None:
        loading = plans.loading_of(source, self.turn.step.pk)
        limits = {key: value for key, value in self.turn.stream.definition.items() if key != PUBLISH}

        def latest() -> Json:
            if now := Source.objects.filter(pk=source.pk).first():
                return pipeline_of(now)
            raise StepFailure(f'The source "{source}" has been deleted meanwhile.')

        with _naming(source):
            pipeline = {**pipeline_of(source), **limits}
            outcome = stage.load(
                f"{ENGINE}.loading.load", source.owner, pipeline, loading, latest=latest, label=source.name
            )
        if staged := outcome.staged.get(TABLE_ID):
            return Loaded(source.name, loading, Part(**staged.plan))
        self.turn.log(f'"{source}" has nothing new to load, so its table stays as it is.', element=source.name)
        return None

    def _plans(self, built: Built) -> Json:
        ids = {table.name: pk for pk, table in self.outline.tables.items()}
        contents = {
            ids[name]: {
                "stored": change.stored.as_json(),
                "rows": change.stored.rows,
                "preview": change.preview,
                "business_date": self._day_of(ids[name]).isoformat(),
            }
            for name, change in built.changes.items()
        }
        findings = {ids[name]: [self.turn.clean(each) for each in found] for name, found in built.findings.items()}
        withdrawn = list(self.unavailable.keys() & self.contents.keys())
        return {**built.plan, "contents": [*contents.items()], "findings": [*findings.items()], "withdrawn": withdrawn}


@contextmanager
def _naming(source: Source) -> Iterator[None]:
    try:
        yield
    except StepFailure as failure:
        failure.args = (f'The source "{source}" could not be loaded. {failure}', *failure.args[1:])
        raise


@stages.committed.add
def _record(stage: Stage) -> None:
    if stage.type != PUBLISH:
        return
    run, plan = stage.step.run, stage.plans
    if plan["version"]:
        Warehouse.objects.filter(solution=run.solution_id).update(version=plan["version"])
    about = {"run_number": run.pk, "published_at": timezone.now()}
    for pk, content in plan["contents"]:
        if Table.objects.filter(pk=pk).exists():
            _forget_what_was_replaced(pk, content["stored"]["mode"])
            Content(pk=pk, **content, **about).save()
    for pk, findings in plan["findings"]:
        Content.objects.filter(pk=pk).update(findings=findings)
    if plan["withdrawn"]:
        Content.objects.filter(pk__in=plan["withdrawn"]).delete()


def _forget_what_was_replaced(pk: int, mode: str) -> None:
    """Once replace has taken the place of gathered rows, a source that gathers again must read its files again."""
    held = Content.objects.filter(pk=pk).values_list("stored", flat=True).first()
    if held and mode == Mode.REPLACE and held["mode"] != mode:
        memory.forget(Source(pk=pk).owner)


kinds.step_kinds[PUBLISH] = kinds.StepKind(
    perform,
    parts=parts,
    in_parts=True,
    exclusive=lambda task: f"{PUBLISH} {task.solution_id}",
    commit=f"{ENGINE}.steps.commit",
    discard=f"{ENGINE}.steps.discard",
)
