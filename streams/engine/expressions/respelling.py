"""Other spellings of the same arithmetic, for SQL that cannot be exact as it is written.

`coalesce(a / b, 0) * 100` hides a division from its rounding, while `CASE ... THEN a / b * 100 ELSE 0 * 100 END` does
not. And `1e6` and `epoch()` are floats only by their type.
"""

from decimal import Decimal

from streams.engine.expressions.quotients import ARITHMETIC, divides
from streams.engine.expressions.syntax import (
    Node,
    arguments,
    call,
    cast,
    constant,
    function_name,
    parse_expression,
    replaced,
    unnamed,
    with_arguments,
)

# Each choice that is taken apart repeats the arithmetic around it.
MOST_CHOICES = 16
LARGEST_POWER = 18
_CHOICES = {
    "abs": "CASE WHEN a < 0 THEN -a ELSE a END",
    "greatest": "CASE WHEN b IS NULL OR a >= b THEN a ELSE b END",
    "least": "CASE WHEN b IS NULL OR a <= b THEN a ELSE b END",
    "coalesce": "CASE WHEN a IS NOT NULL THEN a ELSE b END",
    "if": "CASE WHEN a THEN b ELSE c END",
}


def respelt(tree: Node) -> Node:
    return replaced(tree, _Respelling().of)


class _Respelling:
    def __init__(self) -> None:
        self.choices = 0

    def of(self, node: Node) -> Node:
        if function_name(node) not in ARITHMETIC:
            return node
        result = self._within_choices(with_arguments(unnamed(node), [_without_float(v) for v in arguments(node)]))
        return result | {"alias": node["alias"]} if "alias" in node else result

    def _within_choices(self, arithmetic: Node) -> Node:
        values = arguments(arithmetic)
        position = next((index for index, value in enumerate(values) if _hides_division(value)), None)
        if position is None or self.choices >= MOST_CHOICES:
            return arithmetic
        self.choices += 1
        case = _as_case(values[position])

        def around(value: Node) -> Node:
            return self.of(with_arguments(arithmetic, [*values[:position], value, *values[position + 1 :]]))

        checks = [check | {"then_expr": around(check["then_expr"])} for check in case["case_checks"]]
        return case | {"case_checks": checks, "else_expr": around(case["else_expr"])}


def _hides_division(node: Node) -> bool:
    case = _as_case(node)
    if case["class"] != "CASE":
        return False
    values = [*(check["then_expr"] for check in case["case_checks"]), case["else_expr"]]
    return any(divides(value) or _hides_division(value) for value in values)


def _as_case(node: Node) -> Node:
    """A choice as the CASE that means the same. Anything else stays."""
    coalesces = node["type"] == "OPERATOR_COALESCE"
    name, values = ("coalesce", node["children"]) if coalesces else (function_name(node), arguments(node))
    if name not in _CHOICES or len(values) != {"abs": 1, "if": 3}.get(name, 2):
        return node
    named = dict(zip("abc", values, strict=False))
    template = parse_expression(_CHOICES[name])
    return replaced(template, lambda part: named[part["column_names"][0]] if "column_names" in part else part)


def _without_float(node: Node) -> Node:
    literal, name, values = node.get("literal", {}), function_name(node), arguments(node)
    if literal.get("kind") == "NUMERIC" and "e" in literal["text"].lower():
        if abs((number := Decimal(literal["text"])).adjusted()) <= LARGEST_POWER:
            return parse_expression(format(number, "f"))
    elif name == "epoch" or (name == "date_part" and values[0].get("literal", {}).get("text", "").lower() == "epoch"):
        return call("*", cast(call("epoch_us", values[-1]), "DECIMAL(19,0)"), constant("NUMERIC", ".000001"))
    return node
