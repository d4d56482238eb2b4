"""Turns the rows of sources, levels and grains into what the engine needs."""

import json
from datetime import date
from itertools import zip_longest

from publishing.engine.contract import Axis, GrainPlan, LevelPlan, Loading, Script
from publishing.models import Grain, Level, Source, Table
from publishing.outline import Outline


def uses_date(table: Table) -> bool:
    return "$date" in json.dumps(table.definition).lower()


def loading_of(source: Source, step_id: int) -> Loading:
    options = source.definition
    return Loading(
        source.name, step_id, source.mode, tuple(options.get("key", ())), options.get("repeated_keys", "fail")
    )


def script_of(source: Source, step_id: int, outline: Outline) -> Script:
    reads = sorted(outline.tables[pk].name for pk in outline.needs[source.pk])
    return Script(source.name, loading_of(source, step_id), source.definition["script"], reads)


def level_of(level: Level, outline: Outline) -> LevelPlan:
    key, parent = level.definition["key"], outline.parent(level)
    parent_key = level.definition.get("parent_key", [])
    # Two sources that both have an `id` do not mean the same by it.
    if parent and not parent_key and (parent.source_id == level.source_id or parent.definition["key"] != key):
        parent_key = parent.definition["key"]
    source, attributes = outline.sources[level.source_id], level.definition.get("attributes", [])
    return LevelPlan(level.name, source.name, key, attributes, parent.name if parent else "", parent_key)


def grain_of(grain: Grain, outline: Outline, day: date) -> GrainPlan:
    given = {axis.level_id: axis.key for axis in outline.axes[grain.pk]}
    axes = []
    for levels in map(outline.down_from, outline.axes[grain.pk]):
        named = [(depth, key) for depth, level in enumerate(levels) if (key := given.get(level.pk))][:1]
        axes.append(Axis([level_of(level, outline) for level in levels], named or _ways(levels, grain), bool(named)))
    source = outline.sources[grain.source_id]
    return GrainPlan(grain.name, source.name, axes, grain.definition["measures"], day if uses_date(grain) else None)


def _ways(levels: list[Level], grain: Grain) -> list[tuple[int, list[str]]]:
    ways = []
    for depth, (level, below) in enumerate(zip_longest(levels, levels[1:])):
        if below and "parent_key" in below.definition:
            ways.append((depth, below.definition["parent_key"]))
        key = level.definition["key"]
        if [name.lower() for name in key] == ["id"] and level.source_id != grain.source_id:
            # A source's own `id` is seldom that of a level.
            ways.append((depth, [f"{level.name}_id"]))
        ways.append((depth, key))
    return ways
