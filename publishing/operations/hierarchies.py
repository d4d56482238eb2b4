"""Operations on hierarchies and their levels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from django.db import transaction

from publishing.models import GrainLevel, Hierarchy, Level
from publishing.operations.tables import refuse_if_used, set_name, set_readers, source_named, with_readers
from publishing.outline import Outline
from publishing.tasks import refuse_disorder
from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Role
from streams.definitions.names import clean_name
from streams.engine.contract import Json
from streams.engine.faults import Fault, path, within

if TYPE_CHECKING:
    from publishing.options import LevelOptions


def hierarchy_entry(hierarchy: Hierarchy) -> Json:
    levels = [
        with_readers(level, {"name": level.name, "source": level.source.name, **level.definition})
        for level in hierarchy.levels.all()
    ]
    return {"name": hierarchy.name, "levels": levels}


@transaction.atomic
def save_hierarchy(
    hierarchy: Hierarchy, name: object, entry: Any, *, by: Actor, renames: Mapping[str, str] | None = None
) -> Hierarchy:
    """Create, given `Hierarchy(solution=...)`, or change. Levels are known by name; `renames` is old name to new."""
    from publishing.checking import options_from
    from publishing.options import HierarchyOptions

    enter(by, Role.EDITOR, hierarchy.solution_id, *([hierarchy] if hierarchy.pk else []))
    listed = options_from(HierarchyOptions, entry).levels
    saved = Hierarchy(pk=hierarchy.pk, solution=hierarchy.solution, name=clean_name(name))
    if Hierarchy.objects.filter(solution=saved.solution, name=saved.name).exclude(pk=saved.pk).exists():
        raise Refused(f'The solution already has a hierarchy named "{saved}". Choose another name.')
    before = hierarchy_entry(hierarchy) if hierarchy.pk else None
    saved.save()
    _save_levels(saved, listed, renames or {})
    refuse_disorder(saved.solution_id)
    if (after := hierarchy_entry(saved)) != before:
        by.record("changed" if before else "created", saved, saved.solution_id, before, after)
    return saved


@transaction.atomic
def delete_hierarchy(hierarchy: Hierarchy, *, by: Actor) -> None:
    enter(by, Role.EDITOR, hierarchy.solution_id, hierarchy)
    refuse_if_used(hierarchy.levels.all(), Outline(hierarchy.solution_id))
    by.record("deleted", hierarchy, hierarchy.solution_id, before=hierarchy_entry(hierarchy))
    hierarchy.delete()


def _save_levels(hierarchy: Hierarchy, listed: list[LevelOptions], renames: Mapping[str, str]) -> None:
    held = {renames.get(level.name, level.name).lower(): level for level in hierarchy.levels.all()}
    kept = [held.pop(str(options.name).strip().lower(), None) for options in listed]
    if held:
        refuse_if_used(held.values(), Outline(hierarchy.solution_id))
        Level.objects.filter(pk__in=[level.pk for level in held.values()]).delete()
    faults: list[Fault] = []
    for position, (options, level) in enumerate(zip(listed, kept, strict=True)):
        level = level or Level(solution=hierarchy.solution, hierarchy=hierarchy, kind=Level.Kind.LEVEL)
        level.position = position
        try:
            _save_level(level, options, listed[position - 1] if position else None)
        except Invalid as error:
            faults.extend(within(path("levels", position), error.faults))
    if faults:
        raise Invalid(faults)


def _save_level(level: Level, options: LevelOptions, parent: LevelOptions | None) -> None:
    if options.parent_key and parent is None:
        raise Invalid.at("parent_key", "The top level has no level above it.")
    if options.parent_key and parent and len(options.parent_key) != len(parent.key):
        raise Invalid.at("parent_key", f'Name one column for each in the key of "{parent.name}".')
    if both := {name.lower() for name in options.key} & {name.lower() for name in options.attributes}:
        raise Invalid.at("attributes", f'"{min(both)}" is part of the key already.')
    for use in GrainLevel.objects.filter(level=level.pk):
        if use.key and len(use.key) != len(options.key):
            raise Refused(f'The grain "{use.grain}" names {len(use.key)} key columns for "{level}". Change it first.')
    set_name(level, options.name)
    level.source = source_named(level.solution_id, options.source, "source")
    level.definition = options.model_dump(exclude_defaults=True, include={"key", "attributes", "parent_key"})
    level.save()
    set_readers(level, options.shared_with)
