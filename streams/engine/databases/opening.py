"""Opens a session on whichever database a connection names."""

from importlib import import_module

from streams.engine import connections
from streams.engine.contract import Connection, Context, StepFailure
from streams.engine.databases.base import Database, Purpose

_KINDS = {
    connections.POSTGRESQL.label: ("postgres", "Postgres"),
    connections.MYSQL.label: ("mysql", "Mysql"),
    connections.SQLITE.label: ("sqlite", "Sqlite"),
}


def open_database(connection: Connection, context: Context, purpose: Purpose) -> Database:
    """A connected session. Close it, or use it in a `with` block."""
    kind = connections.kind_of(connection.url)
    if kind is None or kind.label not in _KINDS:
        raise StepFailure(f'The connection "{connection.name}" is not a database. Choose one that is.')
    timeout = (
        connections.options_of(connection, connections.DatabaseOptions).timeout_seconds
        if kind.remote
        else connections.options_of(connection, connections.SqliteOptions).timeout_seconds
    )
    module, name = _KINDS[kind.label]
    database: Database = getattr(import_module(f"{__package__}.{module}"), name)(connection, context, timeout)
    try:
        with database.failures():
            database.connect(purpose)
    except BaseException:
        database.close()
        raise
    return database


def probe(connection: Connection, context: Context) -> str:
    with open_database(connection, context, "read") as database:
        return f"Connected to {database.version()}."
