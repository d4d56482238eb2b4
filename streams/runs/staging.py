"""A step's side of "stage, then commit"."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field

from django.db.models import Q

from streams.definitions.connections import secrets_in
from streams.definitions.hooks import Effects
from streams.definitions.streams import renamed_elements
from streams.engine.contract import ChangedFiles, Context, Json, Outcome, StaleCursor, Work
from streams.runs import disks, memory, stages
from streams.runs.models import Audit, Event, Stage, Status
from streams.runs.transitions import note
from streams.runs.turn import OwnershipLost, ShuttingDown, StopRequested, Turn

# After a stop, the worker gives a commit or a clean-up this long, and then leaves it to the clock.
PATIENCE_SECONDS = 3


@dataclass
class Load:
    """One pipeline's part in a step. A pipeline stream has one; a publishing group has one for each source."""

    owner: str  # Under which its ledgers, cursors, keys and corrections are kept.
    work: Work
    latest: Callable[[], Json]  # Reads its definition as it is now, which may have been edited while the step ran.
    label: str = ""  # Stands before its elements' names in the audit, where a step has several loads.
    outcome: Outcome = field(default_factory=Outcome)
    renames: Mapping[str, str] = field(default_factory=dict)  # Of elements, since the step started.


preparing: Effects[[Turn, Load]] = Effects()  # May add to `load.work`, or raise StepFailure.
intending: Effects[[Turn, Load]] = Effects()  # In the transaction that is the point of no return.
intended: Effects[["Staging"]] = Effects()  # Later in that transaction, once, when the stage has its plans and counts.


class Staging:
    def __init__(self, turn: Turn, stage: Stage, context: Context) -> None:
        self.turn, self.stage, self.context = turn, stage, context
        self.loads: list[Load] = []

    def load(
        self,
        function: str,
        owner: str,
        definition: Json,
        *arguments: object,
        latest: Callable[[], Json],
        label: str = "",
    ) -> Outcome:
        """Stage a pipeline by calling `function(work, *arguments)` in the engine process."""
        work = Work(definition, self.context, accept_rejects=self.turn.step.options.get("accept_rejects", False))
        # Memory is kept under the elements' latest names. It is read again if an edit came between, as holding the
        # lock over a long ledger would make every other run wait.
        recalled_under = None
        while (current := latest()) != recalled_under:
            recalled_under, renames = current, renamed_elements(definition, current, {})
            work.states = memory.source_states(owner, definition, renames)
            work.remembered_keys = memory.remembered_keys(owner, definition, self.context.business_date, renames)
        load = Load(owner, work, latest, label)
        preparing.apply(self.turn, load)
        try:
            load.outcome = self.turn.call(function, load.work, *arguments)
        except (ChangedFiles, StaleCursor) as failure:
            failure.owner = owner
            raise
        self.loads.append(load)
        return load.outcome

    def commit(self, plans: Json, further: Outcome | None = None) -> None:
        """`further` has the accounts of work that was done outside any load."""
        turn, stage = self.turn, self.stage
        outcomes = [(load.label, load.outcome) for load in self.loads] + ([("", further)] if further else [])
        with turn.ownership.locked() as run:
            if run.status == Status.STOPPING:
                raise StopRequested
            turn.write_log()
            for load in self.loads:
                load.renames = renamed_elements(load.work.definition, load.latest(), {})
                memory.keep(load.owner, turn.step, load.work.definition, load.outcome, load.renames)
                intending.apply(turn, load)
                _announce_missing_files(turn, load)
            _audit(turn, outcomes)
            stage.state, stage.plans, stage.counts = Stage.State.INTENDED, plans, _counts(outcomes)
            intended.apply(self)
            stage.save(update_fields=["state", "plans", "counts"])
        stages.commit(stage, turn.ownership.engine, self.context, tick=_patiently(turn), hear=turn.hear)


def resume(turn: Turn) -> bool:
    """Complete the commits that block this step. Says whether its own was one, so that it has nothing more to do."""
    step = turn.step
    blocking = Q(step__stream=step.stream_id) | Q(step__exclusive=step.exclusive or None)
    for stage in Stage.objects.filter(blocking, state=Stage.State.INTENDED).select_related("step__run__solution"):
        stages.commit(stage, turn.ownership.engine, tick=_patiently(turn))
        stages.discard(stage, turn.ownership.engine, tick=_patiently(turn))
    return Audit.objects.filter(step=step).exists()


@contextmanager
def staging(turn: Turn, definition: Json, *, in_folder: bool = False) -> Iterator[Staging]:
    """`definition` is stored, and given to the step kind's `commit` and `discard`.

    `in_folder` says that the step uses the solution's folder, even if none of its elements does.
    """
    stage = Stage(step=turn.step, type=turn.kind, definition=definition)
    context = stages.context_of(stage)
    if in_folder := in_folder or disks.uses_folder(definition, context.connections):
        disks.require_folder(turn.run.solution, turn.stream.pool)
    if in_folder or disks.stages_on_disk(context.connections):
        stage.disk = disks.this_disk()
    with turn.ownership.locked():
        stage.save(force_insert=True)
    turn.secrets += secrets_in(context.connections)
    try:
        context.scratch.mkdir(parents=True)
        yield Staging(turn, stage, context)
    except (StopRequested, ShuttingDown):
        # Starting another engine would hold up the stop. The clock removes the leftovers, which nobody can see.
        raise
    except BaseException:
        _clear_up(turn, stage, context)
        raise
    _clear_up(turn, stage, context)


def _clear_up(turn: Turn, stage: Stage, context: Context) -> None:
    with suppress(StopRequested):
        stages.discard(stage, turn.ownership.engine, context, tick=_patiently(turn))


def _patiently(turn: Turn) -> Callable[[], None]:
    """A tick for work that should finish if it can: no time limit, and a little while longer after a stop."""
    deadline = None

    def tick() -> None:
        nonlocal deadline
        try:
            stopping = turn.stop_requested()
        except OwnershipLost:
            stopping = True
        if stopping and deadline is None:
            deadline = time.monotonic() + PATIENCE_SECONDS
        if deadline and time.monotonic() > deadline:
            raise StopRequested

    return tick


def _announce_missing_files(turn: Turn, load: Load) -> None:
    for source, receipt in load.outcome.receipts.items():
        if receipt.found_nothing:
            about = f'The source "{load.label or source}": no file found.'
            note(turn.run, about, kind=Event.NO_FILE, level="warning", step=turn.step, element=source, announce=True)


def _audit(turn: Turn, outcomes: Sequence[tuple[str, Outcome]]) -> None:
    audit = Audit(step=turn.step, stream=turn.stream, business_date=turn.business_date, tallies=[], read={}, written={})
    for label, outcome in outcomes:
        prefix = f"{label}: " if label else ""
        audit.tallies += [{"element": prefix + name, **asdict(tally)} for name, tally in outcome.tallies.items()]
        audit.read |= {prefix + name: receipt.files for name, receipt in outcome.receipts.items()}
        audit.written |= {prefix + name: staged.outputs for name, staged in outcome.staged.items()}
    audit.save(force_insert=True)


def _counts(outcomes: Sequence[tuple[str, Outcome]]) -> dict[str, int]:
    return {name: sum(each.counts.get(name, 0) for _, each in outcomes) for name in ("read", "rejected", "written")}
