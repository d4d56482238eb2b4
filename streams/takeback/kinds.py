"""How higher packages take part in taking back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from streams.definitions.hooks import Effects
from streams.definitions.models import Stream
from streams.runs.models import Step
from streams.runs.staging import Staging
from streams.takeback.footprints import Input, Output
from streams.takeback.models import Trace


@dataclass(frozen=True)
class OwnOutputs:
    """For a type of stream whose output is not that of its pipelines' targets."""

    footprint: Callable[[Staging], tuple[list[Input], list[Output]]]  # The inputs are those besides its sources'.
    why_not_remove: Callable[[Output], str]
    # Gets the step's name, and each added output with the id of the step that added it. None if nothing goes.
    removal: Callable[[Stream, str, Sequence[tuple[int, Output]]], Step | None]


@dataclass
class Findings:
    """What taking back one step would do, in sentences."""

    goes: list[str] = field(default_factory=list)
    stays: list[str] = field(default_factory=list)  # What cannot be undone.
    unavailable: list[str] = field(default_factory=list)  # Files that could not be read again.
    doubles: bool = False  # Loading it again would deliver records a second time.


own_outputs: dict[str, OwnOutputs] = {}  # By type of stream.
describing: Effects[[Trace, Findings]] = Effects()
undoing: Effects[[Trace, str]] = Effects()  # At the point of no return. Gets the sentence that says who and why.
