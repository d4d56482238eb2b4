"""Several machines: workers with a home folder each, that share one PostgreSQL, one S3 store and one key."""

import csv
from contextlib import ExitStack

import psutil
from django.conf import settings

from tests.faults.rig import connect
from tests.installation import Installation, own_database_url
from tests.servers import s3
from tests.support import add_stream, pipeline


class Cluster(ExitStack):
    def __init__(self, solution, folder, **variables):
        super().__init__()
        self.solution, self.folder = solution, folder
        self.variables = {"HEADRACE_SECRET_KEY": settings.SECRET_KEY, **variables}
        self.place = s3.server().place()
        connect(solution, self.place.connection("store"))
        self.machines, self.workers = {}, {}

    def start(self, name):
        if name not in self.machines:
            machine = Installation(self.folder / name, own_database_url(), **self.variables)
            self.machines[name] = self.enter_context(machine)
        self.workers[name] = self.machines[name].worker()

    def kill(self, name):
        self.machines[name].kill(self.workers.pop(name))

    def machine_of(self, run):
        parent = psutil.Process(run.owner["pid"]).ppid()
        return next(name for name, worker in self.workers.items() if worker.pid == parent)

    def add_load(self, name):
        store = {"connection": "store"}
        source = {**store, "path": f"{name}/inbox/*.csv", "read": "new", "columns": {"id": "integer"}}
        once = {"kind": "deduplicate", "key": ["id"], "remember_days": 30}
        definition = pipeline(source, once, target={**store, "path": f"{name}/first/{{run}}.csv"}, max_rejects="50%")
        definition["targets"].append({"id": "copy", "kind": "file", **store, "path": f"{name}/second/{{run}}.csv"})
        definition["links"].append({"from": "deduplicate", "to": "copy"})
        return add_stream(self.solution, name, definition)

    def deliver(self, stream, ids):
        self.place.put(f"{stream}/inbox/{ids[0]}.csv", "".join(f"{line},x\n" for line in ["id", *ids]).encode())

    def ids(self, stream, target):
        names = [name for name in self.place.names() if name.startswith(f"{stream}/{target}/") and "/." not in name]
        files = (self.place.get(name).decode().splitlines() for name in names)
        return sorted(int(row["id"]) for lines in files for row in csv.DictReader(lines))
