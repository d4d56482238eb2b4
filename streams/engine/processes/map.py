from __future__ import annotations

from collections import Counter
from typing import Literal, Self

from pydantic import Field, model_validator

from streams.engine.contract import StepFailure
from streams.engine.element import Names
from streams.engine.execution.operators import ColumnName, Operator, RecordProcess, Setting
from streams.engine.expressions.options import Expression


class Map(RecordProcess):
    """Compute, rename and remove columns, in that order."""

    kind: Literal["map"]
    set: dict[ColumnName, Expression] = Field(
        default={},
        description="Columns to add or replace, each with an SQL expression over the input's columns, such as "
        "`quantity * unit_price`.",
    )
    rename: dict[str, ColumnName] = Field(default={}, description="Old names with their new ones.")
    drop: Names = Field(default=[], description="Columns to remove, by their new names.")
    keep: Names = Field(default=[], description="The only columns to pass on, in this order, by their new names.")

    @model_validator(mode="after")
    def _drop_or_keep(self) -> Self:
        if self.drop and self.keep:
            raise ValueError("Give either `drop` or `keep`, not both.")
        return self

    def bind(self, setting: Setting) -> Operator:
        import pyarrow as pa

        from streams.engine.execution.chunks import Chunk, Sieve, Verdict
        from streams.engine.execution.formulas import Formulas, formula

        database, schema = setting.database, setting.schema
        outputs = self._outputs(schema.names)
        formulas = Formulas(
            database, [formula(database, schema, sql, f'The value of "{name}"') for name, sql in self.set.items()]
        )

        def apply(chunk: Chunk) -> Verdict:
            sieve = Sieve(chunk)
            available = [*chunk.records.columns, *formulas.values(sieve)]
            return sieve.verdict(pa.table([available[index] for index in outputs.values()], names=list(outputs)))

        return Operator(apply(Chunk(schema.empty_table(), pa.arange(0, 0))).passed.records.schema, apply)

    def _outputs(self, inputs: list[str]) -> dict[str, int]:
        """Each column that leaves, with its position among the input's columns followed by the computed ones."""
        from streams.engine.execution.columns import find, match

        positions = {name: index for index, name in enumerate(inputs)}
        replaceable = [name for name in inputs if name not in self.set]
        for index, name in enumerate(self.set, len(inputs)):
            positions[name if name in positions else match(replaceable, name) or name] = index
        renamed = {find(list(positions), old): new for old, new in self.rename.items()}
        names = [renamed.get(name, name) for name in positions]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise StepFailure(f'Renaming gives two columns the name "{twice[0]}". Rename the other one too.')
        positions = dict(zip(names, positions.values(), strict=True))
        dropped = {find(names, name, "the records after renaming" if renamed else "its input") for name in self.drop}
        kept = [find(names, name, "the records after renaming" if renamed else "its input") for name in self.keep]
        if not (outputs := {name: positions[name] for name in kept or names if name not in dropped}):
            raise StepFailure("Every column is dropped. Keep at least one.")
        return outputs
