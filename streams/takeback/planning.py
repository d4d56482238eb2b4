"""Works out which later steps a take-back reaches, and what becomes of each one's input."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from streams.engine.contract import Json
from streams.takeback import entries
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
            if not (readers := {touch.input.owner for touch in taint.touching(self.trace)} & self.sound):
                break
            self.sound -= readers


class Plan:
    """`chosen` has the ids of the later steps to take back as well. None means all that can be.

    Without `at_once`, what is to be loaded again waits for its stream's next run.
    """

    def __init__(
        self, trace: Trace, wrong: Collection[str], chosen: Collection[int] | None, at_once: bool = True
    ) -> None:
        self.at_once = at_once
        self.root = Affected(trace, wrong=set(wrong), reloads=bool(set(trace.deliveries) - set(wrong)))
        self.later: list[Affected] = []
        self._chosen = chosen
        self._taint: Taint[Affected] = Taint()
        self._taken: dict[int, Affected] = {}
        self._reprocessors: dict[int, Affected] = {}  # By the id of a step that reprocessed its corrections.
        self._rewound: dict[str, Affected] = {}  # By owner.
        self._rewritten: dict[str, Affected] = {}  # By spot.
        self._last_writers: dict[str, int] = {}
        self._last_changes: dict[tuple[str, ...], int] = {}  # By table: the last trace that is not taken back.
        self._remade: set[tuple[str, ...]] = set()
        self._walk()

    @property
    def taken(self) -> list[Affected]:
        return list(self._taken.values())

    @property
    def left(self) -> list[Affected]:
        return [each for each in self.later if not each.taken]

    def told(self, affected: Affected) -> str:
        return str(affected.trace) if self._is_here(affected) else "A step of another solution"

    def _is_here(self, affected: Affected) -> bool:
        return affected.trace.step.run.solution_id == self.root.trace.step.run.solution_id

    def stays(self, affected: Affected, output: Output) -> bool:
        """Whether it is neither removed, nor overwritten by a reload or a later step."""
        if output.owner in affected.sound:
            return False
        if output.effect != Effect.OVERWRITTEN:
            return output.effect != Effect.ADDED
        own = affected.step_id
        is_current = any(self._last_writers.get(spot, own) == own for spot in output.spots)
        return is_current and not (affected.reloads and self.at_once) and output.owner not in affected.remade

    def outrun_by(self, affected: Affected, output: Output) -> str:
        """What has been loaded since, so that repeating the step cannot give this output as it would have been."""
        if not (affected.reloads and self.at_once and output.keeps_history):
            return ""
        touches = [each for each in affected.touches if each.input.owner == output.owner]
        read = {f'"{each.name}"': each.output for each in touches if each.input.tables and not each.input.cursor}
        if output.momentary and not touches:
            read["its source"] = output
        changes = {name: self._last_changes.get(tuple(each.tables[0]), 0) for name, each in read.items()}
        return next((name for name, last in changes.items() if last > affected.trace.pk), "")

    def _walk(self) -> None:
        if self.root.reloads and self.root.wrong:
            self.root.find_sound()
        self._add(self.root)
        self._note_writer(self.root.trace)
        standing = Trace.objects.filter(pk__gt=self.root.trace.pk, seen_until=None)
        for trace in standing.select_related("step__run").order_by("pk").iterator(500):
            affected = self._affected(trace)
            self._taint.overwrite(trace.outputs)
            if affected:
                self._decide(affected)
                self.later.append(affected)
                self._add(affected)
            self._note_writer(trace)
        self._spare_the_overwritten()

    def _note_writer(self, trace: Trace) -> None:
        for output in (each for each in trace.outputs if not each.made_by):
            if output.effect == Effect.OVERWRITTEN:
                self._last_writers.update(dict.fromkeys(output.spots, trace.step_id))
            if output.tables and trace.step_id not in self._taken:
                self._last_changes[tuple(output.tables[0])] = trace.pk

    def _affected(self, trace: Trace) -> Affected | None:
        touches = [each for each in self._taint.touching(trace) if _came_before(each)]
        affected = Affected(trace, touches=touches, reloads=True)
        if origin := self._reprocessors.get(trace.step_id):
            affected.why, affected.follows = f"It reprocessed corrections of {_run(origin)}.", True
            affected.reloads = origin.reloads or entries.fed_by(trace).exists()
        elif origin := next(
            filter(None, (self._rewound.get(each.owner) for each in trace.inputs if each.cursor)), None
        ):
            affected.why, affected.required = f"It moved the cursor on, which goes back to before {_run(origin)}.", True
        elif affected.touches:
            touch = affected.touches[0]
            affected.why = f'It read "{touch.name}", which {_run(touch.writer)} wrote.'
            affected.why += f" {READS_TWICE}" * affected.would_read_twice()
        elif origin := next(filter(None, map(self._taken.get, trace.met_steps)), None):
            affected.why = f"It dropped records as duplicates of those of {_run(origin)}."
        elif origin := self._would_be_written_over(trace):
            affected.why = f"Loading {_run(origin)} again would put older values over this one's."
        return affected if affected.why else None

    def _would_be_written_over(self, trace: Trace) -> Affected | None:
        spots = (spot for output in trace.outputs for spot in output.spots) if self._rewritten else ()
        return next(filter(None, map(self._rewritten.get, spots)), None)

    def _decide(self, affected: Affected) -> None:
        step = affected.trace.step
        if not self._is_here(affected):
            affected.obstacle = "It belongs to another solution, whose operators are told."
        elif step.stream_id is None:
            affected.obstacle = "Its stream has been deleted."
        wanted = affected.follows or self._chosen is None or step.pk in self._chosen
        affected.taken = wanted and not affected.obstacle
        affected.waits_for = next((each.name for each in affected.touches if not each.writer.mends(each.output)), "")
        affected.reloads = affected.reloads and affected.taken and not affected.waits_for
        if affected.reloads and affected.loses_a_whole_source():
            affected.reloads = False
        affected.find_sound()

    def _add(self, affected: Affected) -> None:
        trace = affected.trace
        self._taint.add(affected, affected.unsound)
        if not affected.taken:
            return
        self._taken[trace.step_id] = affected
        for step_id in entries.reprocessors(trace):
            self._reprocessors.setdefault(step_id, affected)
        for read in affected.rewound():
            self._rewound.setdefault(read.owner, affected)
        for output in affected.outputs:
            if output.effect == Effect.ADDED:
                self._remade.update(map(tuple, output.tables[1:]))
            if output.regresses and (affected.reloads or affected.waits_for):
                self._rewritten.update(dict.fromkeys(output.spots, affected))
        affected.remade = {
            each.owner for each in affected.outputs if each.tables and tuple(each.tables[0]) in self._remade
        }

    def _spare_the_overwritten(self) -> None:
        """Of thirty nights that each wrote the same report, only the last needs running again."""
        needed = {touch.writer for each in self.later for touch in each.touches}
        for each in self.later:
            outputs = each.outputs
            if outputs and each not in needed and not each.trace.deliveries:
                later = (self._last_writers.get(spot) != each.step_id for output in outputs for spot in output.spots)
                if all(output.effect == Effect.OVERWRITTEN for output in outputs) and all(later):
                    each.reloads = False


def _came_before(touch: Touch[Affected]) -> bool:
    """An input that a reload has taken over was read earlier than its place in the history says."""
    return touch.input.made_by is None or touch.writer.step_id < touch.input.made_by


def _run(affected: Affected) -> str:
    return f"run {affected.trace.step.run_id}"
