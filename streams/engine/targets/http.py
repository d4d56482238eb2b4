from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from streams.engine.contract import Context, Json
from streams.engine.element import Flow, Target, Writing, combined
from streams.engine.http.options import ServicePath

if TYPE_CHECKING:
    import pyarrow as pa


class HttpTarget(Target):
    """Send records to a web service as JSON lists, by POST, once the step commits.

    Delivery is at least once. A batch that is sent again has the same idempotency key, by which the service knows it.
    """

    kind: Literal["http"]
    connection: str = Field(min_length=1, description="The HTTP connection.")
    path: ServicePath = Field(
        default="", description="What follows the connection's URL, such as `charges`. May hold `{date}` and `{run}`."
    )
    batch_size: int = Field(default=100, ge=1, le=100_000, description="The most records in one request.")
    records: str = Field(
        default="", max_length=200, description="The key that holds the list, if the body must be an object."
    )
    key_header: str = Field(
        default="Idempotency-Key", pattern=r"^[A-Za-z0-9_-]+$", description="The header for the idempotency key."
    )
    repeat: bool = Field(default=False, description="Accept whole records, which every run then sends again.")

    def refusals(self, inputs: Mapping[str, Flow]) -> Iterator[str]:
        if Flow.WHOLE in combined(inputs) and not self.repeat:
            yield (
                f'Every run would send the same records to "{self.id}" again. Read only what is new '
                "(`read: new`, or a `cursor`), or set `repeat: true` if the service is meant to get them each time."
            )

    def open(self, context: Context, schema: pa.Schema) -> Writing:
        from streams.engine.http.sending import HttpWriting

        return HttpWriting(self, context, schema)

    def commit(self, context: Context, plan: Json) -> None:
        from streams.engine.http.sending import commit

        commit(self, context, plan)

    def discard(self, context: Context) -> None:
        from streams.engine.http.sending import discard

        discard(self, context)
