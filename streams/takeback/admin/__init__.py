"""The pages for taking back a load, and the Ledger tab."""

from streams.corrections.owners import StreamOwner
from streams.definitions.models import Stream
from streams.takeback.admin import needs, take_back_page  # noqa: F401
from streams.takeback.admin.ledger_pages import add_ledger_tab

add_ledger_tab(Stream, StreamOwner)
