"""Ways to define a solution's publishing, and to read its warehouse as a reporting tool would."""

import subprocess
import sys
from contextlib import closing, contextmanager
from uuid import uuid4

import duckdb

from publishing.models import PublishingGroup, Source
from publishing.operations.sources import save_source, source_entry
from streams.definitions.access import COMMAND_LINE
from streams.definitions.models import Stream
from tests.servers.postgres import shared_server
from tests.support import load, run_to_end

PUBLISH_ALL = {"name": "Publish", "publish": "all"}
USAGE = {"account": "text", "amount": "decimal(10,2)"}


def file_source(name, path=None, *, columns=None, read="all", **options):
    source = {"kind": "file", "path": path or f"{name}/*.csv", "read": read, "columns": columns or {}}
    return {"name": name, "source": source, **options}


def appended(name="usage", columns=USAGE, **options):
    return file_source(name, columns=columns, read="new", **{"mode": "append", **options})


def script(name, query, *groups, **options):
    return {"name": name, "script": query, "groups": list(groups), **options}


def define(*sources, solution="Billing", tasks=(PUBLISH_ALL,), connections=(), **publishing):
    """Gives the first task."""
    sections = {"streams": list(tasks), "connections": list(connections)}
    load(solution, on_conflict="replace", publishing={"sources": list(sources), **publishing}, **sections)
    return Stream.objects.get(solution__name=solution, name=tasks[0]["name"]) if tasks else None


def source(name):
    return Source.objects.get(name=name)


def group(name):
    return PublishingGroup.objects.get(name=name, solution__name="Billing")


def edit(held, /, **changes):
    entry = source_entry(source(held)) | changes
    return save_source(source(held), entry.pop("name"), entry, by=COMMAND_LINE)


def fails(task, business_date=None):
    run = run_to_end(task, business_date)
    assert run.status == "failed"
    return run


def query(solution, sql):
    with closing(duckdb.connect(solution.folder / "warehouse.duckdb", read_only=True)) as database:
        return database.sql(sql).fetchall()


def tables(solution):
    return [name for (name,) in query(solution, "show tables")]


READER = """
import duckdb, sys
database = duckdb.connect(sys.argv[1], read_only=sys.argv[2] == "True")
for line in sys.stdin:
    print(database.execute(line).fetchall(), flush=True)
"""


@contextmanager
def reporting_tool(solution, read_only=True):
    """Another process that keeps the warehouse open. Yields a function that gives a statement's rows as text."""
    arguments = [sys.executable, "-c", READER, solution.folder / "warehouse.duckdb", str(read_only)]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def ask(sql):
            print(sql, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        ask("select 1")
        try:
            yield ask
        finally:
            process.kill()


class Postgres:
    """A schema of its own on the tests' server."""

    def __init__(self):
        self.url, self.schema = shared_server(), f"dw_{uuid4().hex}"
        self.settings = {
            "connections": [{"name": "dw", "url": self.url}],
            "warehouse": {"connection": "dw", "schema": self.schema},
        }

    def connect(self, **options):
        import psycopg

        return psycopg.connect(self.url, options=f"-c search_path={self.schema}", **options)

    def query(self, sql):
        with self.connect() as database:
            cursor = database.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def tables(self):
        names = self.query(f"select tablename from pg_tables where schemaname = '{self.schema}' order by 1")
        return [name for (name,) in names if name not in ("headrace_tables", "headrace_publishes")]


def by_account(members, measured="usage", **level):
    """A level and a grain, as keywords for `define`."""
    return {
        "hierarchies": [
            {"name": "Accounts", "levels": [{"name": "account", "source": members, "key": ["account"], **level}]}
        ],
        "grains": [
            {
                "name": "usage_by_account",
                "source": measured,
                "levels": ["account"],
                "measures": {"amount": "sum(amount)"},
            }
        ],
    }
