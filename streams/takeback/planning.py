"""Works out which later steps a take-back reaches."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from streams.takeback import entries
from streams.takeback.affected import READS_TWICE, Affected
from streams.takeback.footprints import Effect, Output
from streams.takeback.models import RELOAD, Trace
from streams.takeback.spreading import Taint, Touch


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
        for trace, touches in self._later_traces():
            affected = self._affected(trace, touches)
            self._taint.overwrite(trace.outputs)
            if affected:
                self._decide(affected)
                self.later.append(affected)
                self._add(affected)
            self._note_writer(trace)
        self._spare_the_overwritten()

    def _later_traces(self) -> Iterator[tuple[Trace, list[Touch[Affected]]]]:
        """Each with what it read that is wrong. An input that a reload took over counts as of when it was read."""
        first = self.root.trace.pk
        standing = Trace.objects.filter(pk__gt=first, seen_until=None)
        reloads = standing.filter(step__run__purpose=RELOAD)
        taken_over = [(each.pk, read) for each in reloads for read in each.inputs if (read.read_in or 0) > first]
        touches: dict[int, list[Touch[Affected]]] = defaultdict(list)
        for trace in standing.select_related("step__run").order_by("pk").iterator(500):
            for pk, read in [each for each in taken_over if (each[1].read_in or 0) < trace.pk]:
                taken_over.remove((pk, read))
                touches[pk] += self._taint.touching([read])
            own = self._taint.touching(read for read in trace.inputs if not read.read_in)
            yield trace, [*touches.pop(trace.pk, ()), *own]

    def _note_writer(self, trace: Trace) -> None:
        for output in (each for each in trace.outputs if not each.made_by):
            if output.effect == Effect.OVERWRITTEN:
                self._last_writers.update(dict.fromkeys(output.spots, trace.step_id))
            if output.tables and trace.step_id not in self._taken:
                self._last_changes[tuple(output.tables[0])] = trace.pk

    def _affected(self, trace: Trace, touches: list[Touch[Affected]]) -> Affected | None:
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


def _run(affected: Affected) -> str:
    return f"run {affected.trace.step.run_id}"
