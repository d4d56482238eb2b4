"""What a user's SQL may contain. It is checked on save, and again before it runs."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from streams.engine.expressions.syntax import (
    DEEPEST,
    TOO_DEEP,
    BadSql,
    Node,
    function_name,
    parse_expression,
    parse_query,
    walk,
)

LONGEST_EXPRESSION = 20_000
LONGEST_QUERY = 200_000

# Functions that read or change settings, the catalog, the host or the engine's own state.
OUTSIDE = (
    r"getenv|getvariable|version|stats|vector_type|write_log|parse_duckdb_log_message|sleep\w*|index_key"
    r"|current_(?!date\b|time|local)\w+|in_search_path|txid_current|get_block_size|format_type|(?:pg|duckdb|pragma)_\w+"
    r"|nextval|currval|setval|setseed|json_(?:de)?serialize_\w+|combine\w*|finalize|to_aggregate_state"
)
# A record must give the same result whenever it is computed, as it is again for its reject and its correction.
UNREPEATABLE = r"random|uuid|uuidv4|uuidv7|gen_random_uuid"
RAISING = r"error|assert_true"
MULTIPLYING = r"unnest|unlist|generate_subscripts|regexp_split_to_table"
# The binder refuses the rarer ones when the stream runs.
COMMON_AGGREGATES = r"sum|count|count_star|avg|min|max|median|first|last|string_agg"

TABLE_FUNCTIONS = ("range", "generate_series", "unnest", "json_each", "json_tree")
QUERY_NODES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE"}
TABLE_NODES = {"EMPTY", "BASE_TABLE", "JOIN", "SUBQUERY", "TABLE_FUNCTION", "EXPRESSION_LIST", "PIVOT"}

_outside = re.compile(OUTSIDE)
_NOT_IN_EXPRESSIONS = [
    (re.compile(UNREPEATABLE), "gives a new value each time. Derive the value from the record, as md5() does."),
    (re.compile(RAISING), "cannot be used here. Reject records with a validate process."),
    (re.compile(MULTIPLYING), "would make several records of one. Use an sql process."),
]
_aggregate = re.compile(COMMON_AGGREGATES)
_CLASSES_FOR_QUERIES = {
    "SUBQUERY": "A subquery",
    "WINDOW": "A window function",
    "STAR": "* or COLUMNS",
    "POSITIONAL_REFERENCE": "A column's number",
}


def read_expression(sql: str, *, aggregates: bool) -> Node:
    """The tree of an expression that sees one record, or with `aggregates` one group, and nothing else."""
    check_size(sql, LONGEST_EXPRESSION)
    tree = parse_expression(sql)
    for node in _typed_nodes(tree):
        if part := _CLASSES_FOR_QUERIES.get(node.get("class", "")):
            raise BadSql(f"{part} cannot be part of an expression. Use an sql process.")
        _check_node(node)
        if name := function_name(node):
            for pattern, why in _NOT_IN_EXPRESSIONS:
                if pattern.fullmatch(name):
                    raise BadSql(f"{name}() {why}")
            if not aggregates and _aggregate.fullmatch(name):
                raise BadSql(
                    f"{name.removesuffix('_star')}() works on many records, and this expression sees one. "
                    "Use an aggregate process, or least() and greatest() to compare values."
                )
    return tree


def read_query(sql: str) -> Node:
    """The tree of one SELECT that reaches nothing but named tables."""
    check_size(sql, LONGEST_QUERY)
    tree = parse_query(sql)
    nodes = _typed_nodes(tree)
    for node in nodes:
        _check_node(node)
    for node in nodes:
        for key in ("from_table", "source", *(("left", "right") if node.get("type") == "JOIN" else ())):
            if key in node:
                _check_table(node[key])
    return tree


def tables_read(query: str) -> list[str]:
    """The tables that a query needs, each once and as first spelt. SQL does not tell `Usage` from `usage`."""
    return list(_outline(query)[0])


def has_union(query: str) -> bool:
    return _outline(query)[1]


@lru_cache(maxsize=1024)
def _outline(query: str) -> tuple[tuple[str, ...], bool]:
    tree = read_query(query)
    spellings: dict[str, str] = {}
    for name in _tables(tree, frozenset()):
        spellings.setdefault(name.lower(), name)
    unites = "union" in query.lower() and any(node.get("setop_type", "").startswith("UNION") for node in walk(tree))
    return tuple(spellings.values()), unites


def check_size(sql: str, longest: int) -> None:
    if len(sql) > longest:
        raise BadSql(f"This has {len(sql):,} characters, and the limit is {longest:,}. Split it into several steps.")
    if not sql.strip():
        raise BadSql("This is empty.")
    if re.search("[\0\ud800-\udfff]", sql):
        raise BadSql("This holds a character that SQL cannot contain.")


def _typed_nodes(tree: Node) -> list[Node]:
    """The expressions, tables and queries of a tree that is not too deep."""
    nodes = []
    pending: list[tuple[Any, int]] = [(tree, 0)]
    for value, depth in pending:
        if type(value) is dict:
            if "type" in value:
                nodes.append(value)
                depth += 1
                if depth > DEEPEST:
                    raise BadSql(TOO_DEEP)
            value = value.values()
        pending += [(child, depth) for child in value if type(child) in (dict, list)]
    return nodes


def _check_node(node: Node) -> None:
    kind = node.get("type")
    if isinstance(kind, str) and kind.endswith("_NODE") and kind not in QUERY_NODES:
        raise BadSql(f"Only a SELECT can run here, and this holds {kind.partition('_')[0]}.")
    if kind == "VALUE_PARAMETER" and node["identifier"].lower() != "date":
        raise BadSql(f"There is no parameter ${node['identifier']}. The only one is $date, the run's business date.")
    if (name := function_name(node)) and (_outside.fullmatch(name) or node.get("export_state")):
        raise BadSql(f"{name}() is not available: SQL sees its inputs, and no files, settings or environment.")


def _check_table(table: Node) -> None:
    if table["type"] not in TABLE_NODES:
        raise BadSql("Only a SELECT over the inputs can run here, and no DESCRIBE, SHOW or SUMMARIZE.")
    if table["type"] == "TABLE_FUNCTION" and (name := function_name(table["function"])) not in TABLE_FUNCTIONS:
        raise BadSql(
            f"{name}() is not available: SQL sees its inputs, and no files, settings or environment. "
            f"The table functions are {', '.join(TABLE_FUNCTIONS)}."
        )
    if table["type"] == "BASE_TABLE" and len(parts := table["qualified_name"]["path"]) > 1:
        raise BadSql(f"{'.'.join(parts)} is not available. Name an input by its id, in double quotes if it has a dot.")


def _tables(value: Any, defined: frozenset[str]) -> Iterator[str]:
    """Names in FROM clauses, less those that a WITH clause has defined at that place."""
    if isinstance(value, list):
        for entry in value:
            yield from _tables(entry, defined)
    elif isinstance(value, dict):
        if value.get("type") == "BASE_TABLE" and value["table_name"].lower() not in defined:
            yield value["table_name"]
        for entry in value.get("cte_map", {}).get("map", ()):
            yield from _tables(entry["value"], defined)
            defined |= {entry["key"].lower()}
        for key, child in value.items():
            if key == "right" and value["type"] == "RECURSIVE_CTE_NODE":
                yield from _tables(child, defined | {value["cte_name"].lower()})
            elif key != "cte_map" and type(child) in (dict, list):
                yield from _tables(child, defined)
