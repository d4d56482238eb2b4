from typing import Literal

from pydantic import Field

from streams.engine.execution.operators import Operator, RecordProcess, Setting
from streams.engine.expressions.options import Expression


class Filter(RecordProcess):
    """Keep the records for which a condition is true. The others are counted as filtered, and are not rejects."""

    kind: Literal["filter"]
    where: Expression = Field(description="SQL condition, such as `quantity > 0`. An empty value makes it not true.")

    def bind(self, setting: Setting) -> Operator:
        from streams.engine.execution.chunks import Chunk, Sieve, Verdict
        from streams.engine.execution.formulas import Formulas, formula

        condition = formula(setting.database, setting.schema, self.where, "The condition", condition=True)
        formulas = Formulas(setting.database, [condition])

        def apply(chunk: Chunk) -> Verdict:
            sieve = Sieve(chunk)
            (holds,) = formulas.values(sieve)
            return sieve.verdict(keep=holds)

        return Operator(setting.schema, apply)
