"""What runs add to the pages of streams and groups."""

from typing import Any

from django.http import HttpRequest
from django.template.loader import render_to_string

from streams.definitions.admin.registry import Column, Loader, Page, Panel, Veto, add
from streams.definitions.models import Job, Stream
from streams.runs import operations
from streams.runs.admin import history, looks
from streams.runs.admin.state import job_state, load_jobs
from streams.runs.models import Status


def standing(request: HttpRequest, job: Any) -> str:
    """A notice while the job is held, has failed or waits."""
    run = job_state(job).current
    if run and (run.is_live or run.holds or (run.status == Status.FAILED and not run.dismissed_at)):
        return render_to_string("console/standing.html", {"run": run}, request)
    return ""


add(
    Job,
    Loader(load_jobs),
    Column("Status", looks.job_badge),
    Column("Last runs", looks.strip),
    Column("Next run", looks.next_run),
    Panel(standing, top=True, order=10),
    Page("history", history.history_view, label="History", tab=True, order=40),
)
add(Stream, Veto("delete", lambda stream: operations.why_busy_with(job_state(stream).live)))
