"""A table in PostgreSQL, MariaDB and SQLite."""

from functools import partial

from tests.streams.engine.contracts.harness import SourceHarness, TargetHarness
from tests.streams.engine.databases.support import PLACES


class TableSource(SourceHarness):
    def __init__(self, place, solution, own):
        self.db = db = place(solution)
        self.connections = db.connections
        db.run(
            "CREATE TABLE charge (id bigint PRIMARY KEY, account text, "
            f"amount {db.money}, day date, seen {db.timestamp}, note text)"
        )

    def element(self, *, only_new=False):
        return {"kind": "sql", "connection": "db", "table": "charge"} | (
            {"cursor": "id", "key": ["id"]} if only_new else {}
        )

    def add(self, records):
        if len(records):
            self.db.add("charge", [list(record.values()) for record in records.to_pylist()])


class TableTarget(TargetHarness):
    def __init__(self, place, mode, solution, own):
        self.db = place(solution)
        self.connections = self.db.connections
        self.mode, self.replaces, self.shared = mode, mode == "replace", place.kind != "sqlite"

    def element(self):
        options = {"append": {"repeat": True}, "merge": {"key": ["id"]}}.get(self.mode, {})
        return {"kind": "sql", "connection": "db", "table": "charge", "mode": self.mode, **options}

    def read(self):
        return self.db.records("charge")

    def leftovers(self):
        return self.db.leftovers()


SOURCES = {kind: partial(TableSource, place) for kind, place in PLACES.items()}
TARGETS = {
    f"{kind}-{mode}": partial(TableTarget, place, mode)
    for kind, place in PLACES.items()
    for mode in ("append", "replace", "merge")
}
