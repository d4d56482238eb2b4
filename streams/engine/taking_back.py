"""What taking back a load asks of the engine. An item is a target as it was defined, and the plan that it committed."""

import shutil
from collections.abc import Sequence
from contextlib import closing

from streams.engine import reporting
from streams.engine.contract import Context, Irreversible, Json, SeenFile
from streams.engine.element import Target
from streams.engine.execution.blame import blaming
from streams.engine.files import ledger, withdrawing
from streams.engine.pipeline import check
from streams.engine.stores.opening import open_store
from streams.engine.targets.file import FileTarget


def inspect(context: Context, item: Json, counting: bool) -> int | str | None:
    """Why the item cannot be taken back; or else, if asked for, how many of its files or rows are there."""
    target, connection = _target(item), item["target"].get("connection")
    if connection and connection not in context.connections:
        return f'The output of "{target.id}" is behind the connection "{connection}". Add that again to reach it.'
    with blaming(target.id):
        try:
            target.check_take_back(context, item["plan"])
        except Irreversible as reason:
            return str(reason)
        return target.take_back(context, item["plan"], dry_run=True) if counting else None


def unavailable(context: Context, connection: str | None, lines: Sequence[SeenFile]) -> list[str]:
    """Those of a source's files that could not be read again."""
    with closing(open_store(context, connection)) as store:
        return [line.name for line in lines if not ledger.still_holds(store, line, context.scratch)]


def commit(definition: Json, context: Context, plans: Json) -> None:
    for item in plans["items"]:
        target = _target(item)
        reporting.progress(f'"{target.id}": taking back')
        with blaming(target.id):
            target.take_back(context, item["plan"])


def discard(definition: Json, context: Context) -> None:
    shutil.rmtree(context.scratch, ignore_errors=True)


def purge(context: Context, item: Json) -> None:
    """Delete the files that were kept aside."""
    target = _target(item)
    assert isinstance(target, FileTarget)
    withdrawing.purge(target, context, item["plan"])


def _target(item: Json) -> Target:
    return check({"targets": [item["target"]]}).targets[0]
