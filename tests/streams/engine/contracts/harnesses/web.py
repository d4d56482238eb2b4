"""A web service that pages its records, and one that honours idempotency keys."""

from tests.servers.http import WebService
from tests.streams.engine.contracts.harness import SourceHarness, TargetHarness
from tests.streams.engine.contracts.records import as_json

PAGE = 500


class Served:
    def __init__(self, solution, own):
        self.service = WebService(self.answer)
        self.connections = {"api": self.service.connection(secrets={"token": "t0k/en+="})}
        self.records = []

    def close(self):
        self.service.server_close()


class WebSource(Served, SourceHarness):
    incremental = False

    def element(self, *, only_new=False):
        paging = {"by": "next_link", "field": "next"}
        return {"kind": "http", "connection": "api", "path": "usage", "records": "results", "paging": paging}

    def add(self, records):
        self.records += map(as_json, records.to_pylist())

    def answer(self, request):
        start = int(request.query.get("from", 0))
        following = f'"?from={start + PAGE}"' if start + PAGE < len(self.records) else "null"
        return f'{{"next": {following}, "results": [{", ".join(self.records[start : start + PAGE])}]}}'


class WebTarget(Served, TargetHarness):
    def element(self):
        return {"kind": "http", "connection": "api", "path": "charges", "batch_size": PAGE, "repeat": True}

    def answer(self, request):
        return {"accepted": True}

    def read(self):
        batches = {}
        for request in self.service.requests:
            first = batches.setdefault(request.headers["Idempotency-Key"], request)
            assert first.body == request.body, "One key was used for two different batches."
        return [record for request in batches.values() for record in request.json()]

    def leftovers(self):
        return []


SOURCES = {"http": WebSource}
TARGETS = {"http": WebTarget}
