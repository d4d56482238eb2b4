"""Turns a user's expression into the SQL that runs."""

from collections.abc import Mapping

from streams.engine.contract import Context
from streams.engine.duck import literal


def compile_expression(sql: str, columns: Mapping[str, str], context: Context) -> str:
    """SQL in brackets, over unqualified columns. `columns` maps each name to its DuckDB type."""
    return "(" + sql.replace("$date", literal(context.business_date)) + "\n)"
