"""An empty database of each kind, as another program sees it."""

import sqlite3
from contextlib import closing
from uuid import uuid4

import pytest

from streams.engine.contract import Connection
from tests.servers import mariadb, postgres


class Place:
    def __init__(self, folder):
        self.folder = folder
        self.name = f"test_{uuid4().hex}"

    @property
    def connections(self):
        return {"db": Connection("db", self.url)}

    def run(self, *statements):
        """The last statement's rows."""
        with closing(self.connect()) as session:
            cursor = session.cursor()
            for statement in statements:
                cursor.execute(statement)
            self.columns = [column[0] for column in cursor.description or ()]
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

    def records(self, table):
        """Without the columns that Headrace adds."""
        if table not in self.tables():
            return []
        rows = self.run(f"SELECT * FROM {table}")
        pairs = (zip(self.columns, row, strict=True) for row in rows)
        return [{name: value for name, value in pair if not name.startswith("headrace_")} for pair in pairs]

    def add(self, table, rows):
        with closing(self.connect()) as session:
            cursor = session.cursor()
            cursor.execute("BEGIN")
            cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join([self.marker] * len(rows[0]))})", rows)
            cursor.execute("COMMIT")

    def leftovers(self):
        return [table for table in self.tables() if table.startswith("headrace_stage")]


class Postgres(Place):
    """A schema of its own, which is far quicker to make than a database."""

    kind, marker, timestamp, money = "postgres", "%s", "timestamp", "numeric(19,2)"

    def __init__(self, folder):
        super().__init__(folder)
        self.url = f"{postgres.shared_server()}?options=-csearch_path%3D{self.name}"
        self.run(f"CREATE SCHEMA {self.name}")

    def connect(self):
        return pytest.importorskip("psycopg").connect(self.url, autocommit=True)

    def tables(self):
        return [row[0] for row in self.run(f"SELECT tablename FROM pg_tables WHERE schemaname = '{self.name}'")]


class Mariadb(Place):
    kind, marker, timestamp, money = "mariadb", "%s", "datetime(6)", "decimal(19,2)"

    def __init__(self, folder):
        super().__init__(folder)
        self.url = f"{mariadb.shared_server()}/{self.name}"
        with self.connect(database="mysql") as session:
            session.query(f"CREATE DATABASE {self.name} CHARACTER SET utf8mb4")

    def connect(self, database=None):
        port = int(mariadb.shared_server().rpartition(":")[2])
        return pytest.importorskip("pymysql").connect(
            host="127.0.0.1",
            port=port,
            user=mariadb.USER,
            database=database or self.name,
            autocommit=True,
            ssl_disabled=True,
        )

    def tables(self):
        return [row[0] for row in self.run("SHOW TABLES")]


class Sqlite(Place):
    kind, marker, timestamp, money = "sqlite", "?", "timestamp", "text"
    url = "sqlite:///crm.db"

    def connect(self):
        return sqlite3.connect(self.folder / "crm.db", isolation_level=None)

    def add(self, table, rows):
        super().add(table, [[v if isinstance(v, int | float | bytes | None) else str(v) for v in row] for row in rows])

    def tables(self):
        exists = (self.folder / "crm.db").exists()
        return [row[0] for row in self.run("SELECT name FROM sqlite_master WHERE type = 'table'")] if exists else []

    def leftovers(self):
        return [path.name for path in self.folder.glob(".headrace_stage*")]


PLACES = {place.kind: place for place in (Postgres, Mariadb, Sqlite)}
