"""What Home says about take-backs that are unfinished, and about results that one has put in doubt."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.db.models import Count, Max

from streams.definitions.access import Actor
from streams.definitions.admin.pages import url_of
from streams.definitions.admin.registry import Card, Control, Loader, add, needs_a_person
from streams.definitions.models import Role
from streams.runs.models import Run, Status, Step
from streams.takeback import operations, reloading
from streams.takeback.models import PURPOSE, RELOAD, Reload, Trace
from streams.takeback.previewing import counted

MOST_CARDS = 10


@needs_a_person(order=22)
def unfinished(actor: Actor) -> Iterator[Card]:
    ended = Run.objects.filter(status__in=(Status.FAILED, Status.STOPPED), dismissed_at=None)
    own = ended.filter(purpose__in=(PURPOSE, RELOAD)) | ended.filter(pk__in=Reload.objects.values("run"))
    for run in filter(reloading.pauses, actor.sift(own).select_related("solution")[:MOST_CARDS]):
        about: dict[str, Any] = {"url": url_of(run), "status": run.status, "note": run.solution.name}
        yield Card(f"{run.name}, {run.purpose}", run.detail, subject=run, controls=["restart", "dismiss"], **about)
    waiting = actor.scope(Reload.objects.exclude(obstacle="")).select_related("solution", "trace__step__run")
    for reload in waiting.defer("corrections")[:MOST_CARDS]:
        about = {"url": url_of(reload.trace.step.run), "status": "waiting", "note": reload.solution.name}
        yield Card(str(reload), reload.obstacle, **about)


@needs_a_person(order=46)
def doubtful_results(actor: Actor) -> Iterator[Card]:
    doubted = actor.sift(Trace.objects.filter(doubted_at__isnull=False), "step__run__solution")
    by_stream = doubted.values_list("step__stream").annotate(last=Max("pk"), count=Count("pk")).order_by("-last")
    for _, pk, count in by_stream[:MOST_CARDS]:
        trace = Trace.objects.select_related("step__run__solution").get(pk=pk)
        yield Card(
            str(trace),
            trace.doubt + (f" The same holds for {counted(count - 1, 'earlier run')}." if count > 1 else ""),
            url=url_of(trace.step.run),
            status="warning",
            word="in doubt",
            note=trace.step.run.solution.name,
            subject=trace.step,
            controls=["accept_doubt"],
            links=[("Take back", url_of(trace.step, "take_back"))]
            if actor.may(Role.OPERATOR, trace.step.run.solution_id)
            else [],
        )


def _mark_doubted(steps: Sequence[Any]) -> None:
    doubted = set(Trace.objects.filter(step__in=steps, doubted_at__isnull=False).values_list("step", flat=True))
    for step in steps:
        step.is_doubted = step.pk in doubted


add(
    Step,
    Loader(_mark_doubted),
    Control(
        "accept_doubt",
        "Keep as it is",
        operations.accept_doubt,
        why_not=lambda step: "" if step.is_doubted else operations.NOT_IN_DOUBT,
        confirm="Home no longer shows this result, or the stream's earlier ones, as in doubt. The runs still say so.",
        done="{names} is kept as it is.",
        many=False,
    ),
)
