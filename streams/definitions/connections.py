"""Operations on connections, and their secrets on the way to a run."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from django.db import transaction

from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid, Refused
from streams.definitions.hooks import Rules
from streams.definitions.limits import check_size
from streams.definitions.models import Connection, Role, Solution, Stream
from streams.definitions.names import clean_name
from streams.definitions.sealing import seal, unseal
from streams.engine import contract
from streams.engine.contract import Json, StepFailure
from streams.engine.faults import Fault, path

VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,199}")
OWN_SECRETS = ("HEADRACE_SECRET_KEY", "DATABASE_URL", "EMAIL_URL")
LONGEST_URL = 2000
# A column may be called "connection" too.
KEYED_BY_COLUMN = ("columns", "set", "rename", "measures")

# Each names what uses the connection.
uses: Rules[[Connection]] = Rules()


@transaction.atomic
def save_connection(
    connection: Connection, *, name: object, url: object, options: object, secrets: object, by: Actor
) -> None:
    """Create or change. A secret is text, {"env": NAME}, or None to remove it. Those not named stay as they are."""
    from streams.engine.connections import check, kind_of, split_secrets

    is_new = connection.pk is None
    enter(by, Role.EDITOR, connection.solution_id, *([] if is_new else [connection]))
    before, sealed_before = None if is_new else as_entry(connection), dict(connection.sealed_secrets)
    url, options, secrets = _checked_shapes(url, options, secrets)
    url, pasted = split_secrets(url)
    secrets = {**pasted, **secrets}
    if faults := check(url, options, [key for key, value in secrets.items() if value is not None]):
        raise Invalid(faults)
    _set_name(connection, clean_name(name))
    kind = kind_of(url)
    stated = kind.options.model_validate(options).model_dump(exclude_defaults=True, by_alias=True) if kind else options
    connection.url, connection.options = url, {key: options[key] for key in options if key in stated}
    _set_secrets(connection, secrets, kind.secret_names if kind else ())
    changed_secrets = sorted({key for key, _ in set(sealed_before.items()) ^ set(connection.sealed_secrets.items())})
    if as_entry(connection) == before and not changed_secrets:
        return
    by.require_permission("define_connections")
    connection.save()
    after = {**as_entry(connection), **({"changed_secrets": changed_secrets} if changed_secrets else {})}
    by.record("created" if is_new else "changed", connection, connection.solution_id, before, after)


@transaction.atomic
def delete_connection(connection: Connection, *, by: Actor) -> None:
    enter(by, Role.EDITOR, connection.solution_id, connection)
    by.require_permission("define_connections")
    _refuse_if_used(connection, "deleted")
    by.record("deleted", connection, connection.solution_id, before=as_entry(connection))
    connection.delete()


def as_entry(connection: Connection) -> Json:
    """As in the export document, which names environment variables but holds no secret."""
    secrets = {name: {"env": variable} for name, variable in sorted(connection.secret_variables.items())}
    options = json.loads(json.dumps(connection.options, sort_keys=True))  # PostgreSQL has an order of its own.
    entry = {"name": connection.name, "url": connection.url, "options": options, "secrets": secrets}
    return {key: value for key, value in entry.items() if value}


def names_in(definition: Any) -> set[str]:
    """The connections that a definition names, at any depth."""
    return {holder["connection"] for holder in connection_holders(definition)}


def connection_holders(part: Any) -> Iterator[Json]:
    if isinstance(part, dict):
        if isinstance(part.get("connection"), str):
            yield part
        for key, member in part.items():
            if key not in KEYED_BY_COLUMN:
                yield from connection_holders(member)
    elif isinstance(part, list):
        for member in part:
            yield from connection_holders(member)


def connections_for(solution: Solution | int, definition: Any) -> dict[str, contract.Connection]:
    names = names_in(definition)
    rows = Connection.objects.filter(solution=solution, name__in=names) if names else ()
    return {row.name: opened(row) for row in rows}


def opened(connection: Connection) -> contract.Connection:
    names = [*connection.sealed_secrets, *connection.secret_variables]
    secrets = {name: _secret(connection, name) for name in names}
    return contract.Connection(connection.name, connection.url, connection.options, secrets)


def secret_of(solution: Solution | int, connection_name: str, name: str) -> str:
    connection = Connection.objects.filter(solution=solution, name=connection_name).first()
    if connection is None:
        raise StepFailure(f'The solution has no connection named "{connection_name}". Add it, or choose another.')
    return _secret(connection, name)


def secrets_in(connections: Mapping[str, contract.Connection]) -> list[str]:
    return [secret for connection in connections.values() for secret in connection.secrets.values()]


@uses.add
def _streams_that_use(connection: Connection) -> Iterator[str]:
    for stream in Stream.objects.filter(solution=connection.solution_id):
        if connection.name in names_in(stream.definition):
            yield f'the stream "{stream}"'


def _secret(connection: Connection, name: str) -> str:
    about = f'The secret "{name}" of the connection "{connection}"'
    if variable := connection.secret_variables.get(name):
        if variable not in os.environ:
            raise StepFailure(f"{about} comes from the environment variable {variable}, which is not set.")
        return os.environ[variable]
    if name not in connection.sealed_secrets:
        raise StepFailure(f"{about} has not been entered.")
    secret = unseal(connection.sealed_secrets[name])
    if secret is None:
        raise StepFailure(f"{about} was stored under another secret key. Bring that key back, or enter it again.")
    return secret


def _checked_shapes(url: Any, options: Any, secrets: Any) -> tuple[str, Json, Json]:
    check_size({"url": url, "options": options, "secrets": secrets})
    faults = [
        Fault(place, "This must be an object.")
        for place, value in (("options", options), ("secrets", secrets))
        if not isinstance(value, dict)
    ]
    if not isinstance(url, str) or len(url) > LONGEST_URL:
        faults.append(Fault("url", f"A URL is required, of at most {LONGEST_URL:,} characters."))
    for name, value in secrets.items() if isinstance(secrets, dict) else ():
        variable = value.get("env") if isinstance(value, dict) and len(value) == 1 else None
        if variable in OWN_SECRETS:
            faults.append(Fault(path("secrets", name), f"{variable} is Headrace's own, and is not handed out."))
        elif not (value is None or isinstance(value, str) or VARIABLE.fullmatch(str(variable or ""))):
            faults.append(Fault(path("secrets", name), 'Give the secret as text, or a variable as {"env": "NAME"}.'))
    if faults:
        raise Invalid(faults)
    return url, options, secrets


def _set_name(connection: Connection, name: str) -> None:
    if connection.pk and name == connection.name:
        return
    if Connection.objects.filter(solution=connection.solution_id, name=name).exists():
        raise Refused(f'The solution already has a connection named "{name}". Choose another name.')
    if connection.pk:
        _refuse_if_used(connection, "renamed")
    connection.name = name


def _set_secrets(connection: Connection, given: Json, known: tuple[str, ...]) -> None:
    sealed, variables = dict(connection.sealed_secrets), dict(connection.secret_variables)
    for name, value in given.items():
        if isinstance(value, str) and name in sealed and unseal(sealed[name]) == value:
            continue
        sealed.pop(name, None)
        variables.pop(name, None)
        if isinstance(value, dict):
            variables[name] = value["env"]
        elif value:
            sealed[name] = seal(value)
    connection.sealed_secrets = {name: value for name, value in sealed.items() if name in known}
    connection.secret_variables = {name: value for name, value in variables.items() if name in known}


def _refuse_if_used(connection: Connection, fate: str) -> None:
    if users := uses.reasons(connection):
        raise Refused(f'"{connection}" cannot be {fate} while it is used by {", ".join(users)}.')
