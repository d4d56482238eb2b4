"""Takes a stage to its end: a commit once that is intended, and then the removal of what is left.

The step's own worker normally does this. Any process may do it again, later or meanwhile.
"""

import logging
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from streams.definitions.access import SERVICE, enter
from streams.definitions.connections import connections_for, secrets_in
from streams.definitions.hooks import Effects
from streams.definitions.models import Role
from streams.engine.contract import Context, StepFailure
from streams.engine.redaction import redact
from streams.engine.reporting import Note
from streams.runs.disks import this_disk
from streams.runs.kinds import step_kinds
from streams.runs.models import Run, Stage, Status, Step
from streams.runs.processes.children import ChildDied, Engine
from streams.runs.transitions import move_step
from streams.runs.turn import storable

logger = logging.getLogger(__name__)

LONGEST_WAIT_SECONDS = 300
MOST_CLEAN_UP_TRIES = 2000  # About a week.

# Gets each stage whose output has just become visible, in the transaction that marks its step as succeeded.
committed: Effects[[Stage]] = Effects()


def context_of(stage: Stage) -> Context:
    run = stage.step.run
    run.solution.folder.mkdir(parents=True, exist_ok=True)
    return Context(
        folder=run.solution.folder,
        scratch=Path(settings.HOME) / "staging" / stage.pk.hex,
        stage_id=stage.pk.hex,
        run_id=run.pk,
        business_date=run.business_date,
        time_zone=stage.definition.get("time_zone", "UTC"),
        memory_limit_mb=settings.MEMORY_LIMIT_MB,
        connections=connections_for(run.solution_id, stage.definition),
        stream_key=str(stage.step.stream_id),
    )


def commit(
    stage: Stage,
    engine: Engine,
    context: Context | None = None,
    *,
    tick: Callable[[], None] = lambda: None,
    hear: Callable[[Note], None] = lambda note: None,
) -> None:
    if stage.disk not in ("", this_disk()):
        raise StepFailure(
            f"The commit of run {stage.step.run_id} is unfinished, and its output waits on another machine's disk. "
            "Start a worker there to complete it."
        )
    try:
        context = context or context_of(stage)
        call = partial(engine.call, step_kinds[stage.type].commit, stage.definition, context, stage.plans)
        try:
            call(tick=tick, hear=hear)
        except ChildDied:
            call(tick=tick, hear=hear)
    except StepFailure as failure:
        # Another process may have completed it, and cleared away what this one was using.
        if _note_failure(stage, failure, context):
            raise StepFailure(
                f"The commit of run {stage.step.run_id} could not finish. {stage.error} "
                "Headrace keeps trying, and the stream is blocked until it has."
            ) from None
    else:
        _mark_committed(stage)


def discard(
    stage: Stage, engine: Engine, context: Context | None = None, *, tick: Callable[[], None] = lambda: None
) -> None:
    """Remove the leftovers of a stage that is committed or never will be. What fails is tried again later."""
    if Stage.objects.filter(pk=stage.pk, state=Stage.State.INTENDED).exists():
        return
    try:
        context = context or context_of(stage)
        engine.call(step_kinds[stage.type].discard, stage.definition, context, tick=tick)
    except StepFailure as failure:
        if stage.tries < MOST_CLEAN_UP_TRIES:
            _note_failure(stage, failure, context)
            return
        logger.warning("Leftovers of stage %s could not be removed, and are left: %s", stage.pk.hex, stage.error)
    Stage.objects.filter(pk=stage.pk).delete()


def orphans() -> QuerySet[Stage]:
    """The stages that no running step looks after."""
    return Stage.objects.exclude(step__status=Status.RUNNING).select_related("step__run__solution")


def settle(stages: QuerySet[Stage]) -> None:
    engine = Engine()
    try:
        for stage in stages:
            try:
                if stage.state == Stage.State.INTENDED:
                    commit(stage, engine)
                discard(stage, engine)
            except StepFailure as failure:
                logger.warning("%s", failure)
    finally:
        engine.release()


def remove_stray_scratch() -> None:
    """Of stages that another machine has settled, and of previews whose process was killed."""
    folders = list((Path(settings.HOME) / "staging").glob("*"))
    kept = {pk.hex for pk in Stage.objects.values_list("pk", flat=True)}
    for folder in folders:
        with suppress(FileNotFoundError):
            if folder.name not in kept and folder.stat().st_mtime < time.time() - 3600:
                shutil.rmtree(folder, ignore_errors=True)


def settle_due() -> None:
    if not Stage.objects.exists():
        return
    now = timezone.now()
    # A step's own worker is about to clear up after a commit that it has just marked.
    just_committed = {"state": Stage.State.COMMITTED, "step__finished_at__gt": now - timedelta(seconds=10)}
    settle(orphans().filter(retry_at__lte=now, disk__in=("", this_disk())).exclude(**just_committed))


@transaction.atomic
def _mark_committed(stage: Stage) -> None:
    # No token is checked: from the intent on, the step has succeeded whoever gets here.
    enter(SERVICE, Role.OPERATOR, stage.step.run.solution_id)
    intended = Stage.objects.filter(pk=stage.pk, state=Stage.State.INTENDED)
    if not intended.update(state=Stage.State.COMMITTED, error="", tries=0):
        return
    stage.state = Stage.State.COMMITTED
    step = Step.objects.get(pk=stage.step_id)
    run = Run.objects.get(pk=step.run_id)
    late = [] if step.status == Status.RUNNING else ["Its commit was completed afterwards."]
    detail = " ".join([*late, *step.trouble.get("given_up", ())])
    move_step(run, step, Status.SUCCEEDED, detail, counts=stage.counts)
    if run.status in (Status.FAILED, Status.STOPPED):
        advice = "" if run.dismissed_at else " Restart to go on."
        run.change(detail=f'It {run.status} during the commit of "{step}", which is now complete.{advice}')
    committed.apply(stage)


def _note_failure(stage: Stage, failure: StepFailure, context: Context | None) -> bool:
    """Says whether the stage is still as it was."""
    stage.error = storable(redact(str(failure), secrets_in(context.connections) if context else []))
    wait = timedelta(seconds=min(2 ** min(stage.tries, 10), LONGEST_WAIT_SECONDS))
    unchanged = Stage.objects.filter(pk=stage.pk, state=stage.state)
    return bool(unchanged.update(error=stage.error, tries=stage.tries + 1, retry_at=timezone.now() + wait))
