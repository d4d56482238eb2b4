"""Checks what people and programs give to the operations, and names every fault with its place."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from notifications.models import Kind
from streams.definitions.connections import LONGEST_URL
from streams.definitions.errors import Invalid
from streams.definitions.names import clean_name
from streams.engine.faults import Fault, path
from streams.engine.mail.addresses import checked_address, checked_domain

MOST_ENTRIES = 500
MOST_MINUTES = 60 * 24 * 31


@dataclass(frozen=True)
class GroupValues:
    name: str
    emails: list[str]
    users: list[str]
    fold_minutes: int
    webhook: str | None


class _Checker:
    def __init__(self) -> None:
        self.faults: list[Fault] = []

    def one(self, place: str, value: Any, check: Callable[[Any], Any]) -> Any:
        try:
            return check(value)
        except ValueError as error:
            self.faults.append(Fault(place, str(error)))
        except Invalid as error:
            self.faults.extend(Fault(place, fault.message) for fault in error.faults)
        return None

    def each(self, place: str, values: object, check: Callable[[str], str]) -> list[str]:
        """Sorted, and each once."""
        if not isinstance(values, list | tuple) or not all(isinstance(value, str) for value in values):
            self.faults.append(Fault(place, "This must be a list of texts."))
        elif len(values) > MOST_ENTRIES:
            self.faults.append(Fault(place, f"This list has at most {MOST_ENTRIES} entries."))
        else:
            return sorted({self.one(path(place, index), value, check) for index, value in enumerate(values)} - {None})
        return []

    def minutes(self, place: str, value: Any, least: int) -> Any:
        if type(value) is not int or not least <= value <= MOST_MINUTES:
            self.faults.append(Fault(place, f"This must be a whole number from {least} to {MOST_MINUTES:,}."))
        return value

    def enforce(self) -> None:
        if self.faults:
            raise Invalid(self.faults)


def group(*, name: object, emails: object, users: object, fold_minutes: object, webhook: object) -> GroupValues:
    check = _Checker()
    values = GroupValues(
        check.one("name", name, clean_name),
        check.each("emails", emails, checked_address),
        check.each("users", users, clean_name),
        check.minutes("fold_minutes", fold_minutes, 0),
        check.one("webhook", webhook, _webhook),
    )
    check.enforce()
    return values


def subscription(events: object, overdue_minutes: object) -> tuple[list[str], int]:
    check = _Checker()
    kinds, minutes = check.each("events", events, _kind), check.minutes("overdue_minutes", overdue_minutes, 1)
    check.enforce()
    return sorted(kinds, key=Kind.values.index), minutes


def domains(names: object) -> list[str]:
    check = _Checker()
    checked = check.each("mail_domains", names, checked_domain)
    check.enforce()
    return checked


def _kind(name: str) -> str:
    if name not in Kind.values:
        raise ValueError(f"Unknown event. The events are: {', '.join(Kind.values)}.")
    return name


def _webhook(url: object) -> str | None:
    if url is None or url == "":
        return url
    if isinstance(url, str) and _is_web_address(url.strip()):
        return url.strip()
    raise ValueError(f"A webhook is an https:// or http:// URL of at most {LONGEST_URL:,} characters.")


def _is_web_address(url: str) -> bool:
    if len(url) > LONGEST_URL or not url.isprintable() or " " in url:
        return False
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
