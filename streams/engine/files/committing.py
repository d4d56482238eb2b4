"""Makes a file target's staged files visible, and clears away those of values that have gone.

A split target keeps a hidden manifest of the files that it wrote. Only a file listed there, with its content
unchanged, is ever removed.
"""

from __future__ import annotations

import hashlib
import json
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from streams.engine import reporting
from streams.engine.contract import Context, Json, StepFailure
from streams.engine.files.paths import tidy
from streams.engine.stores.base import Store
from streams.engine.stores.opening import location, open_store

if TYPE_CHECKING:
    from streams.engine.targets.file import FileTarget


@dataclass(frozen=True)
class Reach:
    """Where a target's files lie."""

    folder: str
    depth: int
    manifest: str


def reach(target: FileTarget, context: Context) -> Reach:
    path = tidy(target.template.at(context).fill(lambda _: "\0"))
    folder = path.partition("\0")[0].rpartition("/")[0]
    depth = path[len(folder) :].lstrip("/").count("/") + 1
    return Reach(folder, depth, tidy(f"{folder}/.headrace-files-{_short(f'{context.stream_key}/{path}', 16)}.json"))


def target_store(target: FileTarget, context: Context) -> Store:
    """With a stage of the target's own, so that discarding one target's leftovers cannot touch another's output."""
    return open_store(replace(context, stage_id=f"{context.stage_id}-{_short(target.id, 8)}"), target.connection)


def read_manifest(store: Store, name: str) -> Json:
    """The stage that wrote it, and each file's name and digest."""
    if not (file := store.stat(name)):
        return {"stage": None, "files": {}}
    try:
        manifest = json.loads(store.fetch(file).read_bytes())
        return {"stage": manifest["stage"], "files": dict(manifest["files"])}
    except (ValueError, KeyError, TypeError) as error:
        raise StepFailure(f'"{name}" is damaged. Remove it, and the files that the target wrote beside it.') from error


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def commit(target: FileTarget, context: Context, plan: Json) -> None:
    # Anywhere else nothing is staged, which would pass for everything having been published.
    if plan["location"] != location(context, target.connection):
        raise StepFailure(
            f'The files wait in {plan["location"]}, but the connection "{target.connection}" has been changed since. '
            "Change it back until this commit is complete."
        )
    with closing(target_store(target, context)) as store:
        store.publish_all(plan["files"], overwrite=plan["overwrite"])
        if manifest := plan.get("manifest"):
            # Once any newer manifest stands, these names may belong to a later run.
            if plan["gone"] and read_manifest(store, manifest)["stage"] == plan["after"]:
                _remove_gone(store, plan["gone"], target.id)
            store.publish(manifest, overwrite=True)


def discard(target: FileTarget, context: Context) -> None:
    where = reach(target, context)
    with closing(target_store(target, context)) as store:
        store.discard_within(where.folder, where.depth)


def _remove_gone(store: Store, gone: dict[str, str], element: str) -> None:
    for name, written in gone.items():
        try:
            unchanged = digest(store.fetch(file)) == written if (file := store.stat(name)) else None
        except FileNotFoundError:
            continue
        if unchanged:
            store.remove(name)
            reporting.log(f'Removed "{name}": no record has its value any more.', element=element)
        elif file:
            message = f'"{name}" is no longer current. It stays, because someone has changed it.'
            reporting.log(message, level="warning", element=element)


def _short(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]
