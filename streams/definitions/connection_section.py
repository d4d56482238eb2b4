"""The `connections` section of the export document."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from streams.definitions.access import Actor
from streams.definitions.connections import as_entry, connection_holders, names_in, save_connection
from streams.definitions.document import Change, Import, OnConflict, Section, by_name, refuse_unknown_keys, register
from streams.definitions.models import Connection, Solution, Stream
from streams.definitions.stream_section import follow_copies
from streams.engine.contract import Json

KEYS = ("url", "options", "secrets")

# Each gives further definitions that a stream cannot run without.
needed_by: list[Callable[[Stream], Any]] = []


def export_connections(solution: Solution, only: Stream | None) -> list[Json]:
    connections = Connection.objects.filter(solution=solution)
    if only:
        connections = connections.filter(name__in=names_in([only.definition, *(of(only) for of in needed_by)]))
    return by_name([as_entry(connection) for connection in connections])


def load_connections(loading: Import, listed: Any) -> None:
    for place, name, entry in list(loading.entries("connections", listed, "connection")):
        with loading.at(place, ("connection", name)):
            _load_connection(loading, name, entry)


def with_copied_connections(loading: Import, definition: Json) -> Json:
    if all(name == copy for name, copy in loading.names.get("connection", {}).items()):
        return definition
    definition = deepcopy(definition)
    for holder in connection_holders(definition):
        holder["connection"] = loading.name_of("connection", holder["connection"])
    return definition


def _load_connection(loading: Import, name: str, entry: Json) -> None:
    refuse_unknown_keys(entry, KEYS)
    connections = Connection.objects.filter(solution=loading.solution)
    existing = connections.filter(name=name).first()
    # A copy of the same connection would only lack its secrets.
    if existing and loading.on_conflict == OnConflict.COPY and as_entry(existing) == {"name": name, **entry}:
        return
    name, replaces = loading.claim("connection", name, lambda name: connections.filter(name=name).exists())
    connection = existing if existing and replaces else Connection(solution=loading.solution)
    sealed = dict(connection.sealed_secrets)
    if save_entry(connection, name, entry, loading.by).sealed_secrets != sealed and replaces:
        loading.unseen.append(Change("change", "secrets of the connection", name))


def save_entry(connection: Connection, name: object, entry: Json, by: Actor) -> Connection:
    refuse_unknown_keys(entry, KEYS)
    secrets = entry.get("secrets", {})
    if isinstance(secrets, dict):
        # Variables are part of the document, so one that it no longer names goes. Stored secrets stay.
        secrets = {**dict.fromkeys(connection.secret_variables), **secrets}
    options = entry.get("options", {})
    save_connection(connection, name=name, url=entry.get("url"), options=options, secrets=secrets, by=by)
    return connection


follow_copies.append(with_copied_connections)
register(Section("connections", position=40, turn=10, export=export_connections, load=load_connections))
