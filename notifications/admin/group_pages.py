"""Notification groups."""

from collections.abc import Callable, Sequence
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from groups.models import Group
from notifications import checks, operations
from notifications.audience import viewers, why_deaf
from notifications.models import NO_SERVER, Kind, Message, NotificationGroup, Subscription
from streams.definitions.access import Actor
from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.pages import actor_of, list_url, url_at, url_of
from streams.definitions.admin.registry import Control, Link, add
from streams.definitions.admin.widgets import NOTHING
from streams.definitions.models import Job, Role, Solution, Stream
from streams.engine.mail.addresses import checked_address, listed

MOST_NAMED = 3


class ListField(forms.CharField):
    """Entries on lines of their own, or with commas between them."""

    widget = forms.Textarea(attrs={"rows": 4, "spellcheck": "false"})

    def __init__(self, check: Callable[[str], str], **options: Any) -> None:
        super().__init__(required=False, **options)
        self.check = check

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        try:
            return [self.check(entry) for entry in listed(super().clean(value))]
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class GroupForm(forms.ModelForm):
    emails = ListField(checked_address, label="Addresses", help_text="One on each line.")
    usernames = forms.MultipleChoiceField(
        label="Staff users",
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="They get mail for as long as they are active and may see the solution.",
    )
    fold_minutes = forms.IntegerField(
        label="Fold repeats for",
        min_value=0,
        max_value=checks.MOST_MINUTES,
        initial=NotificationGroup().fold_minutes,
        help_text="Minutes. The first is sent at once, and the number of repeats afterwards. 0 sends each one.",
    )
    webhook = forms.CharField(
        required=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        help_text="The URL of a Slack or Teams webhook. It is a secret, and is not shown again.",
    )
    remove_webhook = forms.BooleanField(label="Remove the webhook", required=False)

    class Meta:
        model = NotificationGroup
        fields = ["solution", "name", "emails", "fold_minutes"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        group, fields = self.instance, self.fields
        solution: Any = fields.get("solution")
        solutions = [group.solution_id] if group.pk else list(solution.queryset.values_list("pk", flat=True))
        if len(solutions) == 1:
            self.initial.setdefault("solution", solutions[0])
        self.initial["usernames"] = group.usernames if group.pk else []
        labels = {name: name for name in self.initial["usernames"]}
        labels |= {user.username: f"{user.username} ({user.email or 'no address'})" for user in viewers(*solutions)}
        users: Any = fields["usernames"]
        users.choices = sorted(labels.items())
        if group.sealed_webhook:
            fields["webhook"].help_text = "A webhook is set. Leave this empty to keep it."


@admin.register(NotificationGroup)
class NotificationGroupAdmin(ScopedAdmin):
    section, menu_order, menu_icon = "Notify", 10, "bell"
    empty_text = "A notification group is a mailing list. It hears of failures, or gets a mail target's records."
    can_add = can_change = True
    form = GroupForm
    change_form_template = "notifications/group_form.html"
    list_display = ["name", "solution", "members", "hears_of"]
    list_filter = ["solution"]
    list_select_related = ["solution"]
    search_fields = ["name", "emails"]
    detail_fields = ["solution", "repeats", "has_webhook"]
    detail_template = "notifications/group.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).prefetch_related("users", "subscriptions__job")

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        webhook = ["webhook"] * actor_of(request).has("define_connections")
        webhook += ["remove_webhook"] * bool(obj and obj.sealed_webhook)
        return [*([] if obj else ["solution"]), "name", "emails", "usernames", "fold_minutes", *webhook]

    def save(self, subject: NotificationGroup | None, data: dict[str, Any], by: Actor) -> NotificationGroup:
        group = subject or NotificationGroup(solution=data["solution"])
        webhook = data["webhook"] or ("" if data["remove_webhook"] else None)
        values = {name: data[name] for name in ("name", "emails", "fold_minutes")}
        operations.save_group(group, **values, users=data["usernames"], webhook=webhook, by=by)
        return group

    def detail_context(self, request: HttpRequest, subject: NotificationGroup) -> dict[str, Any]:
        subscriptions = sorted(subject.subscriptions.all(), key=lambda each: each.job.name if each.job else "")
        return {
            "warnings": [*[NO_SERVER] * (not settings.EMAIL_URL), *why_deaf(subject)],
            "subscriptions": [(each, page_of(each.job or subject.solution), events_of(each)) for each in subscriptions],
            "senders": operations.streams_that_mail(subject),
            "may_edit": actor_of(request).may(Role.EDITOR, subject.solution_id),
        }

    def members(self, group: NotificationGroup) -> str:
        return members_of(group) or NOTHING

    def hears_of(self, group: NotificationGroup) -> str:
        names = [each.job.name if each.job else "The whole solution" for each in group.subscriptions.all()]
        return _first_few(sorted(names)) or NOTHING

    def repeats(self, group: NotificationGroup) -> str:
        return f"Folded for {group.fold_minutes:,} min" if group.fold_minutes else "Each is sent"

    @admin.display(description="Webhook")
    def has_webhook(self, group: NotificationGroup) -> str:
        return "Set" if group.sealed_webhook else "None"


def members_of(group: NotificationGroup) -> str:
    return _first_few([*group.emails, *group.usernames, *["a webhook"] * bool(group.sealed_webhook)])


def events_of(subscription: Subscription) -> str:
    late = {Kind.OVERDUE.value: f"overdue after {subscription.overdue_minutes:,} min"}
    return ", ".join(late.get(event, Kind(event).label.lower()) for event in subscription.events)


def page_of(subject: Job | Solution, page: str = "") -> str:
    if isinstance(subject, Solution):
        return url_of(subject, page)
    return url_at(Group if subject.kind == Job.Kind.GROUP else Stream, subject.pk, page)


def _first_few(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def _results_of_test(group: NotificationGroup, messages: Sequence[Message]) -> str:
    return list_url(Message, id__gte=messages[0].pk, id__lte=messages[-1].pk)


add(
    NotificationGroup,
    Control(
        "test",
        "Send test",
        operations.send_test,
        done="Tested {names}. The outbox shows what became of each message.",
        then=_results_of_test,
        many=False,
        prominent=True,
        icon="mail",
        order=10,
    ),
    Link("Edit", lambda group: url_of(group, "change"), role=Role.EDITOR, prominent=True, icon="edit", order=20),
    Control(
        "delete",
        "Delete",
        operations.delete_group,
        role=Role.EDITOR,
        confirm="The notification group and its subscriptions are deleted for good.",
        done="Deleted {names}.",
        danger=True,
        order=90,
    ),
)
