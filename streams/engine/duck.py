"""DuckDB, set up the same way wherever Headrace uses it."""

from __future__ import annotations

import re
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from streams.engine.contract import Context

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

SETTINGS = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    # Dividing by zero is then an error, and not infinity.
    "ieee_floating_point_ops": False,
    # A table's name must never resolve to a Python variable. Use `register`.
    "python_enable_replacements": False,
    # Files are read once, so a cache of them would only take memory from the work.
    "enable_external_file_cache": False,
}


def connect(context: Context, **settings: Any) -> DuckDBPyConnection:
    """A new in-memory instance within the step's memory limit. Keywords are DuckDB settings, such as `threads=1`."""
    context.scratch.mkdir(parents=True, exist_ok=True)
    limits = {
        "memory_limit": f"{context.memory_limit_mb}MiB",
        # Instances that share a spill folder overwrite each other's files.
        "temp_directory": str(context.scratch / f"spill-{uuid4().hex}"),
    }
    return instance(context.time_zone, **(limits | settings))


def instance(time_zone: str = "UTC", **settings: Any) -> DuckDBPyConnection:
    """An instance outside any step. It spills nowhere unless `temp_directory` is given."""
    import duckdb

    database = duckdb.connect(config={"temp_directory": "", **SETTINGS, **settings})
    # Both would otherwise follow the host. GLOBAL, so that cursors inherit them.
    database.execute(f"SET GLOBAL TimeZone = {literal(time_zone)}; SET GLOBAL Calendar = 'gregorian'")
    return database


def quote(name: str) -> str:
    """A column's or table's name, as SQL."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """A value, as SQL."""
    match value:
        case None:
            return "NULL"
        case bool():
            return "TRUE" if value else "FALSE"
        case int() | Decimal():
            digits = format(value, "f") if isinstance(value, Decimal) else str(value)
            # After a minus sign, a bare negative number would start a comment.
            return f"({digits})" if value < 0 else digits
        case float():
            return f"CAST('{value!r}' AS DOUBLE)"
        case datetime():
            return f"{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'} '{value.isoformat(' ')}'"
        case date():
            return f"DATE '{value.isoformat()}'"
        case str() | Path():
            parts = ["'" + part.replace("'", "''") + "'" for part in str(value).split("\0")]
            return parts[0] if len(parts) == 1 else f"({' || chr(0) || '.join(parts)})"
        case list() | tuple():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            return "{" + ", ".join(f"{literal(key)}: {literal(entry)}" for key, entry in value.items()) + "}"
    raise TypeError(f"No SQL literal for {type(value).__name__}.")


def plain_message(error: BaseException) -> str:
    """DuckDB's message without the generated SQL that it quotes, or advice about settings that users cannot change."""
    text = re.split(r"\n\s*(?:LINE \d|Possible solutions)|(?<=\.) Use TRY\(", str(error))[0].strip()
    text = re.sub(r"^(?:[A-Z][A-Za-z ]* Error: )+", "", text)
    if "division by zero" in text.lower():
        return "Division by zero."
    if infinite := re.search(r"the result is \S+, which is no finite number", text):
        return f"{infinite[0].capitalize()}."
    return text
