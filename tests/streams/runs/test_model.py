"""Random operations on one scheduled group, against a plain model of the rules."""

from dataclasses import dataclass

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from groups.operations import edit_group
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Refused
from streams.definitions.stream_types import COMMAND
from streams.engine.contract import StepFailure
from streams.runs import operations
from streams.runs.kinds import StepKind, step_kinds
from streams.runs.models import Run, Schedule
from streams.runs.schedules import firing
from streams.runs.schedules.operations import cancel_schedule, publish_schedule
from tests.support import add_group, shell, work

NAMES = "ABC"
HALTS = {"stop": "stopped", "cancel": "cancelled", "interrupt": "failed"}
ACTIONS = st.one_of(
    st.tuples(st.sampled_from(["start", "fire", "fire", "unschedule", "reverse"])),
    st.tuples(st.just("schedule"), st.booleans()),
    # What befalls the first, second or third step that a worker now performs.
    st.tuples(st.just("work"), st.sampled_from(["nothing", "fail", "fail", *HALTS]), st.integers(0, 2)),
    st.tuples(st.just("work"), st.just("fail"), st.just(0)),
    # An operation on the latest run, or on one before it.
    st.tuples(st.sampled_from(["restart", "restart", "dismiss", *HALTS]), st.sampled_from([1, 1, 2, 3])),
)


@dataclass
class ModelRun:
    remaining: list
    status: str = "queued"
    holds: bool = False
    dismissed: bool = False


class Model:
    """Each method says whether the action is allowed."""

    def __init__(self):
        self.order, self.runs, self.performed = list(NAMES), [], []
        self.hold, self.skipped = None, 0  # `hold` is None while there is no schedule.

    @property
    def live(self):
        return next((run for run in self.runs if run.status == "queued"), None)

    def start(self):
        if self.live:
            return False
        self.runs.append(ModelRun(list(self.order)))
        return True

    def fire(self):
        if self.hold is not None and (any(run.holds for run in self.runs) or not self.start()):
            self.skipped += 1
        return True

    def schedule(self, hold):
        self.hold = hold
        for run in self.runs:
            run.holds &= hold
        return True

    def unschedule(self):
        was_scheduled = self.hold is not None
        self.schedule(False)
        self.hold = None
        return was_scheduled

    def reverse(self):
        if self.hold is None:
            self.order.reverse()
        return self.hold is None

    def work(self, fate, at):
        if run := self.live:
            cut_short = fate != "nothing" and at < len(run.remaining)
            self.performed += run.remaining[: at + 1] if cut_short else run.remaining
            run.remaining = run.remaining[at:] if cut_short else []
            self._end(run, HALTS.get(fate, "failed") if cut_short else "succeeded")
        return True

    def restart(self, run):
        later = self.runs[next(index for index, each in enumerate(self.runs) if each is run) :]
        outdated = any(each.status == "succeeded" for each in later)
        if run.status not in ("failed", "stopped") or run.dismissed or outdated or self.live:
            return False
        run.status = "queued"
        return True

    def dismiss(self, run):
        if run.status != "failed" or run.dismissed:
            return False
        run.dismissed, run.holds = True, False
        return True

    def cancel(self, run):
        if run.status != "queued":
            return False
        self._end(run, "cancelled")
        return True

    def stop(self, run):
        return False  # Between actions nothing is running.

    interrupt = stop

    def _end(self, run, status):
        run.status, run.holds = status, status == "failed" and (run.holds or bool(self.hold))


class Product:
    def __init__(self, group):
        self.group, self.performed, self.fates = group, [], []

    @property
    def runs(self):
        return list(Run.objects.exclude(status="skipped").order_by("pk"))

    def perform(self, turn):
        self.performed.append(turn.step.name)
        fate = self.fates.pop(0)
        if fate in HALTS:
            getattr(operations, fate)(Run.objects.get(pk=turn.run.pk), by=COMMAND_LINE)
            while True:
                turn.tick()
        if fate == "fail":
            raise StepFailure("It failed.")

    def do(self, action, *arguments):
        if action == "work":
            self.fates = ["nothing"] * arguments[1] + [arguments[0]] + ["nothing"] * len(NAMES)
            work()
        elif action == "fire":
            for schedule in Schedule.objects.all():
                firing.fire(schedule.pk, schedule.next_at.isoformat(), schedule.next_at)
        elif action == "schedule":
            latest = Run.objects.exclude(slot=None).count()
            rule = {"unit": "day", "start": f"{2100 + latest}-01-01", "hold": arguments[0]}
            publish_schedule(self.group, rule, by=COMMAND_LINE)
        elif action == "unschedule":
            cancel_schedule(self.group, by=COMMAND_LINE)
        elif action == "reverse":
            edit_group(self.group, "Nightly", self.group.streams()[::-1], by=COMMAND_LINE)
        else:
            note = ["Known."] if action == "dismiss" else []
            getattr(operations, action)(*(arguments or [self.group]), *note, by=COMMAND_LINE)


@pytest.fixture
def product(solution, monkeypatch):
    product = Product(add_group(solution, "Nightly", **dict.fromkeys(NAMES, shell("true"))))
    monkeypatch.setitem(step_kinds, COMMAND, StepKind(product.perform))
    monkeypatch.setattr("streams.runs.turn.POLL_SECONDS", 0)
    monkeypatch.setattr("streams.runs.processes.tree.end_attempt", lambda *_: None)
    return product


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(ACTIONS, min_size=20, max_size=40))
def test_runs_and_schedules_follow_the_rules(product, actions):
    model, product.performed = Model(), []
    with transaction.atomic():
        for action, *arguments in [("schedule", True), *actions]:
            theirs = arguments
            if action in ("restart", "dismiss", *HALTS):
                if arguments[0] > len(model.runs):
                    continue
                arguments, theirs = [product.runs[-arguments[0]]], [model.runs[-arguments[0]]]
            if getattr(model, action)(*theirs):
                product.do(action, *arguments)
            else:
                with pytest.raises(Refused):
                    product.do(action, *arguments)
            assert [(run.status, run.holds) for run in product.runs] == [(run.status, run.holds) for run in model.runs]
            assert sum(Run.objects.values_list("slot_count", flat=True)) == model.skipped
            assert product.performed == model.performed
        transaction.set_rollback(True)
