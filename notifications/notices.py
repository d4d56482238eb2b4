"""What a message says, before it takes the form of a mail or a post. All of it is plain text."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from django.utils import timezone

from notifications.models import Kind, Outage
from streams.runs.models import Event, Run, Schedule, Step

LONGEST_TEXT = 2_000
MOST_CAUSES = 10
HELD = "Held. No slot runs until the failed run is restarted with success, or dismissed."
HEADLINES: dict[str, str] = {
    Kind.SKIPPED: "skipped a scheduled run",
    Kind.OVERDUE: "is overdue",
    Kind.NO_FILE: "found no file",
    Kind.NEW_CORRECTIONS: "has records to correct",
    Kind.STOPPED: "was stopped",
    Kind.CANCELLED: "was cancelled",
}


@dataclass(frozen=True)
class Notice:
    headline: str
    text: str = ""
    facts: Sequence[Sequence[str]] = field(default_factory=list)  # Each a label and its value.
    path: str = ""  # Of the page to link to. The address before it is that of the time of sending.

    def adding(self, label: str, value: str) -> "Notice":
        return replace(self, facts=[*self.facts, (label, value)])


def of_event(event: Event, kind: str) -> Notice:
    run, step = event.run, event.step
    # Read from the log, as the run's own detail moves on with a restart.
    text = "\n".join([event.message, *_reject_causes(step if kind == Kind.FAILED else None)])
    return about_run(run, kind, text, step=step, at=event.at, attempt=event.attempt)


def of_recovery(event: Event, outages: Sequence[Outage]) -> Notice:
    """A group's run may mend only streams that had failed alone. Then the notice is about those."""
    ended = [outage for outage in outages if outage.job_id == event.run.job_id] or outages
    lines = [f'"{each.job}" had failed {times(each.failures)} since {moment(each.since)}.' for each in ended]
    notice = about_run(event.run, Kind.RECOVERED, " ".join([event.message, *lines]), at=event.at, attempt=event.attempt)
    names = ", ".join(f'"{outage.job}"' for outage in ended)
    return replace(notice, headline=f"{names}{_purpose(event.run)} recovered")


def about_run(run: Run, kind: str, text: str, *, at: datetime, attempt: int, step: Step | None = None) -> Notice:
    headline = f'"{run.name}"{_purpose(run)} {HEADLINES.get(kind, kind)}'
    if step and step.name != run.name:
        headline += f' at "{step.name}"'
    number = f"{run.pk}{_purpose(run)}" + (f", attempt {attempt}" * (attempt > 1))
    facts = [
        ("Solution", run.solution.name),
        ("Run", number),
        ("Step", step.name if step else ""),
        ("Business date", run.business_date.isoformat()),
        ("Time", moment(at)),
        ("Schedule", schedule_state(run.job_id)),
    ]
    return Notice(headline, shortened(text), [fact for fact in facts if fact[1]], f"/admin/runs/run/{run.pk}/")


def schedule_state(job_id: int | None) -> str:
    if job_id is None:
        return ""
    if Run.objects.holding().filter(job=job_id).exists():
        return HELD
    schedule = Schedule.objects.filter(job=job_id, published_at__isnull=False).select_related("timer").first()
    if schedule is None:
        return "None, so nothing is held."
    return f"Not held. The next run is at {moment(schedule.next_at)}." if schedule.next_at else "Not held."


def moment(at: datetime) -> str:
    return f"{timezone.localtime(at, timezone.get_default_timezone()):%Y-%m-%d %H:%M:%S %Z}"


def times(count: int) -> str:
    return "once" if count == 1 else f"{count:,} times"


def shortened(text: str) -> str:
    """A command's error is at the end of its output, so both ends are kept."""
    if len(text) <= LONGEST_TEXT:
        return text
    return f"{text[: LONGEST_TEXT // 2]}\n[The rest is on the run's page.]\n{text[-LONGEST_TEXT // 2 :]}"


def one_line(text: str) -> str:
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def _purpose(run: Run) -> str:
    """So that nobody takes the end of a reprocessing run for news of the job's ordinary ones."""
    return f" ({run.purpose})" if run.purpose else ""


def _reject_causes(step: Step | None) -> list[str]:
    groups = step.trouble.get("rejects", [])[:MOST_CAUSES] if step else []
    return [f'{group["count"]:,} at "{group["element"]}": {group["cause"]}' for group in groups]
