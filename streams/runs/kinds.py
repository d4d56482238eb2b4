"""How each type of stream is run, and which streams each kind of job has. Higher packages add their own."""

from collections.abc import Callable
from dataclasses import dataclass

from streams.definitions.models import Job, Stream
from streams.runs.turn import Turn


@dataclass(frozen=True)
class Part:
    """One of the steps that a stream is run as."""

    name: str
    key: str = ""  # Becomes `Step.part`.


@dataclass(frozen=True)
class StepKind:
    perform: Callable[[Turn], None]  # Raises StepFailure.
    parts: Callable[[Stream], list[Part]] = lambda stream: [Part(stream.name)]  # May raise Refused.
    in_parts: bool = False  # Whether those have keys.
    exclusive: Callable[[Stream], str] = lambda stream: ""  # Steps with the same text run one at a time.
    # For a kind that stages its output: the dotted names of functions that the engine process calls.
    commit: str = ""  # (definition, context, plans)
    discard: str = ""  # (definition, context)


step_kinds: dict[str, StepKind] = {}
streams_by_job_kind: dict[str, Callable[[Job], list[Stream]]] = {
    Job.Kind.STREAM: lambda job: [Stream.objects.get(pk=job.pk)]
}


def streams_of(job: Job) -> list[Stream]:
    return streams_by_job_kind[job.kind](job)
