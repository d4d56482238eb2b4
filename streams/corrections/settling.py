"""Brings the queue up to date with a load's outcome, in the transaction that commits its data."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import orjson

from streams.corrections import bulk
from streams.corrections.models import UNSETTLED, Change, Correction, State, error_key, packed
from streams.corrections.outputs import Outputs
from streams.corrections.owners import Owner, owner_of
from streams.corrections.reprocessing import due_in
from streams.engine.contract import Amendment, Reject
from streams.runs.staging import Load
from streams.runs.transitions import note
from streams.runs.turn import Turn, storable

NEW_CORRECTIONS = "new_corrections"
ERROR = ("element", "cause", "error", "reason", "field", "file", "line")
CONTENT = ("content_json", "layout_json")
STANDING = ("status", "dates", "reprocessing_number")
Action = Change.Action

_often_storable = lru_cache(maxsize=256)(storable)


class Whole(NamedTuple):
    """An entry of a whole record, as it was before this load."""

    pk: int
    element: str
    fingerprint: str
    status: str
    dates: str
    reprocessing_number: int | None
    edited: bool
    reason: str
    file: str
    line: int | None


class Settlement:
    def __init__(self, turn: Turn, load: Load) -> None:
        self.turn, self.load, self.day = turn, load, turn.business_date.isoformat()
        self.passed = {amendment.entry: amendment for amendment in load.work.amendments}
        self.met = set(load.outcome.amended)
        self.fed = {pk for pk in self.met if not self.passed[pk].fingerprint}
        # A run that only feeds in corrected records reads whole ones as references, and writes none of them.
        self.writes_whole = not self.fed or load.work.rerun_whole
        whole = map(Whole._make, Correction.objects.whole_of(load.owner).values_list(*Whole._fields).iterator())
        self.unseen = {(entry.element, entry.fingerprint): entry for entry in whole}
        self.whole_ids = {entry.pk for entry in self.unseen.values()}
        self.new = 0
        self._outputs: dict[str, Outputs] = {}
        self._layout: tuple[Any, str] = None, packed(None)

    def store(self) -> None:
        for rejects in bulk.batches(self.load.outcome.rejects):
            self._take(rejects)
        for delivered in bulk.batches(sorted(self.fed)):
            Correction.objects.among(delivered).update(status=State.RESOLVED, reprocessing_number=None)
            self._record(Action.DELIVERED, delivered)
        if self.writes_whole:
            # By id, which is the order on disk.
            for entries in bulk.batches(sorted(self.unseen.values())):
                self._no_longer_rejected(entries)
        if self.new:
            records = "1 rejected record" if self.new == 1 else f"{self.new:,} rejected records"
            message = f'"{self.load.label or self.turn.stream}" has {records} to correct.'
            note(self.turn.run, message, kind=NEW_CORRECTIONS, level="warning", step=self.turn.step, announce=True)

    def _take(self, rejects: list[Reject]) -> None:
        new, fed_again, known = [], [], []
        for reject in rejects:
            if entry := self.unseen.pop((self._name(reject.element), reject.fingerprint), None):
                known.append((entry, reject))
            elif reject.entry in self.fed and not reject.fingerprint:
                self.fed.remove(reject.entry)
                fed_again.append((reject.entry, reject))
            else:
                new.append(reject)
        self._add(new)
        self._rejected_again(fed_again)
        bulk.update(Correction, STANDING, [(State.OPEN.value, self.day, None, pk) for pk, _ in fed_again])
        self._still_rejected(known)

    def _add(self, rejects: list[Reject]) -> None:
        if not rejects:
            return
        self.new += len(rejects)
        run = self.turn.run
        bulk.insert(
            Correction,
            (*ERROR, *CONTENT, "fingerprint", "parent_number", "arrival"),
            (
                (*self._error(each), *self._content(each), each.fingerprint, each.entry, self._arrival(each))
                for each in rejects
            ),
            solution_id=run.solution_id,
            owner=self.load.owner,
            business_date=run.business_date,
            dates=self.day,
            run_number=run.pk,
            step_number=self.turn.step.pk,
        )

    def _rejected_again(self, rejects: Sequence[tuple[int, Reject]]) -> None:
        """Give entries their new error, and the record as it entered the element that has now rejected it."""
        stored = Correction.objects.among(pk for pk, _ in rejects)
        columns = ("pk", "element", "cause", "reason", "field", *CONTENT, "original_json")
        earlier = {pk: values for pk, *values in stored.values_list(*columns)}
        rows, changes = [], []
        for pk, reject in rejects:
            element, cause, reason, field, content, layout, original = earlier[pk]
            now = self._content(reject)
            rows.append((*self._error(reject), *now, original or (content if content != now[0] else ""), pk))
            before = {"element": element, "reason": reason, "cause": cause, "field": field}
            before |= {"content": orjson.loads(content), "layout": orjson.loads(layout)}
            after = {"element": self._name(reject.element), "reason": storable(reject.reason)}
            after["content"] = _content(reject)
            changes.append((pk, packed(before), packed(after)))
        bulk.update(Correction, (*ERROR, *CONTENT, "original_json"), rows)
        self._write(Action.REJECTED, ("correction_id", "before_json", "after_json"), changes)

    def _still_rejected(self, known: list[tuple[Whole, Reject]]) -> None:
        tried, errors, standings, reopened = [], [], [], []
        for entry, reject in known:
            due, current = entry.pk in self._due, entry.pk not in self._changed_meanwhile
            differs = (entry.reason, entry.file, entry.line) != (reject.reason, reject.file, reject.line)
            if current and (due or (differs and entry.edited)):
                tried.append((entry.pk, reject))
            elif current and differs:
                errors.append((*self._error(reject), entry.pk))
            dates = self._outputs_of(entry.element).with_this_run(entry.dates)
            standing = (entry.status, dates, entry.reprocessing_number)
            if entry.status == State.RESOLVED:
                standing = (State.OPEN.value, self.day, None)
                reopened.append(entry.pk)
            elif due and dates.endswith(self.day):
                standing = (State.OPEN.value, dates, None)
            if standing != (entry.status, entry.dates, entry.reprocessing_number):
                standings.append((*standing, entry.pk))
        self._rejected_again(tried)
        bulk.update(Correction, ERROR, errors)
        bulk.update(Correction, STANDING, standings)
        self._record(Action.REOPENED, reopened)
        self.new += len(reopened)

    def _no_longer_rejected(self, entries: list[Whole]) -> None:
        standings = []
        delivered: list[int] = []
        closed: list[int] = []
        for entry in entries:
            standing = self._standing_without_reject(entry)
            if standing != (entry.status, entry.dates, entry.reprocessing_number):
                standings.append((*standing, entry.pk))
            if standing[0] != entry.status and standing[0] == State.RESOLVED:
                (delivered if entry.pk in self.met else closed).append(entry.pk)
        bulk.update(Correction, STANDING, standings)
        self._record(Action.DELIVERED, delivered)
        self._record(Action.CLOSED, closed)

    def _standing_without_reject(self, entry: Whole) -> tuple[str, str, int | None]:
        outputs, met, due = self._outputs_of(entry.element), entry.pk in self.met, entry.pk in self._due
        lacking = outputs.untouched(entry.dates)
        renewed = len(lacking) < len(entry.dates.split())
        if entry.status not in UNSETTLED or entry.pk in self._changed_meanwhile:
            # Kept up to date, so that reprocessing it later never puts an older day's records over newer ones.
            left_out = met and (entry.status != State.RESOLVED or self.passed[entry.pk].discard)
            dates = outputs.with_this_run(entry.dates) if renewed or left_out else entry.dates
            return entry.status, dates, entry.reprocessing_number
        if not renewed or not (due or met or outputs.overwritten(self.load.outcome.staged)):
            return entry.status, entry.dates, entry.reprocessing_number
        if lacking:
            return entry.status, " ".join(lacking), entry.reprocessing_number
        return State.RESOLVED.value, self.day, None

    @cached_property
    def _due(self) -> set[int]:
        """The whole entries that this run was started for."""
        due = due_in(self.turn.step, self.load.owner, self.turn.business_date)
        return set() if due is None else set(due.whole().values_list("pk", flat=True))

    @cached_property
    def _changed_meanwhile(self) -> set[int]:
        """The whole entries that were edited, discarded or reopened while the step ran. Its result is not theirs."""
        changed = set()
        # Those that this run was started for have been locked all along.
        unlocked = Correction.objects.among(self.whole_ids - self._due)
        for pk, status, edited, text in unlocked.values_list("pk", "status", "edited", "content_json"):
            passed, discarded = self.passed.get(pk), status == State.DISCARDED
            if (passed.discard != discarded or packed(_content(passed)) != text) if passed else (edited or discarded):
                changed.add(pk)
        return changed

    @cached_property
    def _owner(self) -> Owner:
        return owner_of(self.load.owner)

    def _outputs_of(self, element: str) -> Outputs:
        if element not in self._outputs:
            as_run = next((old for old, new in self.load.renames.items() if new == element), element)
            self._outputs[element] = Outputs(self._owner, self.load.work.definition, as_run, self.turn.business_date)
        return self._outputs[element]

    def _name(self, element: str) -> str:
        return self.load.renames.get(element, element)

    def _error(self, reject: Reject) -> tuple[Any, ...]:
        cause, field, file = _often_storable(reject.cause), _often_storable(reject.field), _often_storable(reject.file)
        return self._name(reject.element), cause, error_key(cause), storable(reject.reason), field, file, reject.line

    def _arrival(self, reject: Reject) -> int:
        return reject.arrival or self.load.outcome.line_arrivals.get((reject.element, reject.file, reject.line), 0)

    def _content(self, reject: Reject) -> tuple[str, str]:
        if reject.layout is not self._layout[0]:
            self._layout = reject.layout, packed(reject.layout)
        return packed(_content(reject)), self._layout[1]

    def _record(self, action: Action, entries: Sequence[int]) -> None:
        if entries:
            bulk.insert_for_each(Change, "correction_id", Correction.objects.among(entries), **self._about(action))

    def _write(self, action: Action, columns: Sequence[str], rows: Sequence[bulk.Row]) -> None:
        if rows:
            bulk.insert(Change, columns, rows, **self._about(action))

    def _about(self, action: Action) -> dict[str, Any]:
        run, step = self.turn.run, self.turn.step
        return {"action": action.value, "actor": run.started_by, "run_number": run.pk, "step_number": step.pk}


def _content(each: Reject | Amendment) -> Any:
    return each.record if each.raw is None else each.raw.encode(errors="replace").decode()
