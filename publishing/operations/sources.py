"""Operations on publishing sources."""

import json
from collections.abc import Iterable
from typing import Any

from django.db import transaction

from publishing.engine.contract import why_not_switch
from publishing.engine.extraction import as_pipeline
from publishing.models import DEFAULT_GROUP, Content, PublishingGroup, Source
from publishing.networking import consented_origin, origin_names
from publishing.operations.groups import default_group, group_names
from publishing.operations.tables import refuse_if_used, set_name, set_readers, with_readers
from publishing.outline import Outline
from publishing.tasks import PUBLISH, refuse_disorder
from streams.corrections import definition_rules as corrections
from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Role, Solution
from streams.definitions.streams import renamed_elements
from streams.engine.contract import Json
from streams.engine.faults import Fault, path
from streams.runs import memory
from streams.runs.models import Status, Step


def source_entry(source: Source) -> Json:
    """As in the export document."""
    entry = {"name": source.name, **source.definition}
    if source.kind == Source.Kind.NETWORKED:
        entry["networked"] = origin_names(source)
    if (groups := group_names(source)) not in ([], [DEFAULT_GROUP]):
        entry["groups"] = groups
    if not source.enabled:
        entry["status"] = source.status
    return with_readers(source, entry)


def pipeline_of(source: Source) -> Json:
    """Empty for a source that has no elements."""
    return as_pipeline(source.definition) if source.kind == Source.Kind.READ else {}


@transaction.atomic
def save_source(source: Source, name: object, entry: Any, *, by: Actor) -> Source:
    """Create, given `Source(solution=...)`, or change. `entry` is as in the export document, less the name."""
    from publishing.checking import check_source

    enter(by, Role.EDITOR, source.solution_id, *([source] if source.pk else []))
    checked = check_source(entry)
    # A refusal must leave the caller's object as it was.
    saved = Source.objects.get(pk=source.pk) if source.pk else Source(solution=source.solution)
    before = source_entry(saved) if saved.pk else None
    groups = _groups(saved, checked.options.groups)
    set_name(saved, name)
    saved.kind, saved.definition, saved.reads = checked.kind, checked.definition, checked.reads
    saved.status = checked.options.status
    if saved.definition.get("networked") != (before or {}).get("networked"):
        _find_origin(saved)
    if before:
        _carry_over(source, saved)
    saved.save()
    saved.groups.set([] if saved.kind == Source.Kind.NETWORKED else groups)
    set_readers(saved, checked.options.shared_with)
    refuse_disorder(saved.solution_id)
    if json.dumps(after := source_entry(saved)) != json.dumps(before):
        by.record("changed" if before else "created", saved, saved.solution_id, before, after)
    return saved


@transaction.atomic
def set_status(source: Source, status: object, *, by: Actor) -> Source:
    enter(by, Role.EDITOR, source.solution_id, source)
    entry = source_entry(source)
    return save_source(source, entry.pop("name"), {**entry, "status": status}, by=by)


@transaction.atomic
def delete_source(source: Source, *, by: Actor) -> None:
    """Its table leaves the warehouse with the solution's next publish."""
    enter(by, Role.EDITOR, source.solution_id, source)
    refuse_if_used([source], Outline(source.solution_id))
    running = Step.objects.filter(run__solution=source.solution_id, stream__type=PUBLISH, status=Status.RUNNING)
    if step := running.first():
        raise Refused(f'"{source}" cannot be deleted while run {step.run_id} is publishing. Wait for it, or stop it.')
    _refuse(corrections.why_not_delete(source.owner, source))
    corrections.forget(source.owner)
    memory.forget(source.owner)
    by.record("deleted", source, source.solution_id, before=source_entry(source))
    source.delete()


def _groups(source: Source, names: list[str]) -> list[PublishingGroup]:
    known = {group.name: group for group in PublishingGroup.objects.filter(solution=source.solution_id)}
    if unknown := [
        Fault(path("groups", index), f'There is no publishing group named "{name}".')
        for index, name in enumerate(names)
        if name not in known
    ]:
        raise Invalid(unknown)
    return [known[name] for name in names] or [default_group(source.solution_id)]


def _find_origin(source: Source) -> None:
    source.origin = None
    if named := source.definition.get("networked"):
        if named["solution"] == source.solution.name:
            raise Invalid.at("networked.solution", "This must be another solution. Read its own tables with a script.")
        # A solution that is still to be imported is looked for again at each publish.
        if Solution.objects.filter(name=named["solution"]).exists():
            source.origin = consented_origin(source)


def _carry_over(old: Source, new: Source) -> None:
    """The table's rows, and what the source knows from earlier runs, must stay right under the new definition."""
    held = Content.objects.filter(pk=old.pk).values_list("stored", flat=True).first()
    if held and (reason := why_not_switch(new.name, held["mode"], new.mode)):
        raise Refused(reason)
    before, after = pipeline_of(old), pipeline_of(new)
    if before != after:
        renames = renamed_elements(before, after, {})
        _refuse(corrections.why_not_change(old.owner, before, after, renames))
        corrections.follow_renames(old.owner, renames)
        memory.rename_elements(old.owner, renames)


def _refuse(reasons: Iterable[str]) -> None:
    if reason := " ".join(reasons):
        raise Refused(reason)
