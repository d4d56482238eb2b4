from streams.runs.api import files, jobs, records, runs, service  # noqa: F401
