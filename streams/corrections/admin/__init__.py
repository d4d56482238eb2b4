"""The pages of data correction."""

from streams.corrections.admin import entry_pages, needs  # noqa: F401
from streams.corrections.admin.tab import add_tab
from streams.corrections.owners import StreamOwner
from streams.definitions.admin.pages import url_at
from streams.definitions.admin.registry import Link, add
from streams.definitions.models import Stream
from streams.definitions.stream_types import PIPELINE
from streams.runs.models import Step

add_tab(Stream, StreamOwner, when=lambda stream: stream.type == PIPELINE)
add(
    Step,
    Link(
        "Data correction",
        lambda step: f"{url_at(Stream, step.stream_id, 'corrections')}?run_number={step.run_id}",
        when=lambda step: bool(step.stream_id and not step.part and step.counts.get("rejected")),
        prominent=True,
    ),
)
