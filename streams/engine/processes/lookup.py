from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from streams.engine.element import Flow, Names, combined
from streams.engine.execution.operators import Operator, RecordProcess, Setting
from streams.engine.expressions.options import Expression
from streams.engine.expressions.syntax import unqualified


class Lookup(RecordProcess):
    """Add the other columns of the one reference record that matches. Two matches for a record fail the step."""

    kind: Literal["lookup"]
    reference: str = Field(min_length=1, description="The id of the linked input to look records up in.")
    on: Names = Field(
        default=[], description="Columns that both sides have, and that must be equal. An empty value matches nothing."
    )
    where: Expression | None = Field(
        default=None,
        description="A further SQL condition over the columns of both sides, such as "
        "`started_at >= valid_from and started_at < valid_to`.",
    )
    missing: Literal["reject", "keep"] = Field(
        default="reject", description="Whether a record with no match is rejected, or kept with empty added columns."
    )

    @model_validator(mode="after")
    def _says_what_matches(self) -> Self:
        if not self.on and not self.where:
            raise ValueError("Give `on`, `where` or both, to say which reference record matches.")
        return self

    def reference_input(self) -> str:
        return self.reference

    def rejects_unmatched(self) -> bool:
        return self.missing == "reject"

    def flow(self, inputs: Mapping[str, Flow]) -> Flow:
        return combined({name: flow for name, flow in inputs.items() if name != self.reference})

    def refusals(self, inputs: Mapping[str, Flow]) -> Iterator[str]:
        if Flow.INCREMENTAL in inputs.get(self.reference, Flow(0)):
            yield (
                f'The reference of "{self.id}", "{self.reference}", brings only new records, so older ones would not '
                "be found. Read all of it on every run: `read: all`, and no cursor."
            )

    def gaps(self, inputs: Sequence[str]) -> Iterator[str]:
        if self.reference not in inputs:
            yield f'The reference of "{self.id}", "{self.reference}", is not linked to it.'
        elif len(inputs) == 1:
            yield f'Only its reference is linked to "{self.id}". Link the records to look up as well.'

    def bind(self, setting: Setting) -> Operator:
        from streams.engine.execution.matching import Matcher

        assert setting.reference is not None
        # No name is on both sides but the keys, which are equal, so a column needs no input's id before it.
        where = self.where and unqualified(self.where, [*setting.schema.names, *setting.reference.schema.names])
        matcher = Matcher(setting.database, setting.schema, setting.reference, self.reference, self.on, where)
        return matcher.operator(keep_missing=self.missing == "keep")
