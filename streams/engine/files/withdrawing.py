"""Takes a run's files back. Each is kept aside in its own folder, under a name that no source's pattern matches."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from contextlib import closing
from hashlib import sha256
from typing import TYPE_CHECKING

from streams.engine.contract import Context, Irreversible, Json
from streams.engine.stores.base import Store
from streams.engine.stores.opening import location, open_store

if TYPE_CHECKING:
    from streams.engine.targets.file import FileTarget

ENDING = ".taken-back"
LONGEST_NAME_BYTES = 255
MOST_ASKED_SINGLY = 20


def aside(name: str) -> str:
    folder, last = posixpath.split(name)
    if len(f".{last}{ENDING}".encode()) > LONGEST_NAME_BYTES:
        last = sha256(last.encode()).hexdigest()
    return posixpath.join(folder, f".{last}{ENDING}")


def check(target: FileTarget, context: Context, plan: Json) -> None:
    with closing(_store(target, context, plan)) as store:
        store.stat(plan["files"][0])


def take_back(target: FileTarget, context: Context, plan: Json, *, dry_run: bool) -> int:
    with closing(_store(target, context, plan)) as store:
        names = present(store, plan["files"])
        if not dry_run:
            store.move_all({name: aside(name) for name in names})
        return len(names)


def purge(target: FileTarget, context: Context, plan: Json) -> None:
    with closing(_store(target, context, plan)) as store:
        for name in plan["files"]:
            store.remove(aside(name))


def present(store: Store, names: Sequence[str]) -> list[str]:
    if len(names) <= MOST_ASKED_SINGLY:
        return [name for name in names if store.stat(name)]
    folder = posixpath.commonpath(map(posixpath.dirname, names))
    depth = max(name.removeprefix(folder).lstrip("/").count("/") for name in names) + 1
    listed = {file.name for file in store.walk(folder, depth)}
    # A listing leaves out hidden folders.
    return [name for name in names if name in listed or ("/." in f"/{name}" and store.stat(name))]


def _store(target: FileTarget, context: Context, plan: Json) -> Store:
    if plan["location"] != location(context, target.connection):
        raise Irreversible(
            f'The files of "{target.id}" are in {plan["location"]}, where the connection "{target.connection}" no '
            "longer leads. Change it back to reach them."
        )
    return open_store(context, target.connection)
