"""A step that a take-back reaches, and what becomes of its input and output."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from streams.engine.contract import Json
from streams.takeback.footprints import Effect, Input, Output
from streams.takeback.models import Trace
from streams.takeback.spreading import Taint, Touch

READS_TWICE = "Unless it is taken back, its stream can load the good records of that run twice."


@dataclass(eq=False)
class Affected:
    trace: Trace
    why: str = ""
    taken: bool = True
    follows: bool = False  # It reprocessed corrections that go, and goes with them.
    required: bool = False  # The take-back cannot leave it.
    obstacle: str = ""  # Why it cannot be taken back from here.
    wrong: Collection[str] = ()  # Those of its deliveries that stay skipped.
    touches: "list[Touch[Affected]]" = field(default_factory=list)
    reloads: bool = False
    waits_for: str = ""  # What it read that is still wrong afterwards, so that it is not loaded again at once.
    sound: set[str] = field(default_factory=set)  # The owners whose output does not depend on what is wrong.
    remade: set[str] = field(default_factory=set)  # The owners whose table is made anew when added rows go.

    @property
    def step_id(self) -> int:
        return self.trace.step_id

    @property
    def spared(self) -> set[str]:
        """The owners whose output stays as it is, as it could not be loaded again as it was."""
        return {each.owner for each in self.trace.outputs if each.momentary} & self.sound

    @property
    def outputs(self) -> list[Output]:
        spared = self.spared
        return [each for each in self.trace.outputs if each.owner not in spared]

    @property
    def unsound(self) -> list[Output]:
        """What is wrong, or goes with the rest of the step."""
        added = Effect.ADDED if self.taken else None
        return [each for each in self.outputs if each.owner not in self.sound or each.effect == added]

    @property
    def as_then(self) -> set[tuple[str, str]]:
        """Its whole sources, by owner, that must not take in the files of later loads when it is repeated."""
        if self.trace.doubt:
            return set()  # Some of the files that it read have been written again under other names.
        history = {each.owner for each in self.outputs if each.keeps_history}
        reads = (touch.input for touch in self.touches if touch.input.files and not touch.input.ledger)
        return {(read.owner, read.source) for read in reads if read.owner in history}

    @property
    def lost(self) -> set[tuple[str, str]]:
        """Its files, by owner, that are removed or written anew."""
        return {(touch.input.owner, touch.name) for touch in self.touches if touch.writer.taken and touch.output.files}

    def good_files(self) -> Iterator[tuple[Input, list[Json]]]:
        """The ledger lines of the files that are to be read again."""
        lost = self.lost
        for read in self.trace.inputs:
            lines = [each for each in read.ledger if each["name"] not in self.wrong]
            if lines := [each for each in lines if (read.owner, each["name"]) not in lost]:
                yield read, lines

    def rewound(self) -> list[Input]:
        return [read for read in self.trace.inputs if read.cursor and read.source not in self.wrong]

    def mends(self, output: Output) -> bool:
        rewritten = self.reloads and output.effect == Effect.OVERWRITTEN
        return self.taken and (output.effect == Effect.ADDED or rewritten or output.owner in self.remade)

    def would_read_twice(self) -> bool:
        """If it is left: its stream has kept the good records, and will take them for new when they come again."""
        again = (each for each in self.touches if each.writer.reloads and each.output.effect == Effect.ADDED)
        owners = {each.input.owner for each in again if each.input.ledger or each.input.cursor}
        return any(output.keeps_history for output in self.trace.outputs if output.owner in owners)

    def loses_a_whole_source(self) -> bool:
        """Such a source would fail for want of a file."""
        removed = (each for each in self.touches if each.output.effect == Effect.ADDED and each.writer.taken)
        gone = {each.input.address(each.name) for each in removed if not each.writer.reloads}
        whole = (read for read in self.trace.inputs if read.files and not read.ledger)
        return any(gone.issuperset(map(read.address, read.files)) for read in whole)

    def find_sound(self) -> None:
        """Sources that share a step need not share its fault."""
        outputs = self.trace.outputs
        wrong = {touch.input.owner for touch in self.touches}
        if not wrong or self.trace.met_steps:
            wrong |= {each.owner for each in outputs if not each.momentary}
        self.sound = {each.owner for each in outputs} - wrong
        while self.sound:
            taint: Taint[Affected] = Taint()
            taint.add(self, [each for each in outputs if each.owner not in self.sound])
            if not (readers := {touch.input.owner for touch in taint.touching(self.trace.inputs)} & self.sound):
                break
            self.sound -= readers
