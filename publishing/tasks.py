"""The publish task: a type of stream that names publishing groups."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.db.models import QuerySet

from publishing.models import PublishingGroup
from publishing.outline import Outline
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Solution, Stream
from streams.definitions.stream_types import Checked, checks_by_key
from streams.engine.contract import Json
from streams.engine.faults import Fault, path

PUBLISH = "publish"
ALL = "all"

_unsettled: ContextVar[bool] = ContextVar("unsettled", default=False)


def tasks_of(solution_id: int) -> QuerySet[Stream]:
    return Stream.objects.filter(solution=solution_id, type=PUBLISH)


def groups_of(solution_id: int) -> list[PublishingGroup]:
    """In the order in which they run."""
    return sorted(PublishingGroup.objects.filter(solution=solution_id), key=lambda group: group.turn)


def chosen(definition: Json, groups: Iterable[PublishingGroup]) -> list[PublishingGroup]:
    return [group for group in groups if definition[PUBLISH] == ALL or group.name in definition[PUBLISH]]


def groups_in_order(task: Stream) -> list[PublishingGroup]:
    return chosen(task.definition, groups_of(task.solution_id))


def tasks_naming(group: PublishingGroup) -> list[Stream]:
    tasks = tasks_of(group.solution_id)
    return [task for task in tasks if task.definition[PUBLISH] != ALL and group.name in task.definition[PUBLISH]]


def check_publish(definition: Json, solution: Solution) -> Checked:
    from publishing.checking import options_from
    from publishing.options import PublishOptions

    options = options_from(PublishOptions, definition)
    groups = groups_of(solution.pk)
    known = [group.name for group in groups]
    if unknown := [
        Fault(path(PUBLISH, index), f'There is no publishing group named "{name}". There are: {", ".join(known)}.')
        for index, name in enumerate([] if options.publish == ALL else options.publish)
        if name not in known
    ]:
        raise Invalid(unknown)
    groups = chosen(definition, groups)
    if not _unsettled.get() and (stale := next(Outline(solution.pk).stale_reads(groups), "")):
        raise Refused(stale)
    named = ALL if options.publish == ALL else [group.name for group in groups]
    return Checked(PUBLISH, {PUBLISH: named, **options.model_dump(exclude_defaults=True, exclude={PUBLISH})})


def refuse_disorder(solution_id: int) -> None:
    """The last step of every operation that can change what is published when. Its transaction is then undone."""
    if _unsettled.get():
        return
    outline, groups = Outline(solution_id), groups_of(solution_id)
    if circle := outline.circle():
        raise Refused(circle)
    for task in tasks_of(solution_id):
        for stale in outline.stale_reads(chosen(task.definition, groups)):
            raise Refused(f'This would break the publish task "{task}". {stale}')


@contextmanager
def unsettled() -> Iterator[None]:
    """For several changes that are in order only together. Call `refuse_disorder` after the last."""
    token = _unsettled.set(True)
    try:
        yield
    finally:
        _unsettled.reset(token)


checks_by_key[PUBLISH] = check_publish
