"""The `schedule` key of a stream or group in the export document."""

from typing import Any

from streams.definitions.document import Change, Import, JobKey, JobValue, job_keys
from streams.definitions.errors import Refused
from streams.definitions.models import Solution
from streams.runs.models import Schedule
from streams.runs.schedules.operations import store_drafts, why_not_schedule


def export_schedules(solution: Solution) -> dict[int, Any]:
    from streams.runs.schedules.rule import in_order

    rules = Schedule.objects.filter(job__solution=solution).values_list("job", "rule")
    return {job: in_order(rule) for job, rule in rules}


def load_schedules(loading: Import, given: list[JobValue]) -> None:
    from streams.runs.schedules.rule import checked_rule

    reasons = why_not_schedule([each.job for each in given if each.job])
    rules = {}
    for each in given:
        with loading.checking(each.place):
            rule = checked_rule(each.value)
            if each.job and each.job.pk in reasons:
                raise Refused(reasons[each.job.pk])
            if each.job:
                rules[each.job] = rule
    loading.unseen += [Change("unpublish", "schedule", job.name) for job in store_drafts(rules, loading.by)]


job_keys["schedule"] = JobKey(export_schedules, load_schedules)
