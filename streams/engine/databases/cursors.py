"""Reading only new rows.

Rows are read in the cursor column's order. The last ones are remembered by their cursor value and key, and the next
run starts before them and skips them. So a row that ties with the last one arrives, and so does one whose transaction
was still open while later rows were read. The rows before those are only counted, which tells when one has come later
still.
"""

import re
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine.contract import Json, StaleCursor, StepFailure
from streams.engine.databases.base import Bound

MOST_TIES = 1_000_000
# Past this many, counting starts afresh with the rows of the present run.
MOST_COUNTED = 100_000
OUT_OF_ORDER = re.compile(r"\d{1,2}[./-]\d{1,2}[./-]\d{4}.*|\d{1,2} [A-Za-z]{3}.*")


class Progress:
    """One run's way through the rows. `subject` says what is read, and a stored cursor must be for the same."""

    def __init__(self, subject: Json, stored: Json | None, overlap: int) -> None:
        self.subject, self.stored, self.overlap = subject, stored or {}, overlap
        self.column = subject["column"]
        self.is_number = bool(self.stored.get("is_number"))
        self.floor: str | None = None
        self.from_floor = False  # Whether rows at the floor itself are read.
        self.known: list[str] = []
        self.behind: Json | None = None  # How many `rows` lie between the value `after` and the floor.
        if self.stored.get("value") is not None:
            self._resume()
        self.known_rows = pa.array(self.known, pa.string())
        self.met: set[str] = set()
        self.recent = pa.table({"value": pa.array([], pa.string()), "row": pa.array([], pa.string())})
        self.first_floor = self.floor
        self.new_rows = self.passed = 0

    def _resume(self) -> None:
        for part, now in self.subject.items():
            if (before := self.stored.get(part, now)) != now:
                raise StaleCursor(
                    f"The cursor stands at {self.stored['value']} for the {part} {_shown(before)}, and the source now "
                    f"has {_shown(now)}. Going on could skip or double rows. Undo the change, set the cursor anew "
                    "on the Ledger tab, or give the source a new id to read every row again."
                )
        recent = self.stored.get("recent", {})
        if recent.get("until") == self.stored["value"]:
            self.floor, self.from_floor, self.known = recent["floor"], recent["from_floor"], recent["rows"]
            self.behind = recent.get("behind")
        else:
            # An operator has set the value.
            self.floor, self.from_floor = str(self.stored["value"]), True

    def bound(self) -> Bound | None:
        if self.floor is not None and self.is_number and not _is_number(self.floor):
            raise StaleCursor(f'The cursor is set to "{self.floor}", but "{self.column}" holds numbers. Set it anew.')
        return None if self.floor is None else Bound(self.floor, self.is_number)

    def check_behind(self, rows: int) -> None:
        """Given how many rows lie behind the floor now."""
        assert self.behind
        if (late := rows - self.behind["rows"]) > 0:
            raise StaleCursor(
                f'{late:,} new row{"s have" if late > 1 else " has"} {self.floor} or less in "{self.column}", which '
                f"is too far behind the cursor ({self.stored['value']}) to be told from those that were read. Take "
                "back the last loads to read them again, or set the cursor on the Ledger tab: back if the targets "
                'merge, or after its present value to go on without. Then raise "overlap".'
            )
        self.behind = {**self.behind, "rows": rows}

    def pass_over(self, values: pa.Array, keys: Sequence[pa.Array]) -> pa.Array:
        """Note the next rows, given their cursor and key columns as text, and tell which of them are new."""
        for name, texts in zip([self.column, *self.subject["key"]], [values, *keys], strict=True):
            if texts.null_count:
                raise StepFailure(
                    f'A row has no value in "{name}", so no run could tell whether it is new. '
                    "Fill it in, or read a query that supplies a value with coalesce()."
                )
        escaped = [pc.replace_substring(pc.replace_substring(t, "\\", "\\\\"), "|", "\\|") for t in (values, *keys)]
        rows = pc.binary_join_element_wise(*escaped, "|")
        known = pc.is_in(rows, value_set=self.known_rows)
        met = rows.filter(known).to_pylist()
        self._check_distinct(met, self.met)
        self.new_rows += len(rows) - len(met)
        self.passed += len(rows)
        self._keep_recent(pa.table({"value": values, "row": rows}))
        return pc.invert(known)

    def _keep_recent(self, rows: pa.Table) -> None:
        recent = pa.concat_tables([self.recent, rows])
        values = recent["value"]
        ties = pc.sum(pc.equal(values, values[-1])).as_py()
        if ties > MOST_TIES:
            raise StepFailure(
                f'More than {MOST_TIES:,} rows have {values[-1]} in "{self.column}", and each must be remembered. '
                "Choose a finer cursor column, such as a rising id."
            )
        if (surplus := len(recent) - max(ties, self.overlap)) > 0:
            self.floor, self.from_floor = values[surplus - 1].as_py(), False
            recent = recent[surplus:]
        self.recent = recent

    def _check_distinct(self, rows: list[str], seen: set[str]) -> None:
        for row in rows:
            if row in seen:
                raise StepFailure(
                    f'Two rows have the same "{self.column}" and key ({row}), so no run could tell them apart. '
                    'Give a "key" that is unique.'
                )
            seen.add(row)

    def result(self) -> Json | None:
        """The cursor to store, or None to leave it."""
        if not self.new_rows:
            return None
        values, rows = self.recent["value"].to_pylist(), self.recent["row"].to_pylist()
        self._check_distinct(rows, set())
        if not self.is_number:
            self._check_order(values)
        # A row that has gone may come back, as when another program empties and refills the table.
        gone = [row for row in self.known if row not in self.met][-max(self.overlap, 1) :]
        recent = {"until": values[-1], "floor": self.floor, "from_floor": self.from_floor, "rows": gone + rows}
        recent["behind"] = self._behind_now(values)
        return {**self.subject, "value": values[-1], "is_number": self.is_number, "recent": recent}

    def _behind_now(self, recent: list[str]) -> Json | None:
        if self.passed == len(recent):
            return self.behind
        goes_on = self.behind and self.behind["rows"] <= MOST_COUNTED
        start: Json = self.behind if self.behind and goes_on else {"after": self.first_floor, "rows": 0}
        return {**start, "rows": start["rows"] + self.passed - len(recent) + recent.count(self.floor or "")}

    def _check_order(self, values: list[str]) -> None:
        uneven_numbers = all(map(_is_number, values)) and len(set(map(len, values))) > 1
        if uneven_numbers or OUT_OF_ORDER.fullmatch(values[-1]):
            raise StepFailure(
                f'"{self.column}" holds text such as "{values[-1]}", and in the order of text a new row need not come '
                "last. Read a query that casts it to a number, or to a date with the year first."
            )


def _is_number(text: str) -> bool:
    try:
        return Decimal(text).is_finite()
    except InvalidOperation:
        return False


def _shown(part: Any) -> str:
    return ", ".join(f'"{name}"' for name in (part if isinstance(part, list) else [part]))
