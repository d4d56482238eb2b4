"""What runs mean for changes to definitions."""

from collections.abc import Iterator, Mapping

from django.db.models import Q

from streams.definitions import connections, solutions, streams
from streams.definitions.models import DEFAULT_POOL, Connection, Solution, Stream
from streams.engine.contract import Json
from streams.runs import memory, queue
from streams.runs.models import Run, Stage, Status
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


@streams.changing.add
def _waiting_runs_follow_to_another_pool(stream: Stream, definition: Json, renames: Mapping[str, str]) -> None:
    pool = definition.get("pool", DEFAULT_POOL)
    if pool == stream.pool:
        return
    for run in Run.objects.live().filter(token="", pool=stream.pool, solution=stream.solution_id):
        if run.steps.filter(status=Status.PENDING).values_list("stream", flat=True).first() == stream.pk:
            queue.send(run, pool, run.not_before)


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
