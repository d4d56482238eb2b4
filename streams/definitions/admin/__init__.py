"""The base of the console, and the pages of solutions and streams. See docs/console.md."""

from streams.definitions.admin import (  # noqa: F401
    activity_pages,
    connection_pages,
    document_pages,
    editors,
    solution_pages,
    stream_pages,
    token_pages,
    version_pages,
)
