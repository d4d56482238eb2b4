"""Runs a pipeline stream."""

from streams.definitions.models import Stream
from streams.definitions.stream_types import PIPELINE
from streams.runs.kinds import StepKind, step_kinds
from streams.runs.staging import resume, staging
from streams.runs.turn import Turn

STEPS = "streams.engine.execution.steps"


def perform(turn: Turn) -> None:
    if resume(turn):
        return
    stream = turn.stream
    stored = Stream.objects.filter(pk=stream.pk).values_list("definition", flat=True)
    with staging(turn, stream.definition) as stage:
        outcome = stage.load(f"{STEPS}.stage", stream.owner, stream.definition, latest=stored.get)
        stage.commit({target: staged.plan for target, staged in outcome.staged.items()})


step_kinds[PIPELINE] = StepKind(perform, commit=f"{STEPS}.commit", discard=f"{STEPS}.discard")
