"""The console's pages of groups, and a solution's Streams view."""

from groups.admin import group_pages, streams_view  # noqa: F401
