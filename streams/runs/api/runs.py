"""Runs, and what an operator does with one."""

from collections.abc import Callable
from datetime import date
from typing import Any

from django.db import transaction
from django.db.models import Prefetch
from pydantic import Field, StrictBool, StrictInt
from rest_framework import serializers

from streams.definitions.access import enter
from streams.definitions.api.protocol import Id, Input, Moment
from streams.definitions.api.resources import Filter, Resource, Shown, described, referred
from streams.definitions.api.routing import Call
from streams.definitions.errors import Refused
from streams.definitions.models import Role
from streams.engine.contract import Json
from streams.runs import operations, periods, unblocking
from streams.runs.models import Run, Status, Step
from streams.runs.representation import live_pools, run_json


class StepSerializer(Shown):
    counts = serializers.DictField(child=serializers.IntegerField(), help_text="`read`, `rejected` and `written`.")
    trouble = serializers.DictField(help_text="What a restart can decide on: `rejects` or `changed_files`.")

    class Meta:
        model = Step
        fields = ["id", "name", "status", "detail", "counts", "attempt", "version", "progress", "started_at"]
        fields += ["finished_at", "trouble", "taken_back_in"]


class RunSerializer(Shown):
    """The same as `run --json` prints."""

    skipped_slots = serializers.IntegerField()
    holds_schedule = serializers.BooleanField()
    dismissed = serializers.BooleanField()
    steps = StepSerializer(many=True)

    class Meta:
        model = Run
        fields = ["id", "name", "status", "attempt", "detail", "solution", "job", "purpose", "business_date"]
        fields += ["rejected", "started_by", "created_at", "started_at", "finished_at", "slot", "skipped_slots"]
        fields += ["holds_schedule", "dismissed", "skipped_dates", "later_dates", "steps"]

    def to_representation(self, instance: Run) -> Json:
        if "pools" not in self.context:
            self.context["pools"] = live_pools()  # type: ignore[index]
        return run_json(instance, self.context["pools"])


runs = Resource(
    "runs",
    Run.objects.order_by("-pk").prefetch_related(Prefetch("steps", Step.objects.filter(superseded=False))),
    RunSerializer,
    filters={
        "status": Filter(Status, "status"),
        "job": Filter(Id, "job", "The id of the stream or group that was started."),
        "stream": Filter(
            Id,
            lambda rows, pk: rows.filter(pk__in=Step.objects.filter(stream=pk).values("run")),
            "The id of a stream that has a step in the run.",
        ),
        "business_date": Filter(date, "business_date"),
        "holds_schedule": Filter(bool, "holds"),
        "since": Filter(Moment, "created_at__gte"),
    },
)
STARTS_A_RUN = {"role": Role.OPERATOR, "gives": runs, "status": 201, "idempotent": True}


def _control(operation: Callable[..., None], text: str) -> None:
    def control(call: Call, run: Run) -> Run:
        operation(run, by=call.by)
        return run

    runs.route("POST", operation.__name__, role=Role.OPERATOR, gives=runs)(described(control, text))


_control(operations.stop, "Stop a running run. It can be restarted.")
_control(operations.cancel, "End a queued or running run for good.")
_control(operations.interrupt, "Fail a run that is stuck, without its worker's help. It can be restarted.")


class Decisions(Input):
    accept_rejects: StrictBool = Field(False, description="Write the good records, although too many were rejected.")
    changed_files: operations.Choice | dict[str, operations.Choice] | None = Field(
        None, description="For files with a known name and new content: one choice for all, or one for each name."
    )
    attempt: StrictInt | None = Field(None, description="The attempt that you looked at. A later one is refused.")


@runs.route("POST", "restart", role=Role.OPERATOR, body=Decisions, gives=runs, idempotent=True)
@transaction.atomic
def restart(call: Call, run: Run) -> Run:
    """Continue a failed or stopped run at the step that did not succeed."""
    enter(call.by, Role.OPERATOR, run.solution_id, run)
    decisions: dict[str, Any] = dict(call.body)
    if decisions.pop("attempt") not in (None, run.attempt):
        raise Refused(f"The run is at attempt {run.attempt}. Look at that first.")
    operations.restart(run, by=call.by, **decisions)
    return run


class Dismissal(Input):
    note: str = Field("Dismissed through the API.", max_length=2000, description="Why it will not be restarted.")


@runs.route("POST", "dismiss", role=Role.OPERATOR, body=Dismissal, gives=runs)
def dismiss(call: Call, run: Run) -> Run:
    """Give up a failed run, so that it no longer holds its schedule."""
    operations.dismiss(run, call.body.note, by=call.by)
    return run


@runs.route("POST", "catch-up", **STARTS_A_RUN)
def catch_up(call: Call, run: Run) -> Run:
    """Run the dates of a skipped stretch, or the rest of a period that has ended early. Answers with the first run."""
    return periods.catch_up(run, by=call.by)


class GivingUp(Input):
    step: StrictInt | str = Field(description="The id or name of the step whose commit is blocked.")
    target: str = Field(description="The target's id.")
    reason: str = Field(max_length=2000, description="Why, and how the target gets its records instead.")


@runs.route("POST", "give-up-target", role=Role.OPERATOR, body=GivingUp, gives=runs)
def give_up_target(call: Call, run: Run) -> Run:
    """Let a blocked commit complete without one of its targets. That target never gets the rest of the records."""
    step = referred(run.steps.filter(superseded=False), call.body.step, "step")
    unblocking.give_up_target(step, call.body.target, call.body.reason, by=call.by)
    return run
