from collections import Counter
from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field, model_validator

from streams.engine.element import Flow, Names, combined
from streams.engine.execution.operators import ColumnName, Setting, Summary, SummaryProcess
from streams.engine.expressions.options import AggregateExpression


class Aggregate(SummaryProcess):
    """Make one record of each group of records, sorted by the group's columns."""

    kind: Literal["aggregate"]
    by: Names = Field(default=[], description="The columns that a group shares. With none, all are one group.")
    set: dict[ColumnName, AggregateExpression] = Field(
        default={}, description="Columns to compute for each group, each with an SQL aggregate such as `sum(amount)`."
    )

    @model_validator(mode="after")
    def _distinct_columns(self) -> Self:
        if not self.by and not self.set:
            raise ValueError("Give `by`, `set` or both.")
        if twice := [name for name, count in Counter([*self.by, *self.set]).items() if count > 1]:
            raise ValueError(f'"{twice[0]}" would be two columns. Name it only once in `by` and `set`.')
        return self

    def flow(self, inputs: Mapping[str, Flow]) -> Flow:
        arriving = combined(inputs)
        return arriving | Flow.SUMMARISED if Flow.INCREMENTAL in arriving else arriving

    def bind(self, setting: Setting) -> Summary:
        from streams.engine.execution.grouping import Grouping

        return Grouping(setting, self.by, self.set)
