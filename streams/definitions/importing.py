"""Importing a document: all of it or none."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from django.db import transaction

from streams.definitions.access import Actor, enter
from streams.definitions.document import FORMAT, Import, OnConflict, sections, snapshot
from streams.definitions.errors import Invalid
from streams.definitions.limits import check_size
from streams.definitions.models import Role, Solution
from streams.definitions.names import clean_name
from streams.definitions.solutions import create_solution
from streams.engine.contract import Json
from streams.engine.faults import Fault, path


@dataclass(frozen=True)
class Change:
    action: Literal["create", "change", "remove"]
    section: str
    name: str
    before: Any
    after: Any

    def __str__(self) -> str:
        return f'{self.action} {self.section}: "{self.name}"'


@dataclass(frozen=True)
class Imported:
    solution: Solution  # After a dry run, a new one does not exist.
    changes: list[Change]


@transaction.atomic
def import_document(
    document: Any, *, by: Actor, on_conflict: OnConflict = OnConflict.FAIL, dry_run: bool = False
) -> Imported:
    check_size(document)
    name, faults = _read_heading(document)
    existing = Solution.objects.filter(name=name).first()
    solution = existing or create_solution(name, by=by)
    enter(by, Role.EDITOR, solution.pk)
    before = dict(_entries("", snapshot(solution))) if existing else {}
    loading = Import(solution, on_conflict, by, faults)
    for section in sorted(sections.values(), key=lambda section: section.turn):
        if section.key in document:
            section.load(loading, document[section.key])
    for finish in loading.later:
        finish()
    if faults:
        raise Invalid(faults)
    changes = [] if existing else [Change("create", "solution", name, None, name)]
    changes.extend(_differences(before, dict(_entries("", snapshot(solution)))))
    by.record("imported", solution, solution.pk, after=[str(change) for change in changes])
    if dry_run:
        transaction.set_rollback(True)
    return Imported(solution, changes)


def _read_heading(document: Any) -> tuple[str, list[Fault]]:
    if not isinstance(document, dict):
        raise Invalid.at("", f'A document is an object that starts with "format": "{FORMAT}".')
    known = ["format", "solution", *sections]
    faults = [Fault(key, f"Unknown key. The keys are: {', '.join(known)}.") for key in document if key not in known]
    if document.get("format") != FORMAT:
        faults.append(Fault("format", f'This must be "{FORMAT}", the format that this version of Headrace reads.'))
    try:
        return clean_name(document.get("solution"), "solution"), faults
    except Invalid as error:
        raise Invalid([*faults, *error.faults]) from None


def _entries(place: str, part: Any) -> Iterator[tuple[tuple[str, str], Any]]:
    if isinstance(part, dict):
        for key, value in part.items():
            yield from _entries(path(place, key), value)
    elif isinstance(part, list):
        for entry in part:
            yield (place, entry["name"] if isinstance(entry, dict) else entry), entry
    elif "." in place:
        yield (place, part), part


def _differences(before: dict[tuple[str, str], Json], after: dict[tuple[str, str], Json]) -> Iterator[Change]:
    for key in {**after, **before}:
        old, new = before.get(key), after.get(key)
        if json.dumps(old) != json.dumps(new):
            yield Change("create" if old is None else "remove" if new is None else "change", *key, old, new)
