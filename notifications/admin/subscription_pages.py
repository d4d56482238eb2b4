"""Set notifications, on a stream, a group or a solution, and the solution's mail domains."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.loader import render_to_string

from notifications import checks, operations
from notifications.admin.group_pages import ListField, events_of, members_of, page_of
from notifications.audience import why_unheard
from notifications.models import DEFAULT_OVERDUE_MINUTES, Kind, NotificationGroup
from streams.definitions.access import Actor
from streams.definitions.admin.controls import ControlForm
from streams.definitions.admin.pages import actor_of, list_url, reporting, show
from streams.definitions.admin.registry import Control, Page, Panel, add
from streams.definitions.models import Job, Role, Solution
from streams.engine.mail.addresses import checked_domain
from streams.runs.models import Schedule

MEANINGS = {
    Kind.FAILED: "A run failed",
    Kind.RECOVERED: "The first success after a failure",
    Kind.HELD: "A failure holds the schedule",
    Kind.OVERDUE: "Running or queued for too long",
    Kind.SKIPPED: "A scheduled slot did not run",
    Kind.NO_FILE: "A source found no file",
    Kind.NEW_CORRECTIONS: "Records were rejected",
    Kind.STOPPED: "Someone stopped a run",
    Kind.CANCELLED: "Someone cancelled a run",
    Kind.SUCCEEDED: "Every success",
}


class SubscriptionForm(forms.Form):
    events = forms.MultipleChoiceField(
        choices=[(kind.value, kind.label) for kind in MEANINGS], required=False, widget=forms.CheckboxSelectMultiple
    )
    overdue_minutes = forms.IntegerField(min_value=1, max_value=checks.MOST_MINUTES, initial=DEFAULT_OVERDUE_MINUTES)

    def __init__(self, request: HttpRequest, group: NotificationGroup, job: Job | None) -> None:
        by_job = {subscription.job_id: subscription for subscription in group.subscriptions.all()}
        own, prefix = by_job.get(job.pk if job else None), f"group-{group.pk}"
        # A group that was added since the page was shown is not in the post, and keeps what it has.
        posted = request.POST if f"{prefix}-overdue_minutes" in request.POST else None
        initial = {"events": own.events, "overdue_minutes": own.overdue_minutes} if own else {}
        super().__init__(posted, initial=initial, prefix=prefix)
        self.group, self.members = group, members_of(group)
        self.inherited = events_of(by_job[None]) if job and None in by_job else ""

    def boxes(self) -> list[tuple[Any, str]]:
        return list(zip(self["events"], MEANINGS.values(), strict=True))


def set_notifications(request: HttpRequest, subject: Job | Solution) -> HttpResponse:
    job, solution_id = (subject, subject.solution_id) if isinstance(subject, Job) else (None, subject.pk)
    groups = NotificationGroup.objects.filter(solution=solution_id).prefetch_related("users", "subscriptions")
    rows = [SubscriptionForm(request, group, job) for group in groups]
    posted = [row for row in rows if row.is_bound]
    if request.method == "POST" and all(row.is_valid() for row in posted):
        with reporting(request), transaction.atomic():
            for row in posted:
                operations.subscribe(row.group, job, **row.cleaned_data, by=actor_of(request))
            messages.success(request, f'Saved the notifications of "{subject}".')
            return HttpResponseRedirect(request.path)
    context = {
        "rows": rows,
        "kind": job.kind if job else "solution",
        "unheard": _unheard(job) if job else "",
        "add_url": list_url(NotificationGroup, "add", solution=solution_id, next=request.path),
        "domains": None if job else operations.allowed_domains(solution_id),
    }
    return show(request, "notifications/subscriptions.html", subject, **context)


def unheard_notice(request: HttpRequest, job: Job) -> str:
    if not (text := _unheard(job)):
        return ""
    url = page_of(job, "notifications") if actor_of(request).may(Role.EDITOR, job.solution_id) else ""
    return render_to_string("notifications/unheard.html", {"text": text, "url": url})


def _unheard(job: Job) -> str:
    return why_unheard(job) if Schedule.objects.filter(job=job.pk, published_at__isnull=False).exists() else ""


class DomainsForm(ControlForm):
    mail_domains = ListField(
        checked_domain,
        label="Allowed domains",
        help_text="One on each line, such as example.com. Adding one needs the permission to define connections.",
    )

    def prepare(self) -> None:
        self.initial["mail_domains"] = operations.allowed_domains(self.subjects[0].pk)


def allow_domains(solution: Solution, mail_domains: list[str], *, by: Actor) -> None:
    operations.allow_domains(solution, mail_domains, by=by)


SET_NOTIFICATIONS = Page(
    "notifications",
    set_notifications,
    label="Set notifications",
    role=Role.EDITOR,
    tab=True,
    methods=("GET", "HEAD", "POST"),
    order=70,
)
add(Job, SET_NOTIFICATIONS, Panel(unheard_notice, top=True))
add(
    Solution,
    SET_NOTIFICATIONS,
    Control(
        "mail_domains",
        "Mail domains",
        allow_domains,
        role=Role.EDITOR,
        form=DomainsForm,
        confirm="A mail target sends records only to addresses in these domains. Notifications go to any address.",
        done="Saved the mail domains of {names}.",
        template="notifications/domains.html",
        many=False,
        order=82,
    ),
)
