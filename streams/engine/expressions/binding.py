"""Asks DuckDB what type each part of some SQL has, without running it."""

import json
import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches

from streams.engine.duck import quote
from streams.engine.expressions.numbers import INTEGER_DIGITS, Type
from streams.engine.expressions.syntax import BadSql, Node, ask, call, constant, expression_text, walk

Columns = Mapping[str, str]  # Name to DuckDB type.

MARK = "headrace part "
MOST_COLUMNS_LISTED = 30
NO_COLUMNS = "JSON without records shows no columns, so declare it in the source's `columns`."


class Unbound(BadSql):
    """A name or type in the SQL does not fit."""


@dataclass
class Marks:
    """Numbers for the parts of a tree. Equal parts in one setting share theirs, as GROUP BY must find them equal."""

    by_last_name: bool
    numbers: dict[tuple[Hashable, str], int] = field(default_factory=dict)
    constant_types: dict[Hashable, frozenset[Type]] = field(default_factory=dict)

    def of(self, node: Node, setting: Hashable) -> int:
        text = json.dumps(node).lower()
        if self.by_last_name:
            text = re.sub(r'(?<="column_names": \[)(?:"(?:[^"\\]|\\.)*", )+', "", text)
        return self.numbers.setdefault((setting, text), len(self.numbers))


@dataclass
class Findings:
    bound: bool = False
    # By mark. A part has several types if it is repeated for several columns, as with COLUMNS(...).
    types: dict[int, set[Type]] = field(default_factory=lambda: defaultdict(set))
    # Decimals that DuckDB would round unasked, to fit them into one type with others.
    squeezed: list[tuple[Type, Type]] = field(default_factory=list)


def marked(value: Node, mark: int) -> Node:
    """The same value and type, in a form that can be found again in the plan."""
    check = {"when_expr": call("contains", constant("STRING", f"{MARK}{mark}"), constant("STRING", "-"))}
    null = {"class": "CONSTANT", "type": "VALUE_CONSTANT", "literal": {"kind": "NULL_LITERAL"}}
    return {"class": "CASE", "type": "CASE_EXPR", "case_checks": [check | {"then_expr": null}], "else_expr": value}


def is_constant(value: Node) -> bool:
    return all(
        node.get("class") not in ("COLUMN_REF", "SUBQUERY", "STAR", "WINDOW", "POSITIONAL_REFERENCE")
        for node in walk(value)
    )


def constant_type(value: Node) -> frozenset[Type]:
    """DuckDB computes `60 * 60` while binding, mark and all, so such a part is bound by itself."""
    return frozenset(examine(f"SELECT {expression_text(marked(value, -1))}", []).types[-1])


def stand_in(columns: Columns) -> str:
    """A query with these columns."""
    return "SELECT " + (", ".join(f"CAST(NULL AS {kind}) AS {quote(name)}" for name, kind in columns.items()) or "1")


def examine(query: str, known_columns: list[str]) -> Findings:
    plan = json.loads(ask("json_serialize_plan", query, ", skip_null := true, skip_default := true, optimize := false"))
    if plan["error"]:
        raise Unbound(_binder_message(plan, known_columns))
    findings = Findings(bound=True)
    for node in walk(plan):
        if (mark := _mark_of(node)) is not None:
            findings.types[mark].add(_type_of(node))
        elif node.get("type") == "OPERATOR_CAST" and _mark_of(child := node["children"][0]) is None:
            before, after = _type_of(child), _type_of(node)
            if before.name == after.name == "DECIMAL" and after.scale < before.scale:
                findings.squeezed.append((before, after))
    return findings


def _mark_of(node: Node) -> int | None:
    if node.get("expression_class") != "BOUND_CASE":
        return None
    part = node["case_checks"][0]["when_expr"]
    while part.get("children"):
        part = part["children"][0]
    text = part.get("value", {}).get("value")
    found = isinstance(text, str) and re.fullmatch(f"{MARK}(-?[0-9]{{1,9}})", text)
    return int(found[1]) if found else None


def _type_of(node: Node) -> Type:
    kind = node["value"]["type"] if node["expression_class"] == "BOUND_CONSTANT" else node["return_type"]
    if kind["id"] == "DECIMAL":
        return Type("DECIMAL", kind["type_info"]["width"], kind["type_info"].get("scale", 0))
    if kind["id"] == "LIST":
        return Type(kind["type_info"]["child_type"]["id"] + "[]")
    return Type(kind["id"], INTEGER_DIGITS.get(kind["id"], 0))


def _binder_message(error: Node, known_columns: list[str]) -> str:
    name = error.get("name", "")
    if error.get("error_subtype") == "COLUMN_NOT_FOUND" and name.lower() not in map(str.lower, known_columns):
        if not known_columns:
            return f'There is no column "{name}". {NO_COLUMNS}'
        close = get_close_matches(name, known_columns, n=1)
        hint = f"Did you mean {quote(close[0])}?" if close else "Text goes in single quotes."
        listed = ", ".join(known_columns[:MOST_COLUMNS_LISTED])
        more = ", ..." if len(known_columns) > MOST_COLUMNS_LISTED else ""
        return f'There is no column "{name}". {hint} The columns are: {listed}{more}.'
    message = re.split(
        r"\n\s*Candidate functions|\n\nLINE| You might need to add| - an explicit", error["error_message"]
    )
    text = " ".join(message[0].split())[:500].rstrip(".")
    if "VARCHAR" in text:
        text += '. A column is text (VARCHAR) until its type is declared under "columns" in the source'
    return text if text.endswith("?") else f"{text}."
