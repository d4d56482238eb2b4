"""The pages of data correction."""

from streams.corrections.admin import entry_pages  # noqa: F401
from streams.corrections.admin.tab import add_tab
from streams.corrections.owners import StreamOwner
from streams.definitions.models import Stream
from streams.definitions.stream_types import PIPELINE

add_tab(Stream, StreamOwner, when=lambda stream: stream.type == PIPELINE)
