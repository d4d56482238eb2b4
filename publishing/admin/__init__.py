"""The console's pages of publishing."""

from publishing.admin import (  # noqa: F401
    grain_pages,
    group_pages,
    hierarchy_pages,
    source_pages,
    task_pages,
    warehouse_pages,
)
