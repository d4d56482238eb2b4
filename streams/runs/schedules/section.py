"""The `schedule` key of a stream or group in the export document."""

from typing import Any

from streams.definitions.document import Import, JobKey, job_keys
from streams.definitions.models import Job, Solution
from streams.runs.models import Schedule
from streams.runs.schedules.operations import draft_schedule


def export_schedules(solution: Solution) -> dict[int, Any]:
    from streams.runs.schedules.rule import in_order

    rules = Schedule.objects.filter(job__solution=solution).values_list("job", "rule")
    return {job: in_order(rule) for job, rule in rules}


def load_schedule(loading: Import, job: Job | None, rule: Any) -> None:
    from streams.runs.schedules.rule import checked_rule

    if job:
        draft_schedule(job, rule, by=loading.by)
    else:
        checked_rule(rule)


job_keys["schedule"] = JobKey(export_schedules, load_schedule)
