"""Faults in a definition, each with its place, gathered so that they can all be shown at once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic_core import ErrorDetails

Model = TypeVar("Model", bound="BaseModel")

PLAIN_WORDS = {
    "extra_forbidden": "Unknown key.",
    "missing": "This key is required.",
    "model_type": "This must be an object.",
}


@dataclass(frozen=True)
class Fault:
    place: str  # A path into the document, such as `streams[0].links[2].to`.
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


def path(*parts: str | int) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts if part != "").lstrip(".")


def within(place: str, faults: Iterable[Fault]) -> list[Fault]:
    return [Fault(path(place, fault.place), fault.message) for fault in faults]


def validated(model: type[Model], data: Any, place: str, faults: list[Fault]) -> Model | None:
    """Build the model, or add to `faults` all that is wrong with the data."""
    from pydantic import ValidationError

    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults.extend(Fault(path(place, *detail["loc"]), _wording(detail)) for detail in error.errors())
        return None


def _wording(detail: ErrorDetails) -> str:
    message = PLAIN_WORDS.get(detail["type"], detail["msg"]).removeprefix("Value error, ")
    return message if message.endswith(".") else f"{message}."
