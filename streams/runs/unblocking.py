"""The way out of a commit that one of its targets will never accept."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid, Refused
from streams.definitions.limits import check_size
from streams.definitions.models import Role
from streams.definitions.stream_types import PIPELINE
from streams.runs import stages
from streams.runs.models import Audit, Stage, Step
from streams.runs.transitions import note


def blocked_stages() -> QuerySet[Stage]:
    return stages.orphans().filter(type=PIPELINE, state=Stage.State.INTENDED).exclude(error="")


@transaction.atomic
def give_up_target(step: Step, target: str, reason: str, *, by: Actor) -> None:
    """Let the commit complete without the rest of one target's output. That target never gets those records."""
    run = step.run
    enter(by, Role.OPERATOR, run.solution_id, run, step)
    stage = blocked_stages().filter(step=step).first()
    if stage is None:
        raise Refused(f'"{step}" has no blocked commit.')
    if target not in stage.plans:
        raise Invalid.at("target", f"Choose one of the commit's targets: {', '.join(stage.plans)}.")
    check_size({"reason": reason})
    if not reason.strip():
        raise Invalid.at("reason", "Say why the target is given up, and how it gets its records instead.")
    del stage.plans[target]
    stage.retry_at = timezone.now()
    stage.save(update_fields=["plans", "retry_at"])
    told = f'{by.name} gave up the target "{target}", which may lack records of this step: {reason}'
    step.change(trouble={**step.trouble, "given_up": [*step.trouble.get("given_up", ()), told]})
    for audit in Audit.objects.filter(step=step):
        audit.written[target] = [f"{name} (given up)" for name in audit.written.get(target, ())]
        audit.save(update_fields=["written"])
    note(run, told, level="error", step=step, element=target)
    by.record("gave up a target of", run, run.solution_id, {"error": stage.error}, {"target": target, "reason": reason})
