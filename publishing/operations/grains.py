"""Operations on measure grains."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from django.db import transaction

from publishing.models import Grain, GrainLevel, Level
from publishing.operations.tables import refuse_if_used, set_name, set_readers, source_named, with_readers
from publishing.outline import Outline
from publishing.tasks import refuse_disorder
from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid
from streams.definitions.models import Role
from streams.engine.contract import Json
from streams.engine.faults import Fault, path

if TYPE_CHECKING:
    from publishing.options import GrainOptions


def grain_entry(grain: Grain) -> Json:
    axes = list(grain.levels.all())
    entry: Json = {"name": grain.name, "source": grain.source.name, "levels": [axis.level.name for axis in axes]}
    if keys := {axis.level.name: axis.key for axis in axes if axis.key}:
        entry["keys"] = keys
    return with_readers(grain, entry | grain.definition)


@transaction.atomic
def save_grain(grain: Grain, name: object, entry: Any, *, by: Actor) -> Grain:
    """Create, given `Grain(solution=...)`, or change. `entry` is as in the export document, less the name."""
    from publishing.checking import options_from
    from publishing.options import GrainOptions

    enter(by, Role.EDITOR, grain.solution_id, *([grain] if grain.pk else []))
    options = options_from(GrainOptions, entry)
    saved = Grain.objects.get(pk=grain.pk) if grain.pk else Grain(solution=grain.solution, kind=Grain.Kind.GRAIN)
    before = grain_entry(saved) if saved.pk else None
    axes = _axes(saved, options)
    set_name(saved, name)
    saved.source = source_named(saved.solution_id, options.source, "source")
    saved.definition = {"measures": options.measures}
    saved.save()
    saved.levels.all().delete()
    GrainLevel.objects.bulk_create(GrainLevel(grain=saved, level=level, key=key) for level, key in axes)
    set_readers(saved, options.shared_with)
    refuse_disorder(saved.solution_id)
    if json.dumps(after := grain_entry(saved)) != json.dumps(before):
        by.record("changed" if before else "created", saved, saved.solution_id, before, after)
    return saved


@transaction.atomic
def delete_grain(grain: Grain, *, by: Actor) -> None:
    enter(by, Role.EDITOR, grain.solution_id, grain)
    refuse_if_used([grain], Outline(grain.solution_id))
    by.record("deleted", grain, grain.solution_id, before=grain_entry(grain))
    grain.delete()


def _axes(grain: Grain, options: GrainOptions) -> list[tuple[Level, list[str]]]:
    known = {level.name.lower(): level for level in Level.objects.filter(solution=grain.solution_id)}
    faults = [
        Fault(path("keys", name), "This is not among the grain's levels.")
        for name in options.keys
        if name not in options.levels
    ]
    axes = []
    for index, name in enumerate(options.levels):
        level, key = known.get(name.lower()), options.keys.get(name, [])
        if level is None:
            faults.append(Fault(path("levels", index), f'There is no level named "{name}".'))
        elif key and len(key) != len(level.definition["key"]):
            faults.append(Fault(path("keys", name), f'Name one column for each in the key of "{level}".'))
        else:
            axes.append((level, key))
    if faults:
        raise Invalid(faults)
    return axes
