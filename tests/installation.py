"""A whole Headrace in processes of its own, with its own home folder and database."""

import json
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from uuid import uuid4

import psutil

from tests.servers.support import lasting_folder
from tests.waiting import wait_for

PROJECT = Path(__file__).resolve().parents[1]
ON_POSTGRESQL = os.environ.get("HEADRACE_TEST_DATABASE") == "postgresql"


class Installation:
    """With `database_url` it is one more machine of an installation that exists."""

    def __init__(self, home, database_url=None, **variables):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.folder = self.home / "files" / "billing"
        self.database_url = database_url or _new_database(self.home)
        self.environment = _environment(self.home, self.database_url) | variables
        self.started = []
        self.url = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            if process.poll() is None:
                self.kill(process)

    def command(self, *arguments, check=True, **options):
        done = subprocess.run(
            _manage(*arguments), env=self.environment, capture_output=True, text=True, timeout=300, **options
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def load(self, solution="Billing", **sections):
        document = json.dumps({"format": "headrace/1", "solution": solution, **sections})
        self.command("import_streams", "-", "--on-conflict", "replace", input=document)

    def run(self, name, *arguments, solution="Billing"):
        done = self.command("run", solution, name, "--json", *arguments, check=False)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def spawn(self, *arguments, **variables):
        with tempfile.NamedTemporaryFile(dir=self.home, suffix=".log", delete=False) as log:
            process = subprocess.Popen(
                _manage(*arguments),
                env=self.environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        process.log = Path(log.name)
        self.started.append(process)
        return process

    def serve(self, *arguments, **variables):
        service = self.spawn("serve", "--port", 0, *arguments, **variables)
        self.url = _once_it_says(service, r"is at (\S+)/ ")[1]
        wait_for(self.healthy)
        return service

    def worker(self, *arguments, **variables):
        worker = self.spawn("worker", *arguments, **variables)
        _once_it_says(worker, "Working for")
        return worker

    def healthy(self):
        with suppress(OSError):
            return bool(self.get("/healthz"))
        return False

    def get(self, path, **headers):
        with urllib.request.urlopen(urllib.request.Request(self.url + path, headers=headers), timeout=30) as reply:
            return reply.read().decode()

    def api(self, path, token):
        return json.loads(self.get(f"/api/{path}", Authorization=f"Token {token}"))

    def kill(self, process):
        """As a power cut would: the process and all below it, with no chance to clear up."""
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for member in family:
                with suppress(psutil.Error):
                    member.send_signal(number)
        process.wait()

    def sql(self, query):
        if self.database_url.startswith("postgres"):
            return _postgresql(self.database_url, query)
        path = self.database_url.removeprefix("sqlite:///") or self.home / "headrace.sqlite3"
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            return database.execute(query).fetchall()


def own_database_url():
    """Of the database that this process's Django uses."""
    from django.db import connection

    name = connection.settings_dict["NAME"]
    return f"{os.environ['DATABASE_URL'].rpartition('/')[0]}/{name}" if ON_POSTGRESQL else f"sqlite:///{name}"


def _once_it_says(process, pattern):
    found = wait_for(lambda: process.poll() is not None or re.search(pattern, process.log.read_text()))
    assert process.poll() is None, process.log.read_text()
    return found


def _manage(*arguments):
    return [sys.executable, str(PROJECT / "manage.py"), *map(str, arguments)]


def _environment(home, database_url):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HEADRACE_", "DJANGO_"))}
    return inherited | {"HEADRACE_HOME": str(home), "DATABASE_URL": database_url, "HEADRACE_WORKERS": "2"}


def _postgresql(url, query):
    import psycopg

    with psycopg.connect(url, autocommit=True) as database:
        cursor = database.execute(query)
        return cursor.fetchall() if cursor.description else []


def new_postgresql_database():
    """The URL of a migrated database on the tests' own server."""
    server, name = _postgresql_template(), f"installation_{uuid4().hex}"
    _postgresql(server, f"create database {name} template migrated")
    return f"{server.rpartition('/')[0]}/{name}"


def _new_database(home):
    if ON_POSTGRESQL:
        return new_postgresql_database()
    shutil.copy(_migrate("") / "headrace.sqlite3", home)
    return ""


@cache
def _postgresql_template():
    from tests.servers.postgres import shared_server

    _postgresql(shared_server(), "create database migrated")
    _migrate(f"{shared_server().rpartition('/')[0]}/migrated")
    return shared_server()


@cache
def _migrate(database_url):
    home = lasting_folder("migrated")
    subprocess.run(_manage("migrate", "-v0"), env=_environment(home, database_url), check=True)
    return home
