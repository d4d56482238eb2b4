"""Follows wrong output through the commits that came after it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

from streams.takeback.footprints import Effect, Input, Output

Writer = TypeVar("Writer")


@dataclass
class Touch(Generic[Writer]):
    """A load has read a file or a table that is wrong."""

    writer: Writer
    output: Output
    input: Input
    name: str


class Taint(Generic[Writer]):
    """The files and tables that are wrong at one point of the history."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[Writer, Output]] = {}
        self._tables: dict[tuple[str, str], list[tuple[Writer, Output]]] = {}

    def add(self, writer: Writer, outputs: Iterable[Output]) -> None:
        for output in outputs:
            self._files.update(dict.fromkeys(output.addresses, (writer, output)))
            for place, name in output.tables:
                self._tables.setdefault((place, name), []).append((writer, output))

    def overwrite(self, outputs: Iterable[Output]) -> None:
        for output in outputs:
            if output.effect != Effect.OVERWRITTEN or output.made_by:
                continue
            for address in output.addresses:
                self._files.pop(address, None)
            for place, name in output.tables:
                if held := self._tables.get((place, name)):
                    held[:] = [each for each in held if each[1].spots != output.spots]

    def touching(self, inputs: Iterable[Input]) -> Iterator[Touch[Writer]]:
        for read in inputs:
            for name in read.files if self._files else ():
                if found := self._files.get(read.address(name)):
                    yield Touch(*found, read, name)
            for table, held in self._tables.items() if read.tables else ():
                if read.names_table(*table):
                    yield from (Touch(writer, output, read, output.target) for writer, output in held)
