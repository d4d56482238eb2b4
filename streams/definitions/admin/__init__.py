"""The base of the console, and the pages of solutions and streams. See docs/console.md."""

from streams.definitions.admin import activity_pages, editors, solution_pages, stream_pages, token_pages, version_pages  # noqa: F401
