from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from streams.engine.contract import Context, SourceState
from streams.engine.element import Flow, Reading
from streams.engine.http.options import Paging, ServicePath
from streams.engine.values.options import Typed


class HttpSource(Typed):
    """Read the JSON records that a web service gives for a GET, following its pages to the end."""

    kind: Literal["http"]
    connection: str = Field(min_length=1, description="The HTTP connection.")
    path: ServicePath = Field(
        default="", description="What follows the connection's URL, such as `invoices?day={date}`."
    )
    records: str = Field(
        default="",
        max_length=200,
        description="Where the list is in the reply, such as `data.items`. Without it, the reply is the list.",
    )
    paging: Paging | None = Field(
        default=None, description='How to reach further pages, such as `{"by": "next_link", "field": "next"}`.'
    )

    def flow(self, inputs: Mapping[str, Flow]) -> Flow:
        return Flow.WHOLE

    def open(self, context: Context, state: SourceState) -> Reading:
        from streams.engine.http.reading import read

        return read(self, context)
