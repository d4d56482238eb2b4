"""The part that corrections play in every load of a pipeline."""

from streams.corrections import merges
from streams.corrections.amendments import amendments, standing
from streams.corrections.bulk import many_objects
from streams.corrections.models import Correction
from streams.corrections.reprocessing import due_in, refuse_repeats, restores
from streams.corrections.settling import Settlement
from streams.definitions.errors import Refused
from streams.definitions.streams import renamed_elements
from streams.engine.contract import StepFailure
from streams.runs.staging import Load, intending, preparing
from streams.runs.turn import Turn


@preparing.add
def _hand_over_corrections(turn: Turn, load: Load) -> None:
    work, due = load.work, due_in(turn.step, load.owner, turn.business_date)
    if due is None and not Correction.objects.filter(owner=load.owner).whole().exists():
        merges.prepare(turn, load, {})
        return
    # Under the lock, so that no element is renamed between reading the definition and reading the entries.
    with turn.ownership.locked(), many_objects():
        renames = renamed_elements(work.definition, load.latest(), {})
        back = {new: old for old, new in renames.items()}
        work.amendments = standing(load.owner, back)
        if due is not None:
            if not due.exists() and not restores(turn.step):
                # Going on would put this date's whole records over those of the later run.
                raise StepFailure("Another run has dealt with these records meanwhile. Look at them again.")
            work.amendments += amendments(due.incremental(), back)
            work.reprocess, work.rerun_whole = True, restores(turn.step) or due.whole().exists()
        merges.prepare(turn, load, renames)
    if work.reprocess:
        try:
            refuse_repeats(work.definition)
        except Refused as refusal:
            raise StepFailure(str(refusal)) from None


@intending.add
def _store_rejects(turn: Turn, load: Load) -> None:
    with many_objects():
        Settlement(turn, load).store()
    merges.keep(turn, load)
