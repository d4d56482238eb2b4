from streams.runs.api import jobs, records, runs, service  # noqa: F401
