"""Who hears of what."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils.crypto import salted_hmac

from notifications.models import Kind, NotificationGroup, Subscription
from streams.definitions.models import Job, Member
from streams.definitions.sealing import unseal
from streams.engine.mail.addresses import checked_address
from streams.runs.kinds import streams_of


@dataclass(frozen=True)
class Recipient:
    key: str  # The same for one address or webhook, through whichever group it is reached.
    group: NotificationGroup
    address: str = ""  # Empty for a webhook.
    user_number: int | None = None


def viewers(*solution_ids: int) -> QuerySet[User]:
    """The staff who may see the solution, or one of several."""
    members = Member.objects.filter(solution__in=solution_ids)
    in_group = User.objects.filter(groups__in=members.values("group"))
    allowed = Q(is_superuser=True) | Q(pk__in=members.values("user")) | Q(pk__in=in_group.values("pk"))
    return User.objects.filter(allowed, is_active=True, is_staff=True)


def address_of(user: User) -> str:
    try:
        return checked_address(user.email)
    except ValueError:
        return ""


class Audience:
    """A solution's subscribers, read once."""

    def __init__(self, solution_id: int) -> None:
        self.solution_id = solution_id
        self._members: dict[int, list[Recipient]] = {}

    @cached_property
    def subscriptions(self) -> list[Subscription]:
        rows = Subscription.objects.filter(group__solution=self.solution_id)
        return list(rows.select_related("group").order_by("group", "pk"))

    def of(self, kind: str, jobs: Collection[int | None]) -> dict[str, Recipient]:
        """Who has subscribed to this kind of event, for one of the jobs or for the whole solution."""
        return self.where(kind, _covers(jobs))

    def hears(self, kind: str, job: int) -> bool:
        """Whether anybody has. It reads no further than the first group with a member."""
        return any(self._recipients(kind, _covers({job})))

    def where(self, kind: str, matches: Callable[[Subscription], bool]) -> dict[str, Recipient]:
        return _once_each(self._recipients(kind, matches))

    def _recipients(self, kind: str, matches: Callable[[Subscription], bool]) -> Iterator[Recipient]:
        groups = (each.group for each in self.subscriptions if kind in each.events and matches(each))
        return (recipient for group in groups for recipient in self.members(group))

    def members(self, group: NotificationGroup) -> list[Recipient]:
        if group.pk not in self._members:
            self._members[group.pk] = list(_once_each(self._members_of(group)).values())
        return self._members[group.pk]

    def _members_of(self, group: NotificationGroup) -> Iterator[Recipient]:
        for address in group.emails:
            yield Recipient(address, group, address)
        named = Q(pk__in=group.users.values("pk")) | Q(username__in=group.awaited_users)
        for user in viewers(self.solution_id).filter(named).order_by("pk"):
            if address := address_of(user):
                yield Recipient(address, group, address, user.pk)
        if group.sealed_webhook:
            url = unseal(group.sealed_webhook) or group.sealed_webhook
            yield Recipient(salted_hmac("headrace.webhook", url, algorithm="sha256").hexdigest(), group)


def _covers(jobs: Collection[int | None]) -> Callable[[Subscription], bool]:
    return lambda subscription: subscription.job_id is None or subscription.job_id in jobs


def _once_each(recipients: Iterable[Recipient]) -> dict[str, Recipient]:
    """Where groups share a recipient, the shortest cool-down counts."""
    found: dict[str, Recipient] = {}
    for recipient in recipients:
        first = found.setdefault(recipient.key, recipient)
        if recipient.group.fold_minutes < first.group.fold_minutes:
            found[recipient.key] = replace(first, group=recipient.group)
    return found


def why_deaf(group: NotificationGroup) -> Iterator[str]:
    """The group's users who get nothing, each with the reason."""
    users = User.objects.in_bulk(group.usernames, field_name="username")
    allowed = set(viewers(group.solution_id).filter(username__in=users).values_list("username", flat=True))
    for name in group.usernames:
        if name not in users:
            yield f'"{name}" gets nothing: there is no such user.'
        elif not users[name].is_active:
            yield f'"{name}" gets nothing: the user is inactive.'
        elif name not in allowed:
            yield f'"{name}" gets nothing: the user may not see the solution.'
        elif not address_of(users[name]):
            yield f'"{name}" gets nothing: the user has no valid mail address.'


def why_unheard(job: Job) -> str:
    """Says so if nobody would hear the job fail, or fail at some of its streams."""
    audience = Audience(job.solution_id)
    if audience.hears(Kind.FAILED, job.pk):
        return ""
    streams = streams_of(job)
    unheard = [f'"{stream}"' for stream in streams if not audience.hears(Kind.FAILED, stream.pk)]
    if len(unheard) == len(streams):
        return f'Nobody would hear if "{job}" failed.'
    return f'Nobody would hear if "{job}" failed at {", ".join(unheard)}.' if unheard else ""
