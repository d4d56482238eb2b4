"""Notification groups with their subscriptions, the domains that mail targets may send to, and the outbox."""

from io import BytesIO
from typing import Any

from django.http import FileResponse
from rest_framework import serializers
from rest_framework.exceptions import NotFound

from notifications import operations, section
from notifications.models import Message, NotificationGroup
from streams.definitions.access import Actor
from streams.definitions.api.editing import editable
from streams.definitions.api.protocol import Id, Input
from streams.definitions.api.resources import Filter, Resource, Shown
from streams.definitions.api.routing import BYTES, Call
from streams.definitions.api.solutions import solutions
from streams.definitions.document import refuse_unknown_keys
from streams.definitions.models import Role, Solution
from streams.engine.contract import Json


class NotificationGroupSerializer(Shown):
    """Beside these fields, a notification group has the keys of its entry in the export document."""

    has_webhook = serializers.SerializerMethodField(help_text="Its URL is a secret.")

    class Meta:
        model = NotificationGroup
        fields = ["id", "name", "solution", "has_webhook"]

    def get_has_webhook(self, group: NotificationGroup) -> bool:
        return bool(group.sealed_webhook)

    def entry(self, row: NotificationGroup) -> Json:
        subscriptions = [operations.subscription_entry(each) for each in row.subscriptions.all()]
        return {**operations.as_entry(row), "subscriptions": sorted(subscriptions, key=lambda each: each.get("to", ""))}


def save_group(group: NotificationGroup, name: object, entry: Json, by: Actor) -> NotificationGroup:
    subscriptions = entry.pop("subscriptions", [])
    refuse_unknown_keys(entry, section.KEYS)
    operations.save_group(group, name=name, **entry, by=by)
    section.set_subscriptions(group, subscriptions, by=by)
    return group


notification_groups = Resource(
    "notification-groups",
    NotificationGroup.objects.prefetch_related("users", "subscriptions__job"),
    NotificationGroupSerializer,
)
editable(notification_groups, "NotificationGroupEntry", save_group, operations.delete_group)


class MessageSerializer(Shown):
    recipient = serializers.CharField()
    reason = serializers.CharField(help_text="Why it has not left.")

    class Meta:
        model = Message
        fields = ["id", "solution", "subject", "recipient", "state", "reason", "run", "tries", "created_at", "sent_at"]


class SentSerializer(serializers.Serializer[Any]):
    messages = MessageSerializer(many=True)


@notification_groups.route("POST", "test", role=Role.OPERATOR, gives=SentSerializer)
def send_test(call: Call, group: NotificationGroup) -> Json:
    """Send each member a message now, and say what became of it."""
    return {"messages": operations.send_test(group, by=call.by)}


outbox = Resource(
    "outbox",
    Message.objects.select_related("group").order_by("-pk"),
    MessageSerializer,
    filters={
        "name": Filter(str, "subject", "The exact subject."),
        "state": Filter(Message.State, "state"),
        "address": Filter(str, "address"),
        "run": Filter(Id, "run"),
    },
)


@outbox.route("GET", "attachment", gives=BYTES)
def attachment(call: Call, message: Message) -> FileResponse:
    """Download the records that a mail target attached to a message."""
    if message.attachment is None or message.state == Message.State.STAGED:
        raise NotFound("This message has no attachment, or its step has not committed yet.")
    return FileResponse(
        BytesIO(message.attachment.content), as_attachment=True, filename=message.attachment.name, content_type=BYTES
    )


@outbox.route("POST", "retry", role=Role.OPERATOR, gives=outbox)
def try_again(call: Call, message: Message) -> Message:
    """Try a waiting or refused message now."""
    operations.try_again(message, by=call.by)
    return message


@outbox.route("POST", "discard", role=Role.OPERATOR, gives=outbox)
def discard(call: Call, message: Message) -> Message:
    """Decide that a waiting or refused message is not sent."""
    operations.discard(message, by=call.by)
    return message


class NewMailDomains(Input):
    mail_domains: list[str]


class MailDomainsSerializer(serializers.Serializer[Any]):
    mail_domains = serializers.ListField(child=serializers.CharField())


@solutions.route("GET", "mail-domains", gives=MailDomainsSerializer)
def mail_domains(call: Call, solution: Solution) -> Json:
    """The domains to which the solution's mail targets may send records."""
    return {"mail_domains": operations.allowed_domains(solution.pk)}


@solutions.route("PUT", "mail-domains", role=Role.EDITOR, body=NewMailDomains, gives=MailDomainsSerializer)
def allow_domains(call: Call, solution: Solution) -> Json:
    """Allow exactly these domains. Adding one needs the permission to define connections."""
    operations.allow_domains(solution, call.body.mail_domains, by=call.by)
    return mail_domains(call, solution)
