"""Statuses, strips and next times, as lists and pages show them."""

from html import escape
from typing import Any

from django.utils.safestring import SafeString

from streams.definitions.admin.pages import url_at, url_of
from streams.definitions.admin.widgets import NOTHING, badge, icon, look, moment, when
from streams.runs.admin.state import Mark, job_state, run_state
from streams.runs.models import Run, Status, Step
from streams.runs.models.history import outcome
from streams.runs.schedules.calendar import in_words


def shown_as(status: str, rejected: int | None = 0, dismissed: object = None) -> tuple[str, str]:
    """The look and the words of a status."""
    if status == Status.FAILED and dismissed:
        return "dismissed", "failed, dismissed"
    return "rejected" if status == Status.SUCCEEDED and rejected else status, outcome(status, rejected or 0)


def run_badge(run: Run, url: str = "") -> SafeString:
    if run_state(run).waiting:
        return badge("waiting", f"{run.status}, waiting", url)
    if run.status == Status.SKIPPED and run.slot_count > 1:
        return badge(run.status, f"skipped, {run.slot_count:,} slots", url)
    return badge(*shown_as(run.status, run.rejected, run.dismissed_at), url)


def step_badge(step: Step) -> SafeString:
    if step.taken_back_in:
        return badge("taken back", step.outcome)
    return badge(*shown_as(step.status, step.counts.get("rejected")))


def job_badge(job: Any) -> SafeString:
    state = job_state(job)
    if state.live:
        return run_badge(state.live, url_of(state.live))
    if state.holding:
        return badge("held", "held", url_of(state.holding))
    if getattr(job, "gaps", None):
        return badge("warning", "unfinished")
    begun = [mark for mark in state.marks if mark.at and mark.status != Status.SKIPPED]
    if not begun:
        return badge("neutral", "pending" if state.marks else "never run")
    mark = max(begun, key=lambda each: (each.at, each.run_id))
    return badge(*shown_as(mark.status, mark.rejected, mark.dismissed_at), url_at(Run, mark.run_id))


def cell(status: str, label: str, url: str, *, tab_stop: bool = True) -> str:
    tone, symbol = look(status)
    label, skip = escape(label), "" if tab_stop else ' tabindex="-1"'
    return f'<a class="mark {tone}" href="{escape(url)}" title="{label}" aria-label="{label}"{skip}>{icon(symbol)}</a>'


def strip(job: Any) -> SafeString:
    marks = "".join(map(_mark, job_state(job).marks))
    return SafeString(f'<span class="strip">{marks}</span>') if marks else NOTHING


def _mark(mark: Mark) -> str:
    status, words = shown_as(mark.status, mark.rejected, mark.dismissed_at)
    label = f"Run {mark.run_id}: {words}" + (f", {moment(mark.at)}" if mark.at else "")
    # Ten stops in every row would bury the buttons. The keyboard reaches these runs through History.
    return cell(status, label, url_at(Run, mark.run_id), tab_stop=False)


def next_run(job: Any) -> SafeString:
    state = job_state(job)
    if not (schedule := state.schedule):
        return NOTHING
    url = url_of(job, "schedule")
    if not state.published:
        return badge("neutral", "unpublished", url)
    if schedule.error:
        return badge("bad", "broken schedule", url)
    if not schedule.next_at:
        return badge("neutral", "schedule ended", url)
    time = f"<s>{when(schedule.next_at)}</s>" if state.holding else when(schedule.next_at)
    return SafeString(f'<a href="{url}" title="{escape(in_words(schedule.rule))}">{time}</a>')
