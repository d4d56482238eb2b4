"""Home's card about corrected records that the group's later streams have not caught up with."""

from collections.abc import Iterator

from django.db.models import Exists, OuterRef

from streams.corrections.models import Reprocessing
from streams.definitions.access import Actor
from streams.definitions.admin.pages import url_of
from streams.definitions.admin.registry import Card, needs_a_person
from streams.runs.admin.needs import MOST_CARDS
from streams.runs.models import Audit, Run, Status
from streams.runs.operations import later_successes


@needs_a_person(order=21)
def unfinished_reprocessing(actor: Actor) -> Iterator[Card]:
    """Until a run has delivered its records, they are open again and have a card of their own."""
    requested = Reprocessing.objects.filter(later_streams=True, run__status=Status.FAILED)
    delivered = Exists(Audit.objects.filter(step__run=OuterRef("pk")))
    outdated = Exists(later_successes(OuterRef("job"), OuterRef("pk")))
    runs = Run.objects.filter(delivered, ~outdated, pk__in=requested.values("run"), dismissed_at=None)
    for run in actor.scope(runs).select_related("solution")[:MOST_CARDS]:
        yield Card(
            run.name,
            f"The corrected records are delivered, but the later streams have not all run. {run.detail}",
            url=url_of(run),
            word="reprocessing failed",
            note=f"{run.solution}, run {run.pk}",
            subject=run,
            controls=["restart", "dismiss"],
        )
