"""Keeps an installation of several machines from treating one machine's files as everybody's.

A disk is a `files` folder. Machines that mount the same one have the same disk.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db import connection

from streams.definitions.models import Solution
from streams.definitions.once import random_text_kept_in
from streams.engine.contract import Connection, StepFailure
from streams.runs.models import Worker

MARK = ".disk"
SHARE = "or mount one shared folder as `files` in every machine's home"


def this_disk() -> str:
    return random_text_kept_in(Path(settings.HOME) / "files" / MARK, 12)


def uses_folder(definition: Any, connections: Mapping[str, Connection]) -> bool:
    """Whether a definition reads or writes in its solution's folder."""
    relative = (each.url.startswith("sqlite:///") and each.url[10:11] != "/" for each in connections.values())
    return any(relative) or _has_plain_file(definition)


def stages_on_disk(connections: Mapping[str, Connection]) -> bool:
    return any(each.url.lower().startswith(("file:", "sqlite:")) for each in connections.values())


def require_folder(solution: Solution, pool: str | None = None) -> None:
    """Fail unless the solution's folder is here, and for a step, wherever else its pool might have run it."""
    if connection.vendor == "sqlite":
        return
    disk = this_disk()
    if pool and (other := Worker.objects.alive().filter(pool=pool).exclude(disk=disk).first()):
        raise StepFailure(
            f'This uses the solution\'s folder, but the workers of the pool "{pool}" do not share one: {other} has '
            f"another. Use S3, SFTP or a database server, or give the stream a pool that one machine serves, {SHARE}."
        )
    if not solution.disk:
        Solution.objects.filter(pk=solution.pk, disk="").update(disk=disk)
        solution.refresh_from_db(fields=["disk"])
    if solution.disk != disk:
        raise StepFailure(
            f'The folder of "{solution}" is on another machine\'s disk. Do this there, {SHARE}. If that disk has '
            f"gone for good, write {solution.disk} into the file files/{MARK} of the home that takes its place."
        )


def _has_plain_file(part: Any) -> bool:
    if isinstance(part, dict):
        is_plain_file = part.get("kind") == "file" and "path" in part and not part.get("connection")
        return is_plain_file or any(map(_has_plain_file, part.values()))
    return isinstance(part, list) and any(map(_has_plain_file, part))
