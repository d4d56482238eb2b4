"""Takes back a load. The work is that of a run, with one step for each stream that is concerned."""

from collections.abc import Collection, Sequence
from typing import Literal

from django.db import transaction

from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid, Refused
from streams.definitions.limits import check_size
from streams.definitions.models import Role
from streams.runs import operations
from streams.runs.models import Run, Status, Step
from streams.takeback import reloading, undoing
from streams.takeback.models import PURPOSE, TAKE_BACK, Trace
from streams.takeback.planning import Plan
from streams.takeback.previewing import Preview, counted, listed, preview_of

Wrong = Literal["all"] | Collection[str] | None
Later = Literal["all"] | Collection[int] | None

LONGEST_REASON = 2_000
NOT_IN_DOUBT = "No take-back has left this step's result in doubt."


def why_not_take_back(step: Step) -> str:
    """What can be told from the step alone."""
    if step.taken_back_in:
        return f'"{step}" was taken back in run {step.taken_back_in}.'
    if TAKE_BACK in step.options:
        return "A take-back cannot be taken back. Have the files read again, on the stream's Ledger tab."
    if step.status != Status.SUCCEEDED:
        return f'Only a step that has succeeded can be taken back. The status of "{step}" is {step.status}.'
    if not step.stream_id:
        return f'The stream "{step}" has been deleted.'
    return "" if any(step.counts.values()) else _nothing(step)


def only_step(run: Run) -> Step:
    """For callers who name no step."""
    steps = run.current_steps()
    loads = steps if len(steps) == 1 else list(run.steps.filter(trace__isnull=False))
    if len(loads) != 1:
        names = ", ".join(f'"{step}"' for step in loads or steps)
        raise Invalid.at("step", f"Name the step: {names or 'the run has none'}.")
    return loads[0]


def trace_of(step: Step) -> Trace:
    if reason := why_not_take_back(step):
        raise Refused(reason)
    if trace := Trace.objects.filter(step=step).select_related("step__run").first():
        return trace
    raise Refused(_nothing(step))


def preview(step: Step, *, by: Actor, wrong: Wrong = None, later: Later = None) -> Preview:
    """Changes nothing. A choice that is left out counts as "all"."""
    by.require(Role.OPERATOR, step.run.solution_id)
    return preview_of(_plan(step, "all" if wrong is None else wrong, later))


def take_back(
    step: Step,
    reason: str,
    *,
    by: Actor,
    wrong: Wrong = None,
    later: Later = None,
    accept_irreversible: bool = False,
    reload: bool = True,
) -> Run:
    """Queue the run that undoes a step.

    `wrong` names the deliveries that stay skipped, and the others are read again. `later` has the ids of the later
    steps to take back as well. Each must be given where there is a choice. Without `reload`, good input waits for
    its stream's next run.
    """
    solution_id = step.run.solution_id
    by.require(Role.OPERATOR, solution_id)
    _check_reason(reason)
    plan = _plan(step, wrong, later, reload)
    _check_later(plan, later)
    # Before the lock, as it may wait for servers. The run's steps look again whether the plan still holds.
    _check_findings(preview_of(plan, counting=not accept_irreversible), accept_irreversible)
    with transaction.atomic():
        enter(by, Role.OPERATOR, solution_id, step)
        if refusal := why_not_take_back(step) or _why_busy(solution_id):
            raise Refused(refusal)
        assert step.stream
        steps = undoing.steps_for(plan, reason.strip(), accepted=accept_irreversible)
        run = operations.launch(step.stream, steps, step.run.business_date, by.name, purpose=PURPOSE)
        about = {"step": step.name, "reason": reason, "run": run.pk, "wrong": sorted(plan.root.wrong)}
        about["with_runs"] = [each.trace.step.run_id for each in plan.taken[1:]]
        about["left_runs"] = [each.trace.step.run_id for each in plan.left]
        by.record("asked to take back", step.run, solution_id, after=about)
    return run


@transaction.atomic
def accept_doubt(step: Step, *, by: Actor) -> None:
    """Keep a result that depends on a load that was taken back, and the stream's earlier ones."""
    solution_id = step.run.solution_id
    enter(by, Role.OPERATOR, solution_id, step)
    doubted = Trace.objects.filter(step__run__solution=solution_id, doubted_at__isnull=False)
    if not doubted.filter(step=step).exists():
        raise Refused(NOT_IN_DOUBT)
    count = doubted.filter(step__stream=step.stream_id, step__lte=step.pk).update(doubted_at=None)
    by.record("kept the doubtful result of", step.run, solution_id, after={"step": step.name, "steps": count})


def _nothing(step: Step) -> str:
    return f'"{step}" loaded no records, so there is nothing to take back.'


def _plan(step: Step, wrong: Wrong, later: Later, at_once: bool = True) -> Plan:
    trace = trace_of(step)
    deliveries = trace.deliveries
    if wrong is None and len(deliveries) > 1:
        raise Invalid.at(
            "wrong", f"The step read {listed(deliveries)}. Say which were wrong: the others are read again."
        )
    wrong = deliveries if wrong is None or wrong == "all" else wrong
    if unknown := sorted(set(wrong) - set(deliveries)):
        known = f"It read {listed(deliveries)}." if deliveries else "Its sources read everything in each run."
        raise Invalid.at("wrong", f"{listed(unknown)} is not among what the step read for the first time. {known}")
    return Plan(trace, wrong, None if later is None or later == "all" else set(later), at_once)


def _check_reason(reason: str) -> None:
    check_size({"reason": reason})
    if not reason.strip():
        raise Invalid.at("reason", "Say why the load is taken back.")
    if len(reason) > LONGEST_REASON:
        raise Invalid.at("reason", f"A reason has at most {LONGEST_REASON:,} characters.")


def _check_later(plan: Plan, later: Later) -> None:
    offered = [each for each in plan.later if not each.follows]
    if later is None and offered:
        raise Invalid.at(
            "later",
            f"{counted(len(offered), 'later step')} would be left wrong. {plan.told(offered[0])} is the first. "
            "Say which to take back as well.",
        )
    if later is not None and later != "all" and (unknown := set(later) - {each.step_id for each in plan.later}):
        raise Invalid.at("later", f"Step {min(unknown)} does not depend on what is taken back.")
    for each in plan.left:
        if each.required:
            raise Invalid.at("later", f"{each.trace} cannot be left, or its rows would be loaded twice. {each.why}")


def _check_findings(preview: Preview, accepted: bool) -> None:
    for each in preview.plan.taken:
        if missing := preview.findings[each].unavailable:
            otherwise = "count it as wrong" if each is preview.plan.root else "leave that step as it is"
            raise Refused(
                f"{listed(missing)}, which {each.trace} read, has gone or changed since, so its records could not be "
                f"loaded again. Put it back, or {otherwise}."
            )
    if not accepted and (stays := preview.stays()):
        raise Invalid.at("accept_irreversible", f"Accept that this cannot be undone. {_first_few(stays)}")


def _first_few(sentences: Sequence[str], most: int = 5) -> str:
    return " ".join(sentences[:most]) + (f" And {len(sentences) - most:,} more." if len(sentences) > most else "")


def _why_busy(solution_id: int) -> str:
    live = reloading.live_run(solution_id)
    return f"Another take-back is still going on, in run {live.pk}. Wait for it." if live else ""
