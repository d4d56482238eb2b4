"""What the service asks of the engine."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress

from streams.engine import reporting
from streams.engine.contract import Context, Json, Outcome, Preview, Record, StepFailure, Work
from streams.engine.element import Target
from streams.engine.execution.blame import blaming
from streams.engine.execution.evaluating import evaluated
from streams.engine.execution.executor import Executor
from streams.engine.execution.previewing import previewed
from streams.engine.pipeline import Pipeline, check, runnable


def stage(work: Work) -> Outcome:
    """Run the pipeline and leave each target's output staged. After a failure nothing is left of it."""
    return execute(runnable(work.definition), work)


def execute(pipeline: Pipeline, work: Work) -> Outcome:
    try:
        with ExitStack() as resources:
            executor = Executor(pipeline, work, resources)
            executor.run()
            return executor.outcome()
    except Exception:
        # The first failure is the one to report. The service discards again.
        with suppress(Exception):
            _discard(pipeline.targets, work.context)
        raise


def commit(definition: Json, context: Context, plans: Mapping[str, Json]) -> None:
    """Make staged output visible. Safe to repeat."""
    targets = {target.id: target for target in _targets(definition)}
    for name, plan in plans.items():
        reporting.progress(f'"{name}": committing')
        with blaming(name):
            if name not in targets:
                raise StepFailure("The definition that this output was staged under no longer has such a target.")
            try:
                targets[name].commit(context, plan)
            except OSError as error:
                raise StepFailure(f"The output could not be put in place: {error}.") from error


def discard(definition: Json, context: Context) -> None:
    """Remove what a stage left behind, after its commit or in place of it. Safe to repeat."""
    with _scratch_removed(context):
        _discard(_targets(definition), context)


def preview(work: Work, element: str, limit: int = 20) -> Preview:
    """The first records that leave an element, or reach a target, and the first rejects on their way there."""
    with _scratch_removed(work.context):
        return previewed(work, element, limit)


def evaluate(
    expression: str, records: Sequence[Record], context: Context, layouts: Sequence[Json | None] | None = None
) -> list[str | None]:
    """An expression's value for each rejected record. Fields are text, or have the types in the record's layout."""
    with _scratch_removed(context):
        return evaluated(expression, records, context, layouts or [None] * len(records))


def _targets(definition: Json) -> list[Target]:
    return check({"targets": definition.get("targets", [])}).targets


def _discard(targets: Iterable[Target], context: Context) -> None:
    """Try every target, even if one fails."""

    def discard_one(target: Target) -> None:
        with blaming(target.id):
            target.discard(context)

    with ExitStack() as each:
        for target in targets:
            each.callback(discard_one, target)


@contextmanager
def _scratch_removed(context: Context) -> Iterator[None]:
    try:
        yield
    finally:
        shutil.rmtree(context.scratch, ignore_errors=True)
