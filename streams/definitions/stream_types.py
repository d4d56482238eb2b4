"""The types of stream, and how each one's definition is checked.

The checks import pydantic and the elements when they are called: a run needs neither.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from streams.definitions.errors import Invalid
from streams.definitions.limits import check_size
from streams.definitions.models import Solution
from streams.engine.contract import Json
from streams.engine.faults import Fault, validated

PIPELINE = "pipeline"
COMMAND = "command"


@dataclass
class Checked:
    type: str
    definition: Json  # As it is stored: without defaults.
    gaps: list[str] = field(default_factory=list)


def check_pipeline(definition: Json) -> Checked:
    from streams.definitions.stream_options import RecordOptions
    from streams.engine.pipeline import KEYS, check

    faults: list[Fault] = []
    options = validated(RecordOptions, {key: value for key, value in definition.items() if key not in KEYS}, "", faults)
    pipeline = check(definition)
    if options is None or pipeline.faults:
        raise Invalid([*faults, *pipeline.faults])
    return Checked(PIPELINE, {**pipeline.as_json(), **options.model_dump(exclude_defaults=True)}, pipeline.gaps)


def check_command(definition: Json, solution: Solution) -> Checked:
    from streams.definitions.stream_options import CommandOptions

    faults: list[Fault] = []
    options = validated(CommandOptions, definition, "", faults)
    if options is None:
        raise Invalid(faults)
    return Checked(COMMAND, options.model_dump(exclude_defaults=True))


# A definition with one of these keys is of that type. Any other is a pipeline.
checks_by_key: dict[str, Callable[[Json, Solution], Checked]] = {COMMAND: check_command}


def check_definition(definition: Json, solution: Solution) -> Checked:
    check_size(definition)
    check = next((check for key, check in checks_by_key.items() if key in definition), None)
    return check(definition, solution) if check else check_pipeline(definition)
