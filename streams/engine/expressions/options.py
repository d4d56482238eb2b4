"""Options that hold SQL, checked when they are saved. Columns and types are known only when the stream runs."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from streams.engine.expressions import rules
from streams.engine.expressions.syntax import DEEPEST, workbench

_CALLS = "|".join([rules.OUTSIDE, rules.UNREPEATABLE, rules.RAISING, rules.MULTIPLYING])
# What is looked for in DuckDB's own spelling of an expression, where a product is always `a * b`.
_DOUBTFUL = re.compile(
    rf"\b(?:select|over|columns|export_state|{_CALLS})\b|[#?]|\$(?!date\b)|(?<![\w)\]\"'] )\*|\*(?! )", re.IGNORECASE
)
_AGGREGATE = re.compile(rf'\b(?:{rules.COMMON_AGGREGATES})"?\(', re.IGNORECASE)


def _is_plainly_fine(sql: str, aggregates: bool) -> bool:
    """Most expressions can be passed by their text alone, in a tenth of the time that their tree takes."""
    import duckdb

    try:
        spelt = duckdb.SQLExpression(sql).get_name()
        with workbench() as database:
            database.extract_statements(f"SELECT ({sql}\n)")  # An alias cannot stand in brackets.
    except duckdb.Error:
        return False
    return (
        spelt.count("(") + spelt.count("[") < DEEPEST // 2
        and not _DOUBTFUL.search(spelt)
        and (aggregates or not _AGGREGATE.search(spelt))
    )


def _checked(sql: str, *, aggregates: bool) -> str:
    rules.check_size(sql, rules.LONGEST_EXPRESSION)
    if not _is_plainly_fine(sql, aggregates):
        rules.read_expression(sql, aggregates=aggregates)
    return sql


def _checked_query(sql: str) -> str:
    rules.tables_read(sql)
    return sql


_AS_EXPRESSION = Field(json_schema_extra={"format": "sql-expression"})

Expression = Annotated[str, AfterValidator(lambda sql: _checked(sql, aggregates=False)), _AS_EXPRESSION]
AggregateExpression = Annotated[str, AfterValidator(lambda sql: _checked(sql, aggregates=True)), _AS_EXPRESSION]
Query = Annotated[str, AfterValidator(_checked_query), Field(json_schema_extra={"format": "sql-query"})]
