"""A user's expressions, computed for each record. A record for which one fails is rejected."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from streams.engine.contract import Record, StepFailure
from streams.engine.execution import columns
from streams.engine.execution.chunks import Complaint, Sieve
from streams.engine.execution.database import OWN, Database, plain_words
from streams.engine.execution.texts import described
from streams.engine.expressions import compiler

# Errors that one record's values cause, as opposed to the expression or the machine.
VALUE_ERRORS = (duckdb.DataError, duckdb.InvalidInputException)
# DuckDB gives an error's message only by raising it, which takes a query for each record.
MOST_MESSAGES = 100


@dataclass
class Formula:
    label: str  # How messages begin, such as `The value of "amount"`.
    sql: str
    inputs: list[str]  # The columns that it uses.
    messages: dict[str, str] = field(default_factory=dict)  # What DuckDB said, by the values that made it fail.

    @property
    def field(self) -> str:
        return self.inputs[0] if self.inputs else ""


def formula(database: Database, schema: pa.Schema, text: str, label: str, *, condition: bool = False) -> Formula:
    translate = compiler.compile_condition if condition else compiler.compile_expression
    try:
        names = columns.visible(schema.names, text)
        types = dict(zip(schema.names, database.type_names(schema), strict=True))
        sql = translate(text, {name: types[name] for name in names}, database.context)
    except StepFailure as failure:
        raise StepFailure(f"{label} cannot be used. {failure}") from None
    return Formula(label, sql, columns.mentioned(names, text))


def narrowed(records: pa.Table, names: Sequence[str]) -> pa.Table:
    # A table with no columns has no length.
    return records.select(names) if names else pa.table({OWN: pa.nulls(len(records), pa.bool_())})


class Formulas:
    def __init__(self, database: Database, formulas: Sequence[Formula]) -> None:
        self.database = database
        self.formulas = formulas
        self.inputs = list(dict.fromkeys(name for formula in formulas for name in formula.inputs))
        self._together = len({name.lower() for name in self.inputs}) == len(self.inputs)

    def values(self, sieve: Sieve) -> Iterator[pa.ChunkedArray]:
        """Each formula's values in turn. The records for which it fails are refused just before."""
        records = sieve.chunk.records
        computed = self._all_at_once(records)
        if computed is not None:
            yield from computed
            return
        for formula in self.formulas:
            values, failed = self._guarded(formula, narrowed(records, formula.inputs))
            sieve.refuse(failed, self.explainer(formula))
            yield values

    def explainer(self, formula: Formula) -> Callable[[pa.Table, list[Record]], Iterator[Complaint]]:
        def explain(records: pa.Table, texts: list[Record]) -> Iterator[Complaint]:
            cause = f"{formula.label} could not be computed"
            for position, text in enumerate(texts):
                values = described(text, formula.inputs)
                if values not in formula.messages and len(formula.messages) < MOST_MESSAGES:
                    formula.messages[values] = self._message(formula, records.slice(position, 1))
                reason = f"{cause}{' where ' if values else ''}{values}. {formula.messages.get(values, '')}"
                yield Complaint(cause, reason.rstrip(), formula.field)

        return explain

    def _all_at_once(self, records: pa.Table) -> list[pa.ChunkedArray] | None:
        if not self.formulas or not self._together:
            return None
        try:
            return self.database.compute(narrowed(records, self.inputs), [formula.sql for formula in self.formulas])
        except VALUE_ERRORS:
            return None

    def _guarded(self, formula: Formula, inputs: pa.Table) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
        """The values, and which records have none because the formula failed."""
        (boxed,) = self.database.compute(inputs, [f"try({{v: {formula.sql}}})"])
        return pc.struct_field(boxed, 0), pc.is_null(boxed)

    def _message(self, formula: Formula, record: pa.Table) -> str:
        try:
            self.database.compute(narrowed(record, formula.inputs), [formula.sql])
        except VALUE_ERRORS as error:
            return plain_words(error)
        return ""
