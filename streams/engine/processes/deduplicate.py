from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field, StrictInt

from streams.engine.element import Flow, Names, combined
from streams.engine.execution.operators import Operator, RecordProcess, Setting


class Deduplicate(RecordProcess):
    """Keep the first record with each key, and count the others as duplicates. A record with no key is rejected."""

    compares_records = True

    kind: Literal["deduplicate"]
    key: Names = Field(min_length=1, description="The columns whose values together identify a record.")
    remember_days: StrictInt | None = Field(
        default=None,
        ge=1,
        le=36_600,
        description="For how long a key also counts in later runs. Required for incremental records, and refused "
        "for whole ones.",
    )

    def refusals(self, inputs: Mapping[str, Flow]) -> Iterator[str]:
        arriving = combined(inputs)
        if Flow.WHOLE in arriving and Flow.INCREMENTAL in arriving:
            yield (
                f'"{self.id}" gets both whole and incremental records, and would lose or double one kind. '
                "Deduplicate each kind in an element of its own."
            )
        elif Flow.WHOLE in arriving and self.remember_days:
            yield (
                f'"{self.id}" gets all records again on every run, so with `remember_days` the second run would drop '
                "them all. Remove `remember_days`, or read only what is new."
            )
        elif Flow.INCREMENTAL in arriving and not self.remember_days:
            yield (
                f'"{self.id}" gets only new records, so it would miss a duplicate that comes in a later run. '
                "Set `remember_days`."
            )

    def bind(self, setting: Setting) -> Operator:
        from streams.engine.execution.keys import Firsts

        return Firsts(setting, self.id, self.key, remember=bool(self.remember_days)).operator
