"""Takes a run through its steps. A worker and the `run` command both do it by this code."""

import time
from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime, timedelta
from uuid import uuid4

from django.db import DatabaseError, InterfaceError, connection, transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from streams.definitions.models import DEFAULT_RETRY_DELAY_SECONDS, Stream
from streams.engine.contract import ChangedFiles, Json, StaleCursor, StepFailure, TooManyRejects
from streams.engine.process import explain
from streams.engine.reporting import LogLine, Note
from streams.runs import queue, shutdown
from streams.runs.kinds import step_kinds
from streams.runs.models import Run, Stage, Status, Step
from streams.runs.models.history import outcome
from streams.runs.processes import tree
from streams.runs.processes.children import Warden
from streams.runs.transitions import end_at, end_early, move, move_step, note, successor
from streams.runs.turn import LONGEST_MESSAGE, Ownership, OwnershipLost, ShuttingDown, StopRequested, Turn

LOOK_AGAIN = timedelta(seconds=0.5)
LONGEST_RETRY_DELAY_SECONDS = 3600
DATABASE_PATIENCE_SECONDS = 60
DATABASE_PAUSE_SECONDS = 1
RESTART_OPTIONS = {"failed_at", "accept_rejects"}

warden = Warden()


def work_on(run_id: int, pool: str) -> None:
    """The django-q2 task. A message that comes twice, or late, finds nothing to claim."""
    waiting = Run.objects.filter(pk=run_id, pool=pool, not_before__lte=timezone.now())
    if ownership := claim(waiting.live()):
        ownership.check = shutdown.check
        Runner(ownership, pool).go()


def claim(runs: QuerySet[Run]) -> Ownership | None:
    token = uuid4().hex
    with transaction.atomic():
        if not runs.filter(token="").update(token=token, owner=tree.identity(), heartbeat_at=timezone.now()):
            return None
        run = runs.get()
        queue.withdraw(run)
    return Ownership(run, token, warden)


class Runner:
    """Without a pool it runs in the foreground: it takes every step itself, and waits in place of queueing."""

    def __init__(self, ownership: Ownership, pool: str | None) -> None:
        self.ownership, self.run, self.pool = ownership, ownership.run, pool
        self.following: Ownership | None = None  # In the foreground: of the run for a period's next date.

    def go(self) -> None:
        try:
            turn = self._advance(None, None)
            while self.run.token:
                if turn:
                    turn = self._advance(turn, self._perform(turn))
                else:
                    time.sleep(LOOK_AGAIN.total_seconds() / 2)
                    self.ownership.check()
                    self.ownership.beat()
                    turn = self._advance(None, None)
        except OwnershipLost:
            pass
        finally:
            self.ownership.engine.release()

    def _perform(self, turn: Turn) -> Exception | None:
        self.ownership.show(LogLine(f'"{turn.step}" started.', "info", ""))
        try:
            _require_planned_type(turn)
            step_kinds[turn.kind].perform(turn)
        except (StepFailure, StopRequested) as ending:
            return ending
        except OwnershipLost:
            raise
        except (DatabaseError, InterfaceError) as error:
            connection.close()
            return StepFailure(f"Headrace could not use its own database: {str(error).strip()}.")
        except Exception as error:
            raised = explain(error)
            if raised.traceback:
                turn.log(raised.traceback, level="error")
            return raised.failure
        return None

    def _advance(self, turn: Turn | None, ending: Exception | None) -> Turn | None:
        """End one step and begin the next in a single transaction. If the database is away, wait for it a while."""
        deadline = time.monotonic() + DATABASE_PATIENCE_SECONDS
        in_doubt = False
        while True:
            try:
                with self.ownership.locked():
                    if in_doubt:
                        return self._advance_again(turn, ending)
                    if turn:
                        self._finish(turn, ending)
                    return self._begin_next() if self.run.is_live else None
            except (DatabaseError, InterfaceError):
                if time.monotonic() > deadline or connection.in_atomic_block:
                    raise
                connection.close()
                in_doubt = True
                time.sleep(DATABASE_PAUSE_SECONDS)

    def _advance_again(self, turn: Turn | None, ending: Exception | None) -> Turn | None:
        """The last transaction may have been stored although its answer was lost. The steps' rows tell."""
        running = self.run.steps.filter(status=Status.RUNNING).select_related("stream").first()
        if running and running.stream and not (turn and running == turn.step):
            return Turn(self.ownership, running, running.stream)
        if turn and running:
            self._finish(turn, ending)
        elif turn:
            turn.write_log()
        return self._begin_next() if self.run.is_live else None

    def _finish(self, turn: Turn, ending: Exception | None) -> None:
        run, step = self.run, turn.step
        turn.write_log()
        if step_kinds[turn.kind].commit:
            # Whoever completes a commit marks its step, and that stands whatever went wrong here afterwards.
            step.refresh_from_db()
            if step.status == Status.SUCCEEDED:
                return
        if ending is None:
            move_step(run, step, Status.SUCCEEDED)
        elif run.status == Status.STOPPING:
            end_early(run, Status(run.stop_as), run.detail)
        else:
            detail = turn.clean(str(ending))[:LONGEST_MESSAGE]
            if _is_tried_again(turn, ending):
                move_step(run, step, Status.FAILED, detail)
                self._retry(turn)
            else:
                end_at(run, step, Status.FAILED, detail, trouble=_trouble(ending))

    def _retry(self, turn: Turn) -> None:
        step, options = turn.step, turn.stream.definition
        first_delay = options.get("retry_delay_seconds", DEFAULT_RETRY_DELAY_SECONDS)
        delay = min(first_delay * 2**step.retry, LONGEST_RETRY_DELAY_SECONDS)
        successor(step, retry=step.retry + 1)
        waiting = f'"{step}" is tried again after {delay:,} s (retry {step.retry + 1} of {options["retries"]}).'
        note(self.run, waiting, level="warning", step=step)
        self.run.change(not_before=timezone.now() + timedelta(seconds=delay), detail=waiting)

    def _begin_next(self) -> Turn | None:
        run = self.run
        if run.status == Status.QUEUED:
            move(run, Status.RUNNING, f"Attempt {run.attempt} started.", started_at=run.started_at or timezone.now())
        while step := run.steps.filter(status=Status.PENDING).select_related("stream").first():
            if run.status == Status.STOPPING:
                end_early(run, Status(run.stop_as), run.detail)
                return None
            if step.stream is None:
                end_at(run, step, Status.FAILED, "Its stream has been deleted.")
                return None
            if self._waits(step, step.stream):
                return None
            if not _done_alone(run, step):
                return self._begin(step, step.stream)
        if run.status == Status.STOPPING and (run.later_dates or run.purpose):
            # Its success would start a further run, such as that of the next date.
            end_early(run, Status(run.stop_as), run.detail)
            return None
        move(run, Status.SUCCEEDED, f"The run {outcome(Status.SUCCEEDED, run.rejected)}.")
        if run.period and not self.pool:
            self.following = claim(Run.objects.live().filter(period=run.period))
        return None

    def _waits(self, step: Step, stream: Stream) -> bool:
        run, now = self.run, timezone.now()
        if run.not_before > now and step.retry:
            return self._wait(stream, run.not_before, run.detail)
        if self.pool and (stream.pool != self.pool or shutdown.draining()):
            return self._wait(stream, None, "")
        exclusive = step_kinds[stream.type].exclusive(stream)
        rivals = Q(stream=stream) | Q(exclusive=exclusive) if exclusive else Q(stream=stream)
        if rival := Step.objects.filter(rivals, status=Status.RUNNING).values_list("name", "run").order_by()[:1]:
            return self._wait(stream, now + LOOK_AGAIN, f'Waiting for "{rival[0][0]}" to finish in run {rival[0][1]}.')
        if exclusive and (begun := _between_its_steps(exclusive, run)):
            return self._wait(
                stream, now + LOOK_AGAIN, f'Waiting for "{begun.stream}" to finish in run {begun.run_id}.'
            )
        return False

    def _wait(self, stream: Stream, until: datetime | None, why: str) -> bool:
        if why != self.run.detail:
            self.run.change(detail=why)
            if why:
                note(self.run, why)
                self.ownership.show(LogLine(why, "info", ""))
        if self.pool:
            queue.send(self.run, stream.pool, until)
        return True

    def _begin(self, step: Step, stream: Stream) -> Turn:
        run = self.run
        # A chain of short steps never lasts long enough for one of them to beat.
        if run.detail or (timezone.now() - (run.heartbeat_at or run.queued_at)).total_seconds() > 1:
            run.change(detail="", heartbeat_at=timezone.now())
        exclusive = step_kinds[stream.type].exclusive(stream)
        move_step(run, step, Status.RUNNING, attempt=run.attempt, version=stream.version, exclusive=exclusive)
        return Turn(self.ownership, step, stream)


def _require_planned_type(turn: Turn) -> None:
    if "kind" not in turn.step.options and bool(turn.step.part) != step_kinds[turn.kind].in_parts:
        raise StepFailure(
            f'"{turn.stream}" has become another type of stream since this run was started, and needs other steps. '
            "Dismiss this run, and start a new one."
        )


def _is_tried_again(turn: Turn, failure: Exception) -> bool:
    needs_a_person = isinstance(failure, TooManyRejects | ChangedFiles | StaleCursor | ShuttingDown)
    if needs_a_person or turn.step.retry >= turn.stream.definition.get("retries", 0):
        return False
    return not Stage.objects.filter(step=turn.step, state=Stage.State.INTENDED).exists()


def _between_its_steps(exclusive: str, run: Run) -> Step | None:
    """A step of another run's exclusive stream that has more to come, such as a retry, and so still has its turn."""
    others = Run.objects.live().exclude(pk=run.pk)
    to_come = Step.objects.filter(run=OuterRef("run"), stream=OuterRef("stream"), status=Status.PENDING)
    return Step.objects.filter(Exists(to_come), run__in=others, exclusive=exclusive, attempt=F("run__attempt")).first()


def _done_alone(run: Run, step: Step) -> bool:
    """After a restart: mark the step that had failed as done, if its stream has since succeeded by itself."""
    since = step.options.get("failed_at")
    # Any other option gives the step a job that an ordinary run does not do, such as reprocessing.
    if not since or run.job_id == step.stream_id or step.options.keys() - RESTART_OPTIONS:
        return False
    alone = Run.objects.filter(job=step.stream_id, purpose="", status=Status.SUCCEEDED, finished_at__gt=since)
    if later := alone.filter(business_date=run.business_date).first():
        move_step(run, step, Status.SUCCEEDED, f"Not run again: the stream succeeded alone in run {later.pk}.")
    return later is not None


def _trouble(failure: Exception) -> Json:
    if isinstance(failure, TooManyRejects):
        return {"rejects": [asdict(group) for group in failure.groups]}
    if isinstance(failure, ChangedFiles):
        files = [asdict(file) for file in failure.files]
        return {"changed_files": {"owner": failure.owner, "source": failure.source, "files": files}}
    return {"stale_cursor": failure.owner} if isinstance(failure, StaleCursor) else {}


def run_here(run: Run, *, check: Callable[[], None], show: Callable[[Note], None]) -> Run | None:
    """Take a run to its end in this process. Call `take` on it first, in the transaction that queues it.

    Returns the run for its period's next date, already taken.
    """
    runner = Runner(Ownership(run, run.token, warden, check=check, show=show), None)
    runner.go()
    run.refresh_from_db()
    return runner.following.run if runner.following else None


def take(run: Run) -> None:
    """Claim a run before any worker can see it."""
    claim(Run.objects.filter(pk=run.pk))
    run.refresh_from_db()
