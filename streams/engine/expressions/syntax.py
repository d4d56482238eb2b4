"""SQL as DuckDB's own syntax tree, and back."""

from __future__ import annotations

import json
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any

from streams.engine import duck

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Node = dict[str, Any]

# DuckDB reads back no tree that is much deeper.
DEEPEST = 60
MOST_GENERATED_NODES = 500_000
TOO_DEEP = f"This is nested more than {DEEPEST} levels deep, as a long chain of operators is. Split it up."
TOO_INTRICATE = "This is too intricate to compute exactly. Split it into several steps."
_lock = threading.RLock()


class BadSql(ValueError):
    """What is wrong with a user's SQL, and the remedy."""


@cache
def _instance(pid: int) -> DuckDBPyConnection:
    """One for each process, and without threads, so that the process can still fork."""
    database = duck.instance(threads=1, async_threads=0, memory_limit="256MiB", enable_optimizer=False)
    database.execute("SET enable_external_access = false; SET lock_configuration = true")
    return database


@contextmanager
def workbench() -> Iterator[DuckDBPyConnection]:
    """An empty, confined instance in which SQL is parsed and bound, but never run."""
    with _lock:
        yield _instance(os.getpid())


def ask(function: str, text: str, options: str = "") -> str:
    with workbench() as database:
        return database.execute(f"SELECT {function}(?{options})", [text]).fetchall()[0][0]


def parse_query(sql: str, *, prefix: str = "") -> Node:
    """The tree of one SELECT."""
    answer = ask("json_serialize_sql", prefix + sql, ", skip_null := true, skip_empty := true, skip_default := true")
    try:
        parsed = json.loads(answer, object_hook=_without_places)
    except RecursionError:
        raise BadSql(TOO_DEEP) from None
    if parsed["error"]:
        raise BadSql(_parser_message(parsed, sql, len(prefix)))
    if len(parsed.get("statements", ())) != 1:
        raise BadSql("Give exactly one expression." if prefix else "Give exactly one SELECT.")
    return parsed["statements"][0]["node"]


def parse_expression(sql: str) -> Node:
    select = parse_query(sql, prefix="SELECT ")
    items = select.get("select_list", ())
    if len(items) != 1 or select != selecting(items[0]):
        raise BadSql("Give exactly one expression, without FROM, WHERE or other clauses. A query needs an sql process.")
    if alias := items[0].get("alias"):
        raise BadSql(f'An operator is missing before "{alias}". A name with spaces goes in double quotes.')
    return items[0]


def selecting(expression: Node) -> Node:
    return {
        "type": "SELECT_NODE",
        "cte_map": {},
        "select_list": [expression],
        "from_table": {"type": "EMPTY"},
        "aggregate_handling": "STANDARD_HANDLING",
    }


def query_text(query: Node) -> str:
    # A generated tree uses some of its branches twice, so its text can double with each level.
    if next(islice(walk(query), MOST_GENERATED_NODES, None), None) is not None:
        raise BadSql(TOO_INTRICATE)
    import duckdb

    try:
        return ask("json_deserialize_sql", json.dumps({"error": False, "statements": [{"node": query}]}))
    except duckdb.SerializationException:
        raise BadSql(TOO_INTRICATE) from None


def expression_text(expression: Node) -> str:
    return query_text(selecting(unnamed(expression))).removeprefix("SELECT ")


def unnamed(expression: Node) -> Node:
    return {key: value for key, value in expression.items() if key != "alias"}


def unqualified(sql: str, columns: Iterable[str]) -> str:
    """The expression with `plans.price` as `price`, unless `plans` is itself a column."""
    known = {name.lower() for name in columns}

    def bare(node: Node) -> Node:
        first, *rest = node.get("column_names") or [""]
        return (
            node | {"column_names": rest} if rest and first.lower() not in known and rest[0].lower() in known else node
        )

    tree = parse_expression(sql)
    return sql if (result := replaced(tree, bare)) == tree else expression_text(result)


def walk(tree: Node) -> Iterator[Node]:
    """Every object in a tree."""
    pending: list[Any] = [tree]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            yield value
            pending.extend(value.values())
        elif isinstance(value, list):
            pending.extend(value)


def replaced(tree: Node, change: Callable[[Node], Node]) -> Node:
    """A copy of a tree, with each object changed, the inner ones first."""
    return json.loads(json.dumps(tree), object_hook=change)


def function_name(node: Node) -> str:
    """The function or operator that a node calls, or an empty text."""
    return node.get("function_name", "").lower()


def arguments(node: Node) -> list[Node]:
    return [argument["expression"] for argument in node.get("arguments", ())]


def with_arguments(node: Node, values: list[Node]) -> Node:
    pairs = zip(node.get("arguments", ()), values, strict=True)
    return node | {"arguments": [argument | {"expression": value} for argument, value in pairs]}


def renamed(node: Node, name: str) -> Node:
    return node | {"function_name": name, "qualified_name": {"path": [name]}}


def call(name: str, *values: Node) -> Node:
    node = {"class": "FUNCTION", "type": "FUNCTION", "is_operator": not name.isidentifier()}
    return renamed(node, name) | {
        "order_bys": {"type": "ORDER_MODIFIER"},
        "arguments": [{"expression": value} for value in values],
    }


def constant(kind: str, text: str) -> Node:
    return {"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": {"kind": kind, "text": text}}


def cast(value: Node, to: str) -> Node:
    return _cast_to(to) | {"child": value}


@lru_cache(maxsize=256)
def _cast_to(name: str) -> Node:
    return parse_expression(f"CAST(NULL AS {name})")


def _without_places(node: Node) -> Node:
    """Equal SQL then gives equal nodes, wherever it stands."""
    if "query_location" in node:
        del node["query_location"]
        node.pop("query_location_length", None)
    return node


def _parser_message(error: Node, sql: str, skipped: int) -> str:
    message = error["error_message"]
    if "depth limit" in message:
        return TOO_DEEP
    if message.startswith("Only SELECT"):
        return "Only a SELECT can run here. A PIVOT must list its values: ON month IN (1, 2, 3)."
    message = message[0].upper() + message[1:300].rstrip(".")
    if "position" not in error:
        return f"{message}."
    before = sql.encode()[: max(0, int(error["position"]) - skipped)].decode(errors="ignore")
    lines = before.split("\n")
    return f"{message} (line {len(lines)}, character {len(lines[-1]) + 1}).{_keyword_hint(sql, len(before))}"


def _keyword_hint(sql: str, place: int) -> str:
    """The parser stops at a column such as `end` or `order`, or just after it."""
    words = [word for word in re.finditer(r"\w+", sql[: place + 30]) if word.start() <= place][-2:]
    for word in reversed(words):
        quoted = f'{sql[: word.start()]}"{word[0]}"{sql[word.end() :]}'
        if any(not json.loads(ask("json_serialize_sql", start + quoted))["error"] for start in ("", "SELECT ")):
            return f' If {word[0]} is a column, write it in double quotes: "{word[0]}".'
    return ""
