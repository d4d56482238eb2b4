from streams.runs.models.history import LIVE, Audit, Event, Run, Status, Step
from streams.runs.models.memory import Cursor, KeyBatch, LedgerLine, Stage
from streams.runs.models.service import Schedule, Worker

__all__ = [
    "LIVE",
    "Audit",
    "Cursor",
    "Event",
    "KeyBatch",
    "LedgerLine",
    "Run",
    "Schedule",
    "Stage",
    "Status",
    "Step",
    "Worker",
]
