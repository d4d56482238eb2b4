"""Importing a document: all of it or none."""

import json
import re
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from hashlib import sha256
from typing import Any

from django.db import transaction

from streams.definitions.access import Actor, enter
from streams.definitions.document import FORMAT, Change, Import, OnConflict, sections, snapshot
from streams.definitions.errors import Forbidden, Invalid, Refused
from streams.definitions.limits import check_size
from streams.definitions.models import Role, Solution
from streams.definitions.names import clean_name
from streams.definitions.solutions import create_solution
from streams.engine.contract import Json
from streams.engine.faults import Fault, path


class NotImported(Invalid):
    def __init__(self, loading: Import) -> None:
        super().__init__(sorted(loading.faults, key=_in_document_order))
        only_refusals = len(loading.refusals) == len(loading.faults)
        self.kind = (Forbidden if Forbidden in loading.refusals else Refused) if only_refusals else Invalid


@dataclass(frozen=True)
class Imported:
    solution: Solution  # After a dry run, a new one does not exist.
    changes: list[Change]

    @property
    def fingerprint(self) -> str:
        return sha256(json.dumps([astuple(change) for change in self.changes]).encode()).hexdigest()


def import_document(
    document: Any,
    *,
    by: Actor,
    on_conflict: OnConflict = OnConflict.FAIL,
    dry_run: bool = False,
    reviewed: str | None = None,
) -> Imported:
    """With `reviewed`, the fingerprint of a dry run, it makes exactly the changes that were shown, or none."""
    check_size(document)
    name, faults = _read_heading(document)
    _solution_to_change(name, by)
    prepared = {key: section.prepare(document[key]) for key, section in sections.items() if key in document}
    with transaction.atomic():
        existing = _solution_to_change(name, by)
        solution = existing or create_solution(name, by=by)
        enter(by, Role.EDITOR, solution.pk)
        before = dict(_entries("", snapshot(solution))) if existing else {}
        loading = Import(solution, on_conflict, by, faults, prepared=prepared)
        _load(loading, document)
        changes = [] if existing else [Change("create", "solution", name, None, name)]
        changes += [*_differences(before, dict(_entries("", snapshot(solution)))), *loading.unseen]
        done = Imported(solution, changes)
        if reviewed is not None and reviewed != done.fingerprint:
            raise Refused(f'"{name}" has been changed since these changes were shown. Look at them again.')
        by.record("imported", solution, solution.pk, after=_by_section(changes))
        if dry_run:
            transaction.set_rollback(True)
    return done


def _by_section(changes: list[Change]) -> dict[str, str]:
    said: dict[str, list[str]] = {}
    for change in changes:
        said.setdefault(change.section, []).append(f'{change.action} "{change.name}"')
    return {section: ", ".join(lines) for section, lines in said.items()}


def _solution_to_change(name: str, by: Actor) -> Solution | None:
    """None if it is to be created."""
    solution = Solution.objects.filter(name=name).first()
    # One message for both, so that it does not give away which solutions there are.
    if not (by.may(Role.EDITOR, solution.pk) if solution else by.has("add_solution")):
        raise Forbidden(f'This needs the editor role in "{name}" or, if that is new, the permission to add solutions.')
    return solution


def _load(loading: Import, document: Json) -> None:
    for section in sorted(sections.values(), key=lambda section: section.turn):
        if section.key in document:
            section.load(loading, document[section.key])
    for finish in loading.later:
        finish()
    if loading.faults:
        raise NotImported(loading)


def _in_document_order(fault: Fault) -> tuple[int, int]:
    key, index = re.match(r"(\w*)(?:\[([0-9]{1,9})\])?", fault.place).groups()  # type: ignore[union-attr]
    return sections[key].position if key in sections else 0, int(index or 0)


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
