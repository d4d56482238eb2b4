"""How work in the engine process speaks to the run's log while it goes on."""

from collections.abc import Callable
from dataclasses import dataclass

from streams.engine.contract import Level


@dataclass
class LogLine:
    message: str
    level: Level
    element: str


@dataclass
class Progress:
    message: str


Note = LogLine | Progress
listeners: list[Callable[[Note], None]] = []


def log(message: str, *, level: Level = "info", element: str = "") -> None:
    _tell(LogLine(message, level, element))


def progress(message: str) -> None:
    """Replace the step's progress line. Cheap enough to call for every batch."""
    _tell(Progress(message))


def _tell(note: Note) -> None:
    for listener in listeners:
        listener(note)
