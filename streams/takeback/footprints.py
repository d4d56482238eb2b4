"""What a load read and wrote, in terms that can be compared between streams, connections and solutions."""

import os
import re
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from urllib.parse import unquote, urlsplit

from django.conf import settings

from streams.engine.contract import Context, Json

USUAL_PORTS = {"postgres": 5432, "postgresql": 5432, "mysql": 3306, "mariadb": 3306, "sftp": 22}


class Effect(StrEnum):
    ADDED = "added"  # Files of the run's own, or rows that carry its mark. Only these can be removed.
    OVERWRITTEN = "overwritten"
    MERGED = "merged"
    UNMARKED = "unmarked"  # Rows appended to a table that has no column for the mark.
    POSTED = "posted"
    MAILED = "mailed"


@dataclass
class Input:
    owner: str
    source: str  # As people know it.
    place: str
    connection: str | None = None
    files: list[str] = field(default_factory=list)
    ledger: list[Json] = field(default_factory=list)  # With `read: new`: the line of each of the files.
    tables: str = ""  # A text in which the names of the tables stand, such as a query.
    cursor: int | None = None  # The id of the cursor that it stored.
    read_in: int | None = None  # If a reload has taken it over as it was: the id of the trace that first had it.

    def address(self, name: str) -> str:
        return f"{self.place}/{name}"

    def names_table(self, place: str, table: str) -> bool:
        return place == self.place and bool(re.search(rf"(?<!\w){re.escape(table)}(?!\w)", self.tables, re.IGNORECASE))


@dataclass
class Output:
    owner: str
    target: str  # As people know it.
    effect: str
    rows: int
    place: str = ""
    files: list[str] = field(default_factory=list)
    # Each is a place and a name. The first is the table itself. Others are its copies, and what is built from it.
    tables: list[list[str]] = field(default_factory=list)
    part: str = ""  # The business date, if each date has its own files or part of the table.
    momentary: bool = False  # It is the history of a source that has only today's records, and can be left by itself.
    made_by: int | None = None  # If a reload has taken it over as it was: the id of the step that wrote it.
    regresses: bool = False  # Writing it again would put older values over those of later loads.
    item: Json | None = None  # What the engine needs to remove it, less the names of the files.

    @property
    def addresses(self) -> list[str]:
        return [f"{self.place}/{name}" for name in self.files]

    @property
    def spots(self) -> list[str]:
        """A later output with the same spot takes this one's place, or is merged with it."""
        return self.addresses or [repr([*table, self.part]) for table in self.tables[:1]]

    @property
    def keeps_history(self) -> bool:
        """Whether it stands for its own run or date, and the next load's does not take its place."""
        return bool(self.part) or self.effect not in (Effect.OVERWRITTEN, Effect.MERGED)

    def engine_item(self) -> Json:
        assert self.item
        return {**self.item, "plan": {**self.item["plan"], "files": self.files}} if self.files else self.item


def place_of(context: Context, connection: str | None) -> str:
    """The same for two connections that lead to the same folder, bucket or database, whoever signs in."""
    if connection is None:
        return _on_disk(context.folder)
    chosen = context.connection(connection)
    url = urlsplit(chosen.url)
    path = unquote(url.path)
    if url.scheme in ("file", "sqlite"):
        return _on_disk(context.folder / (path[1:] if url.scheme == "sqlite" else path))
    server = f"{url.hostname}:{url.port or USUAL_PORTS.get(url.scheme, '')}"
    return f"{chosen.options.get('endpoint', '').rstrip('/')} {server}{path.rstrip('/')}"


def _on_disk(path: Path) -> str:
    # The home folder may be moved, and need not be at the same path on every machine.
    real, home = Path(os.path.realpath(path)), os.path.realpath(settings.HOME)
    return str(real.relative_to(home) if real.is_relative_to(home) else real)
