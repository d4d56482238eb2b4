from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from streams.engine.contract import Record
from streams.engine.element import Options
from streams.engine.execution.operators import Operator, RecordProcess, Setting
from streams.engine.expressions.options import Expression

if TYPE_CHECKING:
    from streams.engine.execution.chunks import Complaint


class Rule(Options):
    check: Expression = Field(description="SQL condition that a good record meets, such as `quantity >= 0`.")
    message: str = Field(default="", description="What is wrong with a record that fails the check.")

    def complaints(self, fields: list[str], _: object, records: list[Record]) -> Iterator[Complaint]:
        from streams.engine.execution.chunks import Complaint
        from streams.engine.execution.texts import described

        cause = self.message or f"Not true: {self.check}"
        for record in records:
            yield (
                Complaint(cause, f"{cause} ({described(record, fields)})", fields[0])
                if fields
                else Complaint(cause, cause)
            )


class Validate(RecordProcess):
    """Reject the records that break a rule."""

    kind: Literal["validate"]
    rules: list[Rule] = Field(
        min_length=1,
        description="Checked in order. A record is rejected for the first check that is not true, as when a value "
        "that it uses is empty.",
    )

    def bind(self, setting: Setting) -> Operator:
        import pyarrow.compute as pc

        from streams.engine.execution.chunks import Chunk, Sieve, Verdict
        from streams.engine.execution.formulas import Formulas, formula

        checks = [
            formula(setting.database, setting.schema, rule.check, f"The check `{rule.check}`", condition=True)
            for rule in self.rules
        ]
        formulas = Formulas(setting.database, checks)

        def apply(chunk: Chunk) -> Verdict:
            sieve = Sieve(chunk)
            for rule, check, holds in zip(self.rules, checks, formulas.values(sieve), strict=True):
                sieve.refuse(pc.invert(pc.fill_null(holds, False)), partial(rule.complaints, check.inputs))
            return sieve.verdict()

        return Operator(setting.schema, apply)
