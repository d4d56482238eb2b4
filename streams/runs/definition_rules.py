"""What runs mean for changes to definitions."""

from collections.abc import Iterator, Mapping

from django.db.models import Q

from streams.definitions import connections, solutions, streams
from streams.definitions.models import Connection, Solution, Stream
from streams.engine.contract import Json
from streams.runs import memory
from streams.runs.models import Run, Stage
from streams.runs.schedules.operations import remove_schedule


@streams.before_delete.add
def _not_while_it_is_in_use(stream: Stream) -> Iterator[str]:
    if run := Run.objects.live().filter(Q(job=stream.pk) | Q(steps__stream=stream)).first():
        yield f'"{stream}" is part of run {run.pk}, which is {run.status}. Wait for it, or cancel it.'
    if Stage.objects.filter(step__stream=stream, state=Stage.State.INTENDED).exists():
        yield f'"{stream}" has a commit that is not complete yet.'


@streams.deleting.add
def _forget(stream: Stream) -> None:
    memory.forget(stream.owner)
    remove_schedule(stream)


@streams.changing.add
def _memory_follows_renames(stream: Stream, definition: Json, renames: Mapping[str, str]) -> None:
    memory.rename_elements(stream.owner, renames)


@solutions.before_delete.add
def _not_before_stages_are_cleared(solution: Solution) -> Iterator[str]:
    if Stage.objects.filter(step__run__solution=solution).exists():
        yield f'Headrace is still clearing up after a run of "{solution}". Try again in a few minutes.'


@connections.uses.add
def _commits_that_use(connection: Connection) -> Iterator[str]:
    intended = Stage.objects.filter(step__run__solution=connection.solution_id, state=Stage.State.INTENDED)
    for stage in intended.select_related("step"):
        if connection.name in connections.names_in(stage.definition):
            yield f"the unfinished commit of run {stage.step.run_id}"
