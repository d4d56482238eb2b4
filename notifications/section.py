"""The `notification_groups` and `mail_domains` sections of the export document."""

from copy import deepcopy
from functools import partial
from typing import Any

from notifications import checks, operations
from notifications.models import DEFAULT_OVERDUE_MINUTES, NotificationGroup, Subscription
from notifications.operations import mail_targets
from streams.definitions.access import Actor
from streams.definitions.document import Import, OnConflict, Section, by_name, refuse_unknown_keys, register
from streams.definitions.errors import Invalid
from streams.definitions.models import Job, Solution, Stream
from streams.definitions.stream_section import follow_copies
from streams.engine.contract import Json
from streams.engine.faults import Fault, path

NAMESPACE = "notification group"
KEYS = ("emails", "users", "fold_minutes", "webhook")
SUBSCRIPTION_KEYS = ("to", "events", "overdue_minutes")


def export_groups(solution: Solution, only: Stream | None) -> list[Json]:
    groups = NotificationGroup.objects.filter(solution=solution).prefetch_related("users")
    subscriptions = Subscription.objects.filter(group__solution=solution).select_related("job")
    if only:
        groups = groups.filter(name__in=[target.get("notification_group") for target in mail_targets(only.definition)])
        subscriptions = subscriptions.filter(job=only.pk)
    entries = {group.pk: operations.as_entry(group) for group in groups}
    for subscription in sorted(subscriptions, key=_by_job_name):
        if entry := entries.get(subscription.group_id):
            entry.setdefault("subscriptions", []).append(operations.subscription_entry(subscription))
    return by_name(list(entries.values()))


def load_groups(loading: Import, listed: Any) -> None:
    """Groups load before the streams whose targets name them, and their subscriptions after."""
    for place, name, entry in list(loading.entries("notification_groups", listed, NAMESPACE)):
        subscriptions, group = entry.pop("subscriptions", []), None
        with loading.at(place, (NAMESPACE, name)):
            group = _load_group(loading, name, entry)
        loading.later.append(partial(_load_subscriptions, loading, path(place, "subscriptions"), group, subscriptions))


def set_subscriptions(group: NotificationGroup, listed: Any, *, by: Actor) -> None:
    """Exactly these, where an import only adds. Call it in a transaction."""
    loading = Import(group.solution, OnConflict.REPLACE, by)
    subjects = _load_subscriptions(loading, "subscriptions", group, listed)
    if loading.faults:
        raise Invalid(loading.faults)
    for subscription in Subscription.objects.filter(group=group).select_related("job"):
        if subscription.job not in subjects:
            operations.subscribe(group, subscription.job, [], by=by)


def with_copied_groups(loading: Import, definition: Json) -> Json:
    if not any(mail_targets(definition)):
        return definition
    definition = deepcopy(definition)
    for target in mail_targets(definition):
        if isinstance(name := target.get("notification_group"), str):
            target["notification_group"] = loading.name_of(NAMESPACE, name)
    return definition


def export_domains(solution: Solution, only: Stream | None) -> list[str]:
    return [] if only and not any(mail_targets(only.definition)) else operations.allowed_domains(solution.pk)


def load_domains(loading: Import, listed: Any) -> None:
    with loading.at(""):
        domains = {*operations.allowed_domains(loading.solution.pk), *checks.domains(listed)}
        with loading.at("mail_domains"):
            operations.allow_domains(loading.solution, list(domains), by=loading.by)


def _by_job_name(subscription: Subscription) -> tuple[str, str]:
    name = subscription.job.name if subscription.job else ""
    return name.casefold(), name


def _load_group(loading: Import, name: str, entry: Json) -> NotificationGroup:
    refuse_unknown_keys(entry, KEYS)
    groups = NotificationGroup.objects.filter(solution=loading.solution)
    name, replaces = loading.claim(NAMESPACE, name, lambda name: groups.filter(name=name).exists())
    group = groups.get(name=name) if replaces else NotificationGroup(solution=loading.solution)
    operations.save_group(group, name=name, **entry, await_users=True, by=loading.by)
    return group


def _load_subscriptions(loading: Import, place: str, group: NotificationGroup | None, listed: Any) -> set[Job | None]:
    """Gives what they are to. Without a group, whose own entry had faults, they are only checked."""
    if not isinstance(listed, list) or not all(isinstance(entry, dict) for entry in listed):
        loading.faults.append(Fault(place, 'This must be a list of objects with "to" and "events".'))
        return set()
    heard: dict[Job | None, list[str]] = {}
    waits: dict[Job | None, int] = {}
    for index, entry in enumerate(listed):
        with loading.at(path(place, index)):
            refuse_unknown_keys(entry, SUBSCRIPTION_KEYS)
            minutes = entry.get("overdue_minutes", DEFAULT_OVERDUE_MINUTES)
            events, minutes = checks.subscription(entry.get("events"), minutes)
            to = entry.get("to")
            if isinstance(to, str) and ("job", to) in loading.failed:
                continue
            job = _subject(loading, to)
            # Entries for the same thing add up.
            heard[job] = list({*heard.get(job, []), *events})
            if "overdue_minutes" in entry and waits.setdefault(job, minutes) != minutes:
                raise Invalid.at("overdue_minutes", "An earlier subscription to the same thing has another time.")
            if group:
                operations.subscribe(group, job, heard[job], overdue_minutes=waits.get(job, minutes), by=loading.by)
    return set(heard)


def _subject(loading: Import, to: object) -> Job | None:
    """None is the whole solution."""
    if to is None:
        return None
    if not isinstance(to, str):
        raise Invalid.at("to", "This must be the name of a stream or group. Leave it out for the whole solution.")
    job = Job.objects.filter(solution=loading.solution, name=loading.name_of("job", to)).first()
    if job is None and to != loading.solution.name:
        raise Invalid.at("to", f'There is no stream or group named "{to}".')
    return job


follow_copies.append(with_copied_groups)
register(Section("notification_groups", position=30, turn=20, export=export_groups, load=load_groups))
register(Section("mail_domains", position=35, turn=20, export=export_domains, load=load_domains))
