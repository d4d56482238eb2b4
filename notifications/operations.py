"""Operations on notification groups, subscriptions, allowed domains and the outbox."""

from collections.abc import Iterator

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from notifications import checks, delivery, outbox
from notifications.audience import Audience
from notifications.models import (
    DEFAULT_FOLD_MINUTES,
    DEFAULT_OVERDUE_MINUTES,
    MailDomain,
    Message,
    NotificationGroup,
    Subscription,
)
from notifications.notices import Notice
from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Job, Role, Solution, Stream
from streams.definitions.sealing import seal, unseal
from streams.engine.contract import Json


@transaction.atomic
def save_group(
    group: NotificationGroup,
    *,
    name: object,
    emails: object = (),
    users: object = (),
    fold_minutes: object = DEFAULT_FOLD_MINUTES,
    webhook: object = None,
    await_users: bool = False,
    by: Actor,
) -> None:
    """Create or change. `users` are user names, which must exist unless they are awaited, as an import's are.

    `webhook` is a URL, "" to remove it, or None to leave it as it is.
    """
    is_new = group.pk is None
    enter(by, Role.EDITOR, group.solution_id, *([] if is_new else [group]))
    before = None if is_new else as_entry(group)
    given = checks.group(name=name, emails=emails, users=users, fold_minutes=fold_minutes, webhook=webhook)
    found = User.objects.in_bulk(given.users, field_name="username")
    missing = [username for username in given.users if username not in found]
    if not await_users and (unknown := [username for username in missing if username not in group.awaited_users]):
        raise Invalid.at("users", f'There is no user named "{unknown[0]}".')
    _set_name(group, given.name)
    webhook_change = _set_webhook(group, given.webhook, by)
    group.emails, group.awaited_users, group.fold_minutes = given.emails, missing, given.fold_minutes
    group.save()
    group.users.set(found.values())
    if (after := as_entry(group) | webhook_change) != before:
        by.record("created" if is_new else "changed", group, group.solution_id, before, after)


@transaction.atomic
def delete_group(group: NotificationGroup, *, by: Actor) -> None:
    enter(by, Role.EDITOR, group.solution_id, group)
    _refuse_if_named(group, "deleted")
    by.record("deleted", group, group.solution_id, before=as_entry(group))
    posts = Message.objects.unsent().filter(group=group, address="")
    posts.update(state=Message.State.DISCARDED, error="Its notification group has been deleted.")
    group.delete()


@transaction.atomic
def subscribe(
    group: NotificationGroup,
    job: Job | None,
    events: object,
    *,
    overdue_minutes: object = DEFAULT_OVERDUE_MINUTES,
    by: Actor,
) -> None:
    """Set what the group hears of a stream or group, or with None of the whole solution. No events ends that."""
    enter(by, Role.EDITOR, group.solution_id, group, *filter(None, [job]))
    if job and job.solution_id != group.solution_id:
        raise Invalid.at("to", "A notification group hears only of its own solution.")
    kinds, minutes = checks.subscription(events, overdue_minutes)
    subscription = Subscription.objects.filter(group=group, job=job).first()
    before = subscription and subscription_entry(subscription)
    subscription = subscription or Subscription(group=group, job=job)
    subscription.events, subscription.overdue_minutes = kinds, minutes
    after = subscription_entry(subscription) if kinds else None
    if after == before:
        return
    if after:
        subscription.save()
    else:
        subscription.delete()
    by.record("changed a subscription of", group, group.solution_id, before, after)


@transaction.atomic
def allow_domains(solution: Solution, domains: object, *, by: Actor) -> None:
    """Set the domains to which the solution's mail targets may send records."""
    enter(by, Role.EDITOR, solution.pk, solution)
    before, after = allowed_domains(solution.pk), checks.domains(domains)
    if added := [domain for domain in after if domain not in before]:
        by.require_permission("define_connections")
        MailDomain.objects.bulk_create(MailDomain(solution=solution, name=domain) for domain in added)
    if before != after:
        MailDomain.objects.filter(solution=solution).exclude(name__in=after).delete()
        by.record("changed", solution, solution.pk, {"mail_domains": before}, {"mail_domains": after})


def allowed_domains(solution_id: int) -> list[str]:
    return sorted(MailDomain.objects.filter(solution=solution_id).values_list("name", flat=True))


def send_test(group: NotificationGroup, *, by: Actor) -> list[Message]:
    """Send each member a message now, and give those back with their state and reason. Call it in no transaction."""
    with transaction.atomic():
        enter(by, Role.OPERATOR, group.solution_id, group)
        recipients = Audience(group.solution_id).members(group)
        if not recipients:
            raise Refused(f'"{group}" reaches nobody. Give it an address, a webhook, or a user who has an address.')
        text = f'{by.name} sent this to check that the notification group "{group}" reaches you.'
        notice = Notice(f'Test of "{group}"', text, path=f"/admin/notifications/notificationgroup/{group.pk}/")
        numbers = [outbox.post(recipient, notice).pk for recipient in recipients]
        by.record("sent a test to", group, group.solution_id)
    messages = Message.objects.filter(pk__in=numbers)
    delivery.send_mail(messages)
    delivery.send_posts(messages)
    return list(messages.order_by("pk"))


def why_not_change(message: Message) -> str:
    unsent = message.state in (Message.State.WAITING, Message.State.REFUSED)
    return (
        "" if unsent else f"Only a waiting or refused message can be tried or discarded. This one is {message.state}."
    )


@transaction.atomic
def try_again(message: Message, *, by: Actor) -> None:
    _settle(message, "tried again", by, state=Message.State.WAITING)


@transaction.atomic
def discard(message: Message, *, by: Actor) -> None:
    _settle(message, "discarded", by, state=Message.State.DISCARDED, error=f"Discarded by {by.name}.")


def as_entry(group: NotificationGroup) -> Json:
    """As in the export document, less its subscriptions. The webhook is a secret, and is not in it."""
    entry = {"name": group.name, "emails": group.emails, "users": group.usernames}
    folding = {} if group.fold_minutes == DEFAULT_FOLD_MINUTES else {"fold_minutes": group.fold_minutes}
    return {key: value for key, value in entry.items() if value} | folding


def subscription_entry(subscription: Subscription) -> Json:
    entry: Json = {"to": subscription.job.name} if subscription.job else {}
    entry["events"] = subscription.events
    if subscription.overdue_minutes != DEFAULT_OVERDUE_MINUTES:
        entry["overdue_minutes"] = subscription.overdue_minutes
    return entry


def mail_targets(definition: Json) -> Iterator[Json]:
    """Also of a definition that has not been checked yet."""
    targets = definition.get("targets")
    for target in targets if isinstance(targets, list) else ():
        if isinstance(target, dict) and target.get("kind") == "mail":
            yield target


def streams_that_mail(group: NotificationGroup) -> list[Stream]:
    return [
        stream
        for stream in Stream.objects.filter(solution=group.solution_id, definition__contains='"mail"')
        if any(target.get("notification_group") == group.name for target in mail_targets(stream.definition))
    ]


def _settle(message: Message, action: str, by: Actor, **changes: str) -> None:
    enter(by, Role.OPERATOR, message.solution_id, message)
    if reason := why_not_change(message):
        raise Refused(reason)
    idle = Message.objects.filter(pk=message.pk).unsent().exclude(delivery.in_flight(timezone.now()))
    if not idle.update(next_try_at=timezone.now(), **changes):
        raise Refused("This message is being sent. Look at it again in a moment.")
    by.record(action, message, message.solution_id, after={"to": message.recipient})
    message.refresh_from_db()


def _set_name(group: NotificationGroup, name: str) -> None:
    if group.pk and name == group.name:
        return
    if NotificationGroup.objects.filter(solution=group.solution_id, name=name).exists():
        raise Refused(f'The solution already has a notification group named "{name}". Choose another name.')
    if group.pk:
        _refuse_if_named(group, "renamed")
    group.name = name


def _set_webhook(group: NotificationGroup, url: str | None, by: Actor) -> Json:
    """Says what changed, for the activity."""
    if url is None or not (url or group.sealed_webhook):
        return {}
    if url:
        by.require_permission("define_connections")
        if group.sealed_webhook and unseal(group.sealed_webhook) == url:
            return {}
    group.sealed_webhook = seal(url) if url else ""
    return {"webhook": "set" if url else "removed"}


def _refuse_if_named(group: NotificationGroup, fate: str) -> None:
    if streams := streams_that_mail(group):
        names = ", ".join(f'"{stream}"' for stream in streams)
        raise Refused(f'"{group}" cannot be {fate} while it gets records from a mail target of {names}.')
