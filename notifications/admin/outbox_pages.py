"""The outbox, and Home's cards for what cannot leave it."""

from collections.abc import Iterator
from datetime import timedelta
from io import BytesIO
from typing import Any

from django.conf import settings
from django.contrib import admin
from django.db.models import Count, Min, Q
from django.http import FileResponse, Http404, HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from notifications import operations
from notifications.models import NO_SERVER, Message
from notifications.notices import Notice
from streams.definitions.access import Actor
from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.pages import list_url
from streams.definitions.admin.registry import Card, Control, Page, Panel, add, needs_a_person
from streams.definitions.admin.widgets import NOTHING, badge, moment, when
from streams.runs.models import Run

State = Message.State
LOOKS: dict[str, str] = {
    State.STAGED: "queued",
    State.WAITING: "waiting",
    State.SENT: "good",
    State.REFUSED: "bad",
    State.DISCARDED: "cancelled",
}
UNATTENDED_AFTER = timedelta(minutes=10)
NO_WORKER = "No worker has tried to send it. Check that one is running, and has EMAIL_URL."


@admin.register(Message)
class MessageAdmin(ScopedAdmin):
    section, menu_order, menu_icon = "Notify", 20, "mail"
    menu_label = "Outbox"
    empty_text = "Every mail and webhook post passes through here, and stays with its reason until it has left."
    live = True
    list_display = ["subject", "to", "status", "created"]
    list_filter = ["state", "solution"]
    list_select_related = ["group"]
    search_fields = ["subject", "address"]
    change_list_template = "notifications/outbox.html"
    detail_fields = ["to", "solution", "run", "created", "tries", "next_try", "sent"]
    detail_template = "notifications/message.html"

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        return super().changelist_view(request, {"no_server": "" if settings.EMAIL_URL else NO_SERVER})

    def detail_context(self, request: HttpRequest, subject: Message) -> dict[str, Any]:
        return {"notice": Notice(**subject.notice), "look": LOOKS[subject.state]}

    def to(self, message: Message) -> str:
        return message.recipient

    def status(self, message: Message) -> str:
        shown = badge(LOOKS[message.state], message.state)
        if message.reason in ("", NO_SERVER):
            return shown
        return format_html('{} <span class="quiet text">{}</span>', shown, message.reason)

    def created(self, message: Message) -> str:
        return when(message.created_at)

    def sent(self, message: Message) -> str:
        return when(message.sent_at)

    def next_try(self, message: Message) -> str:
        return when(message.next_try_at) if message.state == State.WAITING and message.tries else NOTHING


def download(request: HttpRequest, message: Message) -> FileResponse:
    if message.attachment is None or message.state == State.STAGED:
        raise Http404
    content, name = BytesIO(message.attachment.content), message.attachment.name
    return FileResponse(content, as_attachment=True, filename=name, content_type="application/octet-stream")


def messages_of_run(request: HttpRequest, run: Run) -> str:
    counts = Message.objects.filter(run=run).values_list("state").annotate(Count("pk")).order_by("state")
    badges = [
        badge(LOOKS[state], f"{count:,} {state}", list_url(Message, run__id__exact=run.pk, state__exact=state))
        for state, count in counts
    ]
    return SafeString(f'<h2>Messages</h2><div class="card buttons">{"".join(badges)}</div>' if badges else "")


@needs_a_person(order=60)
def cannot_leave(actor: Actor) -> Iterator[Card]:
    unsent = actor.scope(Message.objects.all())
    stuck = ~Q(error="") | Q(next_try_at__lt=timezone.now() - UNATTENDED_AFTER)
    stuck |= Q() if settings.EMAIL_URL else ~Q(address="")
    for state, rows in ((State.REFUSED, unsent), (State.WAITING, unsent.filter(stuck))):
        found = rows.filter(state=state).aggregate(count=Count("pk"), oldest=Min("pk"))
        if oldest := found["count"] and Message.objects.filter(pk=found["oldest"]).first():
            yield _card(oldest, found["count"])


def _card(oldest: Message, count: int) -> Card:
    url = list_url(Message, state__exact=oldest.state)
    is_refused = oldest.state == State.REFUSED
    fate = ("was refused" if count == 1 else "were refused") if is_refused else "cannot leave"
    # A waiting mail that gets through takes all those with it that wait for the same server.
    try_helps = bool(oldest.error) and oldest.reason != NO_SERVER and (count == 1 or not is_refused)
    return Card(
        f"{count:,} message{'s' * (count > 1)} {fate}",
        oldest.reason or NO_WORKER,
        url=url,
        status=LOOKS[oldest.state],
        word=oldest.state,
        note=f"{'The oldest is to' if count > 1 else 'To'} {oldest.recipient}, {moment(oldest.created_at)}",
        subject=oldest,
        controls=["try_again"] * try_helps,
        links=[("Open the outbox", url)],
    )


add(Run, Panel(messages_of_run, order=70))
add(
    Message,
    Control(
        "try_again",
        "Try now",
        operations.try_again,
        why_not=operations.why_not_change,
        done="Trying {names} again.",
        prominent=True,
        icon="restart",
    ),
    Page(
        "attachment",
        download,
        label="Download the attachment",
        when=lambda message: bool(message.attachment_id) and message.state != State.STAGED,
        icon="download",
    ),
    Control(
        "discard",
        "Discard",
        operations.discard,
        why_not=operations.why_not_change,
        confirm="A discarded message is never sent, and neither are any records that are attached to it.",
        done="Discarded {names}.",
        danger=True,
        order=90,
    ),
)
