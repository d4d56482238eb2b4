"""Operations on publishing groups."""

from django.db import transaction

from publishing.models import DEFAULT_GROUP, PublishingGroup, Source
from publishing.tasks import PUBLISH, groups_of, refuse_disorder, tasks_naming, unsettled
from streams.definitions.access import Actor, enter
from streams.definitions.errors import Refused
from streams.definitions.models import Role, Solution
from streams.definitions.names import clean_name
from streams.definitions.streams import change_stream
from streams.runs.models import LIVE, Status, Step

MOST_GROUPS = 200


def default_group(solution_id: int) -> PublishingGroup:
    return PublishingGroup.objects.get(solution=solution_id, name=DEFAULT_GROUP)


def group_names(source: Source) -> list[str]:
    return [group.name for group in sorted(source.groups.all(), key=lambda group: group.turn)]


@transaction.atomic
def create_group(solution: Solution, name: object, *, by: Actor) -> PublishingGroup:
    enter(by, Role.EDITOR, solution.pk)
    if solution.publishing_groups.count() >= MOST_GROUPS:
        raise Refused(f"A solution has at most {MOST_GROUPS} publishing groups.")
    group = PublishingGroup.objects.create(solution=solution, name=_free_name(name, solution.pk))
    by.record("created", group, solution.pk, after={"name": group.name})
    return group


def why_not_rename(group: PublishingGroup) -> str:
    return f'The group "{DEFAULT_GROUP}" cannot be renamed.' if group.is_default else ""


@transaction.atomic
def rename_group(group: PublishingGroup, name: object, *, by: Actor) -> None:
    enter(by, Role.EDITOR, group.solution_id, group)
    if clean_name(name) == group.name:
        return
    if reason := why_not_rename(group):
        raise Refused(reason)
    tasks, before, after = tasks_naming(group), group.name, _free_name(name, group.solution_id, group)
    PublishingGroup.objects.filter(pk=group.pk).update(name=after)
    with unsettled():
        for task in tasks:
            names = [after if each == before else each for each in task.definition[PUBLISH]]
            change_stream(task, {**task.definition, PUBLISH: names}, by=by)
    # Its name decides when a group runs.
    refuse_disorder(group.solution_id)
    group.name = after
    by.record("renamed", group, group.solution_id, {"name": before}, {"name": after})


def why_not_delete(group: PublishingGroup) -> str:
    if group.is_default:
        return f'The group "{DEFAULT_GROUP}" cannot be deleted.'
    if tasks := tasks_naming(group):
        named = ", ".join(f'"{task}"' for task in tasks)
        return f'"{group}" cannot be deleted while a publish task uses it: {named}. Take it out of the task first.'
    waiting = Step.objects.filter(run__status__in=LIVE, stream__type=PUBLISH, part=str(group.pk))
    if step := waiting.filter(status__in=(Status.PENDING, Status.RUNNING)).first():
        return f'"{group}" is part of run {step.run_id}. Wait for it, or cancel it.'
    return ""


@transaction.atomic
def delete_group(group: PublishingGroup, *, by: Actor) -> None:
    """Its sources stay. Those that are in no other group return to Default."""
    enter(by, Role.EDITOR, group.solution_id, group)
    if reason := why_not_delete(group):
        raise Refused(reason)
    before = {"name": group.name, "sources": sorted(group.sources.values_list("name", flat=True))}
    by.record("deleted", group, group.solution_id, before=before)
    group.delete()
    homeless = Source.objects.filter(solution=group.solution_id, groups=None).exclude(kind=Source.Kind.NETWORKED)
    default_group(group.solution_id).sources.add(*homeless)
    refuse_disorder(group.solution_id)


@transaction.atomic
def tick(group: PublishingGroup, source: Source, ticked: bool, *, by: Actor) -> str:
    """Put a source into a group or take it out, and say what came of it."""
    enter(by, Role.EDITOR, group.solution_id, group, source)
    if source.solution_id != group.solution_id:
        raise Refused(f'"{group}" can hold only sources of its own solution.')
    if source.why_not_tick:
        raise Refused(source.why_not_tick)
    default, before = default_group(group.solution_id), group_names(source)
    groups = set(source.groups.all())
    if ticked and groups == {default} and group != default:
        groups, outcome = {group}, f'"{source}" is now in "{group}", and has left "{default}".'
    elif ticked:
        groups, outcome = groups | {group}, f'"{source}" is now in "{group}".'
    elif groups != {group}:
        groups, outcome = groups - {group}, f'"{source}" is no longer in "{group}".'
    elif group == default:
        outcome = f'"{source}" stays in "{default}", as it is in no other group.'
    else:
        groups, outcome = {default}, f'"{source}" is no longer in "{group}", and has returned to "{default}".'
    source.groups.set(groups)
    if (after := group_names(source)) != before:
        refuse_disorder(group.solution_id)
        by.record("changed", source, group.solution_id, {"groups": before}, {"groups": after})
    return outcome


@transaction.atomic
def set_sources(group: PublishingGroup, sources: list[Source], *, by: Actor) -> None:
    """Tick exactly these sources, all or none."""
    enter(by, Role.EDITOR, group.solution_id, group)
    held = set(group.sources.all())
    with unsettled():
        for source in sorted(held ^ set(sources), key=lambda source: source.pk):
            tick(group, source, source not in held, by=by)
    refuse_disorder(group.solution_id)


def _free_name(name: object, solution_id: int, renamed: PublishingGroup | None = None) -> str:
    name = clean_name(name)
    for group in groups_of(solution_id):
        if group != renamed and group.name.casefold() == name.casefold():
            raise Refused(f'The solution already has a publishing group named "{group}". Choose another name.')
    return name
