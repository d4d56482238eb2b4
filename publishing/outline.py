"""A solution's tables with what each needs, and the rules that span them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from publishing.models import PLACEHOLDER, Grain, GrainLevel, Level, PublishingGroup, Source, Table, alphabetical

KIND_ORDER = [Table.Kind.NETWORKED, Table.Kind.READ, Table.Kind.LEVEL, Table.Kind.GRAIN, Table.Kind.SCRIPT]


class Outline:
    """Read once, in a fixed number of queries. Tables are known by their ids."""

    def __init__(self, solution_id: int) -> None:
        self.solution_id = solution_id
        self.sources = {each.pk: each for each in Source.objects.filter(solution=solution_id)}
        self.levels = {each.pk: each for each in Level.objects.filter(solution=solution_id)}
        self.grains = {each.pk: each for each in Grain.objects.filter(solution=solution_id)}
        self.tables: dict[int, Table] = {**self.sources, **self.levels, **self.grains}
        self._by_name = {table.name.lower(): table for table in self.tables.values()}
        self.axes: dict[int, list[GrainLevel]] = {pk: [] for pk in self.grains}
        for axis in GrainLevel.objects.filter(grain__in=self.grains):
            self.axes[axis.grain_id].append(axis)
        self.hierarchies: dict[int, list[Level]] = {}
        for level in self.levels.values():
            self.hierarchies.setdefault(level.hierarchy_id, []).append(level)

    def named(self, name: str) -> Table | None:
        return self._by_name.get(name.lower())

    @cached_property
    def members(self) -> dict[int, set[int]]:
        """The sources of each group that has any."""
        members: dict[int, set[int]] = {}
        ticks = Source.groups.through.objects.filter(publishinggroup__solution=self.solution_id)
        for group, source in ticks.values_list("publishinggroup", "source"):
            members.setdefault(group, set()).add(source)
        return members

    @cached_property
    def needs(self) -> dict[int, set[int]]:
        needs = {
            pk: {table.pk for name in source.reads if (table := self.named(name))}
            for pk, source in self.sources.items()
        }
        needs |= {pk: {level.source_id} for pk, level in self.levels.items()}
        for pk, grain in self.grains.items():
            needs[pk] = {grain.source_id, *(level.pk for axis in self.axes[pk] for level in self.down_from(axis))}
        return needs

    def down_from(self, axis: GrainLevel) -> list[Level]:
        """A grain's level and those below it, through which the grain can reach it."""
        level = self.levels[axis.level_id]
        return self.hierarchies[level.hierarchy_id][level.position :]

    def parent(self, level: Level) -> Level | None:
        return self.hierarchies[level.hierarchy_id][level.position - 1] if level.position else None

    def users(self, table: Table) -> list[Table]:
        """The scripts that read a table, and the levels and grains that name it."""
        scripts = [source for pk, source in self.sources.items() if table.pk in self.needs[pk]]
        levels = [level for level in self.levels.values() if level.source_id == table.pk]
        grains = [
            grain
            for pk, grain in self.grains.items()
            if table.pk in (grain.source_id, *(axis.level_id for axis in self.axes[pk]))
        ]
        return [*scripts, *levels, *grains]

    def with_needs(self, tables: Iterable[int]) -> set[int]:
        found, waiting = set(), list(tables)
        while waiting:
            if (pk := waiting.pop()) not in found:
                found.add(pk)
                waiting.extend(self.needs[pk])
        return found

    def made_from(self, sources: Iterable[int]) -> set[int]:
        """These sources, and the levels and grains that take their rows from them."""
        sources = set(sources)
        derived: list[Level | Grain] = [*self.levels.values(), *self.grains.values()]
        return sources | {table.pk for table in derived if table.source_id in sources}

    def published_by(self, group: PublishingGroup) -> set[int]:
        return self.made_from(pk for pk in self.members.get(group.pk, ()) if self.sources[pk].enabled)

    def in_order(self, tables: set[int]) -> list[Table]:
        """Sources, levels, grains and then scripts, except where one needs another first."""
        sorter = TopologicalSorter({pk: self.needs[pk] & tables for pk in tables})
        sorter.prepare()
        ordered: list[Table] = []
        ready: list[Table] = []
        while sorter.is_active():
            if newly := sorter.get_ready():
                ready.extend(self.tables[pk] for pk in newly)
                ready.sort(key=lambda table: (KIND_ORDER.index(Table.Kind(table.kind)), alphabetical(table.name)))
            ordered.append(ready.pop(0))
            sorter.done(ordered[-1].pk)
        return ordered

    def gaps(self, source: Source) -> list[str]:
        """Why a script that could be saved cannot run yet."""
        if source.reads == [PLACEHOLDER]:
            return [f'The script "{source}" is unfinished: write its query in place of "{PLACEHOLDER}".']
        return [
            f'The script "{source}" reads "{name}", which is no source, level or grain of the solution.'
            for name in source.reads
            if not self.named(name)
        ]

    def circle(self) -> str:
        try:
            TopologicalSorter(self.needs).prepare()
        except CycleError as error:
            names = [self.tables[pk].name for pk in reversed(error.args[1][1:])]
            first = names.index(min(names, key=alphabetical))
            chain = " -> ".join([*names[first:], *names[: first + 1]])
            return f"Circular reference: {chain}. Each needs the next, so none can be published first."
        return ""

    def _rests_on(self, script: int) -> set[int]:
        """The tables that a script reads, and the levels through which its grains may have been totalled."""
        axes = (axis for pk in self.needs[script] for axis in self.axes.get(pk, ()) if not axis.key)
        return self.needs[script] | {level.pk for axis in axes for level in self.down_from(axis)[1:]}

    def stale_reads(self, groups: Sequence[PublishingGroup]) -> Iterator[str]:
        """The scripts that would read a table before these groups, in this order, have published it."""
        published = [self.published_by(group) for group in groups]
        first_in: dict[int, int] = {}
        for turn, tables in enumerate(published):
            first_in = dict.fromkeys(tables, turn) | first_in
        for turn, tables in enumerate(published):
            for script in sorted(tables & self.sources.keys()):
                for needed in sorted(self._rests_on(script)):
                    if first_in.get(needed, turn) > turn:
                        yield (
                            f'The script "{self.tables[script]}" in the group "{groups[turn]}" needs '
                            f'"{self.tables[needed]}", which only the later group "{groups[first_in[needed]]}" '
                            "publishes, so it would read stale data. Move the script to that group or a later one."
                        )
