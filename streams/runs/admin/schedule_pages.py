"""Schedule, View schedule, Publish and Cancel schedule."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from streams.definitions.access import Actor
from streams.definitions.admin.controls import ControlForm
from streams.definitions.admin.pages import show, url_of
from streams.definitions.admin.registry import Control, Page, add
from streams.definitions.models import Job
from streams.engine.contract import Json
from streams.runs.admin.schedule_form import ScheduleForm, outlook
from streams.runs.admin.state import job_state
from streams.runs.schedules import operations

NO_SCHEDULE = "It has no schedule."


def view_schedule(request: HttpRequest, job: Job) -> HttpResponse:
    if not (schedule := job_state(job).schedule):
        return HttpResponseRedirect(url_of(job))
    context = {"schedule": schedule, "outlook": outlook(schedule.rule, schedule.published_at)}
    return show(request, "console/schedule.html", job, title=f'Schedule of "{job}"', **context)


class DraftsForm(ControlForm):
    def outlooks(self) -> list[tuple[Job, Json]]:
        return [(job, outlook(job.state.schedule.rule)) for job in self.subjects]


def publish_draft(job: Any, *, by: Actor) -> None:
    operations.publish_schedule(job, job.state.schedule.rule, by=by)


def why_not_publish(job: Job) -> str:
    state = job_state(job)
    return NO_SCHEDULE if not state.schedule else "Its schedule is published already." if state.published else ""


def is_group(job: Job) -> bool:
    return job.kind == Job.Kind.GROUP


add(
    Job,
    Control(
        "schedule",
        "Schedule",
        operations.publish_schedule,
        why_not=lambda job: getattr(job, "why_unfinished", ""),
        form=ScheduleForm,
        template="console/schedule_form.html",
        done="Published the schedule of {names}.",
        prominent=lambda job: is_group(job) and not job_state(job).schedule,
        order=20,
    ),
    Page(
        "schedule",
        view_schedule,
        label="View schedule",
        when=lambda job: job_state(job).schedule is not None,
        prominent=is_group,
        order=21,
    ),
    Control(
        "publish_schedule",
        "Publish schedule",
        publish_draft,
        why_not=why_not_publish,
        form=DraftsForm,
        template="console/publish_schedule.html",
        done="Published the schedule of {names}.",
        order=22,
    ),
    Control(
        "cancel_schedule",
        "Cancel schedule",
        operations.cancel_schedule,
        why_not=lambda job: "" if job_state(job).schedule else NO_SCHEDULE,
        confirm="The schedule is deleted. A run that has started finishes all its streams.",
        done="Cancelled the schedule of {names}.",
        danger=True,
        order=23,
    ),
)
