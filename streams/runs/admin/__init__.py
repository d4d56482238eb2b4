"""The console's pages of runs, schedules and pools."""

from streams.runs.admin import (  # noqa: F401
    audit_pages,
    connection_controls,
    editor_pages,
    file_pages,
    graph_panel,
    job_pages,
    log_pages,
    needs,
    period_pages,
    pool_pages,
    run_controls,
    run_pages,
    schedule_pages,
    unblocking_pages,
)
