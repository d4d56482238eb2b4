"""Rewrites SQL so that arithmetic on decimals is exact, and refuses what cannot be.

DuckDB divides and averages decimals as floats, overflows short of 38 digits, and rounds to make two wide decimals one
type.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

from streams.engine.expressions.binding import Findings, Marks, constant_type, is_constant, marked
from streams.engine.expressions.numbers import MOST_DIGITS, Ratio, Type, written_number, written_type
from streams.engine.expressions.quotients import ARITHMETIC, AVERAGES, divides, operands
from streams.engine.expressions.reading_text import MOMENTS, as_moment, comparable, is_doubtful_text, is_text
from streams.engine.expressions.syntax import (
    BadSql,
    Node,
    arguments,
    call,
    cast,
    constant,
    expression_text,
    function_name,
    renamed,
    replaced,
    unnamed,
    with_arguments,
)

HALF_AWAY = {"round", "trunc"}
ROUNDINGS = {*HALF_AWAY, "ceil", "ceiling", "floor", "round_even", "roundbankers"}
# These keep the order of their values, so rounding their result is the same as rounding each value.
CHOICES = {"greatest", "least", "abs", "min", "max"}
INEXACT = {
    **dict.fromkeys(("weighted_avg", "wavg"), "round(sum(value * weight) / sum(weight), 2)"),
    **dict.fromkeys(("fsum", "kahan_sum", "sumkahan"), "sum()"),
    **dict.fromkeys(("fdiv", "divide"), "floor(a / b)"),
    "favg": "round(avg(value), 2)",
    "fmod": "a % b",
    "quantile_cont": "quantile_disc() or median()",
    "list_avg": "round(list_sum(values) / len(values), 2)",
}
COMPARISONS = {
    f"COMPARE_{name}"
    for name in ("EQUAL", "NOTEQUAL", "LESSTHAN", "GREATERTHAN", "LESSTHANOREQUALTO", "GREATERTHANOREQUALTO")
}
INTEGER_NAMES = {"tinyint", "smallint", "int", "integer", "bigint", "hugeint", "int2", "int4", "int8", "long"}
FLOAT_NAMES = {"double", "float", "real", "float4", "float8"}
MOST_PLACES = 18
UNSTATED_PLACES = 12
# Whole numbers that are divided by 100 or 8 give a decimal. Bytes divided by 1,048,576 are better off as a float.
MOST_PLACES_OF_WHOLE_NUMBERS = 6
NARROW_DIGITS = 18


class Inexact(BadSql):
    """As it is written, this would pass a decimal through a float or round it twice."""


@dataclass(frozen=True)
class Rounding:
    """What the surrounding SQL does with a value."""

    places: int | None = None  # None where it asks for a float.
    with_remainder: bool = False


AS_FLOAT = Rounding()


@dataclass(frozen=True)
class Part:
    """A rewritten operand."""

    node: Node
    types: frozenset[Type]  # Empty until it has been bound.
    # Its decimal places come from constants alone, as in `0.5 * seconds`. Then, whether one of them is a fraction.
    written: bool = False
    written_fraction: bool = False

    @property
    def type(self) -> Type:
        return next(iter(self.types)) if len(self.types) == 1 else Type("UNKNOWN")

    @property
    def is_decimal(self) -> bool:
        return not self.written and any(kind.name == "DECIMAL" for kind in self.types)

    @property
    def may_be_money(self) -> bool:
        """True for 0.07, but not for the 60.0 with which people ask for a fraction."""
        return self.is_decimal or self.written_fraction


class Rewriter:
    """One pass over a tree, which it leaves unchanged."""

    def __init__(self, marks: Marks, findings: Findings, *, marking: bool) -> None:
        self.marks = marks
        self.findings = findings
        self.marking = marking
        self.select: Node = {}
        self.open_roundings = 0
        self.whole_quotients: set[int] = set()
        self.written_sums: dict[int, bool] = {}  # Arithmetic that counts as `Part.written`, and its `written_fraction`.

    def rewrite(self, value: Any, rounding: Rounding | None = None) -> Any:
        if isinstance(value, list):
            return [self.rewrite(entry) for entry in value]
        if not isinstance(value, dict):
            return value
        if "class" in value:
            result = self._expression(value, rounding)
            return result | {"alias": value["alias"]} if "alias" in value else result
        outer = self.select
        if value.get("type") == "SELECT_NODE":
            self.select = value
        result = {key: self.rewrite(child) for key, child in value.items()}
        self.select = outer
        return result

    def _expression(self, node: Node, rounding: Rounding | None) -> Node:
        name, count = function_name(node), len(node.get("arguments", ()))
        if node["class"] == "CAST":
            return self._cast(node)
        if node["class"] == "CASE" or node["type"] == "OPERATOR_COALESCE" or name in CHOICES or name == "if":
            return self._choice(node, rounding)
        if node["type"] in COMPARISONS and (divides(node["left"]) or divides(node["right"])):
            return self._comparison(node)
        if node["type"] in COMPARISONS:
            return node | dict(zip(("left", "right"), self._compared([node["left"], node["right"]]), strict=True))
        if node["type"] in ("COMPARE_IN", "COMPARE_NOT_IN"):
            return node | {"children": self._compared(node["children"])}
        if node["class"] == "BETWEEN":
            sides = ("input", "lower", "upper")
            return node | dict(zip(sides, self._compared([node[side] for side in sides]), strict=True))
        if node.get("schema", "main") != "main" and name in {*AVERAGES, *INEXACT, "median"}:
            raise BadSql(f"Write {name}({node['schema']}) in place of {node['schema']}.{name}().")
        if divides(node):
            return self._quotient(node, rounding)
        if name in ROUNDINGS and count in (1, 2) and node.get("schema", "main") == "main":
            return self._rounded(node)
        if name == "quantile_cont" and count == 1 and "orders" in node.get("order_bys", {}):
            return self._percentile(node)
        if name in {*ARITHMETIC, *INEXACT, "//", "%", "mod", "median"} and count:
            return self._calculation(node)
        return {key: self.rewrite(child) for key, child in node.items()}

    def _part(self, node: Node, rounding: Rounding | None = None, *, always_mark: bool = False) -> Part:
        written = node["class"] == "CONSTANT"
        if written and not (always_mark and written_number(node)):
            fraction = Fraction(written_number(node) or 0).denominator > 1
            return Part(node, frozenset({written_type(node)}), written, fraction)
        mark = self.marks.of(node, (id(self.select) if self.select else 0, rounding))
        result = self.rewrite(node, rounding)
        types = frozenset(self.findings.types.get(mark, ()))
        if not types and self.findings.bound and not always_mark:
            types = self._type_if_constant(node, rounding)
        result = marked(result, mark) if self.marking else result
        return Part(result, types, id(node) in self.written_sums, self.written_sums.get(id(node), False))

    def _type_if_constant(self, node: Node, rounding: Rounding | None) -> frozenset[Type]:
        """Also through names that the SELECT gives, as in `SELECT 0.19 AS vat, net * vat`."""
        for item in reversed(self.select.get("select_list", ())):
            if alias := item.get("alias", "").lower():
                node = replaced(node, partial(_spelt_out, alias, unnamed(item)))
        if not is_constant(node):
            return frozenset()
        key = json.dumps(node), rounding
        if key not in self.marks.constant_types:
            alone = Rewriter(self.marks, Findings(bound=True), marking=True).rewrite(node, rounding)
            self.marks.constant_types[key] = constant_type(alone)
        return self.marks.constant_types[key]

    def _call(self, node: Node, values: list[Node]) -> Node:
        """The call with new arguments, and with its FILTER, ORDER BY and OVER rewritten."""
        rest = {key: self.rewrite(child) for key, child in node.items() if key != "arguments"}
        return with_arguments(node | rest, values)

    def _refuse(self, node: Node, message: str) -> None:
        # While marking, the types may not be the final ones.
        if not self.marking:
            text = expression_text(node)
            text = text[1:-1] if node.get("is_operator") else text
            raise Inexact(message.replace("{}", text if len(text) <= 200 else "..."))

    def _refuse_mixing(self, node: Node, parts: list[Part]) -> None:
        if any(part.is_decimal for part in parts) and any(part.type.is_float for part in parts):
            self._refuse(
                node,
                "{} mixes a decimal with a float, which would make the decimal inexact. Make the float a decimal with "
                "round(a / b, 6) or cast(... as decimal(18,6)), or accept a float with cast(... as double).",
            )

    def _note_written(self, node: Node, parts: list[Part]) -> None:
        if not any(part.is_decimal for part in parts):
            self.written_sums[id(node)] = any(part.written_fraction for part in parts)

    def _cast(self, node: Node) -> Node:
        part = self._part(node["child"], _rounding_of_cast(node), always_mark=True)
        to_moment = node.get("type_expr", {}).get("type_name", "").upper() in MOMENTS
        return node | {"child": as_moment(part.node) if to_moment and part.type.name == "VARCHAR" else part.node}

    def _compared(self, values: list[Node]) -> list[Node]:
        if any(map(is_text, values)) and not any(map(is_doubtful_text, values)):
            return self.rewrite(values)
        parts = list(map(self._part, values))
        return comparable([p.node for p in parts], [Type("VARCHAR") if is_text(p.node) else p.type for p in parts])

    def _rounded(self, node: Node) -> Node:
        value, *digits = arguments(node)
        places = written_number(digits[0]) if digits else 0
        known = places is not None and places <= MOST_PLACES
        rounding = Rounding(int(places or 0), function_name(node) not in HALF_AWAY) if known else None
        self.open_roundings += 1
        result = self._call(node, [self.rewrite(value, rounding), *self.rewrite(digits)])
        self.open_roundings -= 1
        return cast(result, "BIGINT") if places == 0 and id(value) in self.whole_quotients else result

    def _choice(self, node: Node, rounding: Rounding | None) -> Node:
        """CASE, COALESCE and the like, whose values DuckDB brings to one type."""
        if node["class"] == "CASE":
            checks = node["case_checks"]
            *thens, otherwise = self._aligned(node, [*(c["then_expr"] for c in checks), node["else_expr"]], rounding)
            checks = [
                {"when_expr": self._condition(check["when_expr"]), "then_expr": then}
                for check, then in zip(checks, thens, strict=True)
            ]
            return node | {"case_checks": checks, "else_expr": otherwise}
        if node["class"] == "OPERATOR":
            return node | {"children": self._aligned(node, node["children"], rounding)}
        values = arguments(node)
        conditions = int(function_name(node) == "if")
        return self._call(
            node, [*map(self._condition, values[:conditions]), *self._aligned(node, values[conditions:], rounding)]
        )

    def _condition(self, node: Node) -> Node:
        """What only chooses a value is not rounded with it."""
        outer, self.open_roundings = self.open_roundings, 0
        result = self.rewrite(node)
        self.open_roundings = outer
        return result

    def _aligned(self, node: Node, values: list[Node], rounding: Rounding | None) -> list[Node]:
        parts = [self._part(value, rounding) for value in values]
        if rounding != AS_FLOAT:
            self._refuse_mixing(node, parts)
        self._note_written(node, parts)
        numbers = [part.type for part in parts if part.type.name != "NULL"]
        if numbers and all(kind.is_exact for kind in numbers):
            scale = max(kind.scale for kind in numbers)
            if scale + max(kind.digits - kind.scale for kind in numbers) > MOST_DIGITS:
                return [cast(part.node, f"DECIMAL({MOST_DIGITS},{scale})") for part in parts]
        return [part.node for part in parts]

    def _calculation(self, node: Node) -> Node:
        """Arithmetic without `/`, and the functions that DuckDB computes through floats."""
        name = function_name(node)
        parts = [self._part(value) for value in arguments(node)]
        values, first, last = [part.node for part in parts], parts[0].type, parts[-1].type
        if name in INEXACT:
            if parts[0].is_decimal or first.name == "DECIMAL[]" or (name != "quantile_cont" and parts[-1].is_decimal):
                self._refuse(node, f"{{}} would compute decimals as floats. Use {INEXACT[name]}.")
            return self._call(node, values)
        if name == "median" and parts[0].is_decimal:
            middle = renamed(self._call(node, values[:1]), "quantile_disc")
            lower, upper = (
                middle | {"arguments": [{"expression": value}, {"expression": constant("NUMERIC", "0.5")}]}
                for value in (values[0], call("-", values[0]))
            )
            wide = cast(lower, f"DECIMAL({MOST_DIGITS},{first.scale})")
            return call("*", call("-", wide, upper), constant("NUMERIC", "0.5"))
        self._refuse_mixing(node, parts)
        self._note_written(node, parts)
        if len(parts) == 2 and first.is_exact and last.is_exact and "DECIMAL" in (first.name, last.name):
            if name in ("//", "%", "mod"):
                return _whole_division(name, parts)
            if name == "*" and max(first.digits, last.digits) <= NARROW_DIGITS < first.digits + last.digits:
                # DuckDB would keep the product within 18 digits, and fail on a larger one.
                values[0] = cast(values[0], f"DECIMAL({NARROW_DIGITS + 1},{first.scale})")
        return self._call(node, values)

    def _percentile(self, node: Node) -> Node:
        """`percentile_cont(...) WITHIN GROUP (ORDER BY ...)`, which has its values in the ordering."""
        order, *others = node["order_bys"]["orders"]
        if (part := self._part(order["expression"])).is_decimal:
            self._refuse(node, "{} would cut the result's last places. Use percentile_disc() or median().")
        return node | {"order_bys": node["order_bys"] | {"orders": [order | {"expression": part.node}, *others]}}

    def _quotient(self, node: Node, rounding: Rounding | None) -> Node:
        parts = {id(operand): self._part(operand) for operand in operands(node)}
        if rounding == AS_FLOAT or not self._are_exact(node, parts):
            return self._as_written(node, parts)
        ratio, money = self._ratio(node, parts), any(part.may_be_money for part in parts.values())
        if not money:
            self.whole_quotients.add(id(node))
            self.written_sums[id(node)] = False
        places = ratio.places()
        if places is not None and places <= (MOST_PLACES if money else MOST_PLACES_OF_WHOLE_NUMBERS):
            return ratio.exactly(places)
        if rounding and rounding.places is not None:
            return ratio.for_rounding(rounding.places, with_remainder=rounding.with_remainder)
        if not money:
            return self._as_written(node, parts)
        if self.open_roundings:
            self._refuse(
                node,
                "{} would be rounded twice, which can tip a half the wrong way. State how many places it keeps, as in "
                "round({}, 6). For a float, use cast(... as double).",
            )
        places = max(UNSTATED_PLACES, *(part.type.scale for part in parts.values()))
        return call("round", ratio.for_rounding(places, with_remainder=False), constant("INTEGER", str(places)))

    def _comparison(self, node: Node) -> Node:
        sides = node["left"], node["right"]
        parts = {id(operand): self._part(operand) for side in sides for operand in operands(side)}
        if all(part.type.is_exact for part in parts.values()):
            difference = self._ratio(sides[0], parts) - self._ratio(sides[1], parts)
            return node | {"left": difference.sign(), "right": constant("INTEGER", "0")}
        return node | {"left": self._as_written(sides[0], parts), "right": self._as_written(sides[1], parts)}

    def _are_exact(self, node: Node, parts: dict[int, Part]) -> bool:
        self._refuse_mixing(node, list(parts.values()))
        unsure = any(len(part.types) != 1 for part in parts.values())
        if unsure and any(part.is_decimal for part in parts.values()):
            self._refuse(node, "{} has no single type. Write it out for each column, within round().")
        quoted = any(is_text(part.node) for part in parts.values())
        if quoted and any(part.is_decimal for part in parts.values()):
            self._refuse(node, "{} has a number in quotes, which would be read as a float. Leave the quotes out.")
        return all(part.type.is_exact for part in parts.values())

    def _as_written(self, node: Node, parts: dict[int, Part]) -> Node:
        if id(node) in parts:
            return parts[id(node)].node
        return self._call(node, [self._as_written(value, parts) for value in arguments(node)])

    def _ratio(self, node: Node, parts: dict[int, Part]) -> Ratio:
        if part := parts.get(id(node)):
            return Ratio.of(part.node, part.type.scale)
        name, values = function_name(node), arguments(node)
        if name in ARITHMETIC:
            first, *second = (self._ratio(value, parts) for value in values)
            return ARITHMETIC[name](first, *second) if second else -first if name == "-" else first
        if part := parts.get(id(values[0])):
            summed, unit, scale = part.node, Fraction(1), part.type.scale
        else:
            each = self._ratio(values[0], parts)
            summed, unit, scale = each.numerator(), each.factor, 0
        aggregate = unnamed(self._call(node, [summed]))
        total = Ratio(unit) * Ratio.of(renamed(aggregate, "sum"), scale)
        return total if name == "sum" else total / Ratio.of(renamed(aggregate, "count"), 0)


def _spelt_out(alias: str, value: Node, node: Node) -> Node:
    return value if [name.lower() for name in node.get("column_names", ())] == [alias] else node


def _whole_division(name: str, parts: list[Part]) -> Node:
    dividend, divisor = (Ratio.of(part.node, part.type.scale) for part in parts)
    times = call("trunc", (dividend / divisor).for_rounding(0, with_remainder=False))
    if name == "//":
        return times
    return (dividend - Ratio.of(times, 0) * divisor).exactly(max(part.type.scale for part in parts))


def _rounding_of_cast(node: Node) -> Rounding | None:
    target = node.get("type_expr", {})
    name, digits = target.get("type_name", "").lower(), target.get("children", ())
    if name in ("decimal", "numeric"):
        # Without digits, DuckDB means decimal(18,3).
        return Rounding(int(written_number(digits[1]) or 0) if len(digits) > 1 else 0 if digits else 3)
    return Rounding(0) if name in INTEGER_NAMES else AS_FLOAT if name in FLOAT_NAMES else None
