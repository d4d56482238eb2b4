"""The export document's sections. Each package registers its own, with how to export and import it."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

from django.db import transaction

from streams.definitions.access import Actor, enter
from streams.definitions.errors import Declined, Invalid, Refused
from streams.definitions.models import Job, Role, Solution, Stream
from streams.definitions.names import clean_name, copy_name
from streams.engine.contract import Json
from streams.engine.faults import Fault, path, within

FORMAT = "headrace/1"
MOST_ENTRIES = 5_000


class OnConflict(StrEnum):
    FAIL = "fail"
    REPLACE = "replace"
    COPY = "copy"


@dataclass(frozen=True)
class Change:
    action: Literal["create", "change", "remove", "unpublish"]
    section: str
    name: str
    before: Any = None
    after: Any = None

    def __str__(self) -> str:
        return f'{self.action} {self.section}: "{self.name}"'


@dataclass(frozen=True)
class JobValue:
    """The value of a job key in an entry. Without a job, whose own entry had faults, it is only checked."""

    place: str
    job: Job | None
    value: Any


@dataclass
class Import:
    """One document on its way in. Sections load their entries through the ordinary operations."""

    solution: Solution
    on_conflict: OnConflict
    by: Actor
    faults: list[Fault] = field(default_factory=list)
    # For each namespace, the document's names and what they are called in the solution. They differ for copies.
    names: dict[str, dict[str, str]] = field(default_factory=dict)
    # Namespace and name of entries with faults. What refers to one of them is not a further fault.
    failed: set[tuple[str, str]] = field(default_factory=set)
    # What a section leaves until all others have loaded.
    later: list[Callable[[], object]] = field(default_factory=list)
    # The kind of each fault that is no mistake in the document: Refused or Forbidden.
    refusals: list[type[Declined]] = field(default_factory=list)
    # Changes that comparing two exports does not show.
    unseen: list[Change] = field(default_factory=list)
    # What each section's `prepare` gave.
    prepared: dict[str, Any] = field(default_factory=dict)

    @contextmanager
    def at(self, place: str, entry: tuple[str, str] | None = None) -> Iterator[None]:
        """Undo what an operation did before it declined, note why, and go on to find the next fault."""
        with self.checking(place, entry), transaction.atomic():
            yield

    @contextmanager
    def checking(self, place: str, entry: tuple[str, str] | None = None) -> Iterator[None]:
        """As `at`, for what writes nothing."""
        try:
            yield
        except Declined as error:
            if isinstance(error, Invalid):
                self.faults.extend(within(place, error.faults))
            else:
                self.faults.append(Fault(place, str(error)))
                self.refusals.append(type(error))
            if entry:
                self.failed.add(entry)

    def entries(self, place: str, listed: Any, namespace: str) -> Iterator[tuple[str, str, Json]]:
        """The place, name and other keys of each entry in a list of named things."""
        if not isinstance(listed, list) or len(listed) > MOST_ENTRIES:
            self.faults.append(Fault(place, f"This must be a list, of at most {MOST_ENTRIES:,} entries."))
            return
        names = self.names.setdefault(namespace, {})
        for index, entry in enumerate(listed):
            try:
                if not isinstance(entry, dict):
                    raise Invalid.at("", "This must be an object with a name.")
                name = clean_name(entry.get("name"))
                if name in names:
                    raise Invalid.at("name", f'The document uses the name "{name}" twice.')
            except Invalid as error:
                self.faults.extend(within(path(place, index), error.faults))
                continue
            names[name] = name
            yield path(place, index), name, {key: value for key, value in entry.items() if key != "name"}

    def claim(self, namespace: str, name: str, taken: Callable[[str], bool]) -> tuple[str, bool]:
        """Settle a conflict of names: the name to use, and whether that replaces what has it."""
        if not taken(name):
            return name, False
        if self.on_conflict == OnConflict.REPLACE:
            return name, True
        if self.on_conflict == OnConflict.FAIL:
            raise Refused(f'"{name}" already exists in the solution. On conflict, choose "replace" or "copy".')
        names = self.names[namespace]
        names[name] = copy_name(name, lambda candidate: candidate in names or taken(candidate))
        return names[name], False

    def name_of(self, namespace: str, name: str) -> str:
        return self.names.get(namespace, {}).get(name, name)

    def job_exists(self, name: str) -> bool:
        return Job.objects.filter(solution=self.solution, name=name).exists()

    def load_job_keys(self, taken: Sequence[tuple[str, Job | None, Json]]) -> None:
        """Load what `take_job_keys` took from a section's entries, given with the place and job of each."""
        for key, job_key in job_keys.items():
            job_key.load(
                self, [JobValue(path(at, key), job, values[key]) for at, job, values in taken if key in values]
            )


@dataclass(frozen=True)
class Section:
    key: str
    position: int  # In the document.
    turn: int  # When it loads. A section loads after those that it refers to.
    export: Callable[[Solution, Stream | None], Any]  # With a stream, only what that stream needs.
    load: Callable[[Import, Any], None]
    # Slow checks that need no database. They run before the transaction, for which every run has to wait.
    prepare: Callable[[Any], Any] = lambda content: None


@dataclass(frozen=True)
class JobKey:
    """A key that a higher package adds to the entries of streams and groups."""

    export: Callable[[Solution], dict[int, Any]]  # By job id.
    load: Callable[[Import, list[JobValue]], None]


sections: dict[str, Section] = {}
job_keys: dict[str, JobKey] = {}


def register(section: Section) -> None:
    sections[section.key] = section


def refuse_unknown_keys(entry: Json, known: Collection[str]) -> None:
    if unknown := [Fault(key, "Unknown key.") for key in entry if key not in known]:
        raise Invalid(unknown)


def take_job_keys(entry: Json) -> Json:
    return {key: entry.pop(key) for key in job_keys if key in entry}


def job_entries(solution: Solution, bodies: dict[Job, Json]) -> list[Json]:
    added = {key: job_key.export(solution) for key, job_key in job_keys.items()}
    return by_name(
        [
            {"name": job.name, **body, **{key: values[job.pk] for key, values in added.items() if job.pk in values}}
            for job, body in bodies.items()
        ]
    )


def by_name(entries: list[Json]) -> list[Json]:
    """Sorted here, because databases disagree on the order of names."""
    return sorted(entries, key=lambda entry: (entry["name"].casefold(), entry["name"]))


def snapshot(solution: Solution, stream: Stream | None = None) -> Json:
    document: Json = {"format": FORMAT, "solution": solution.name}
    for section in sorted(sections.values(), key=lambda section: section.position):
        if content := section.export(solution, stream):
            document[section.key] = content
    return document


@transaction.atomic
def export_document(solution: Solution, stream: Stream | None = None, *, by: Actor) -> Json:
    enter(by, Role.VIEWER, solution.pk, solution, *filter(None, [stream]))  # So that it shows one moment.
    by.record("exported", stream or solution, solution.pk)
    return snapshot(solution, stream)


def as_text(document: Any) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
