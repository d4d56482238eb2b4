"""Arithmetic with division, kept as one fraction of whole numbers until it is rounded."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from math import gcd, lcm

from streams.engine.expressions.syntax import Node, call, cast, constant

MOST_DIGITS = 38
INTEGER_DIGITS = {
    **dict.fromkeys(("TINYINT", "UTINYINT"), 3),
    **dict.fromkeys(("SMALLINT", "USMALLINT"), 5),
    **dict.fromkeys(("INTEGER", "UINTEGER"), 10),
    **dict.fromkeys(("HUGEINT", "UHUGEINT"), 38),
    "BIGINT": 19,
    "UBIGINT": 20,
}


@dataclass(frozen=True)
class Type:
    name: str  # DuckDB's, without digits.
    digits: int = 0
    scale: int = 0

    @property
    def is_exact(self) -> bool:
        return self.name == "DECIMAL" or self.name in INTEGER_DIGITS

    @property
    def is_float(self) -> bool:
        return self.name in ("DOUBLE", "FLOAT")


def written_number(node: Node) -> Decimal | None:
    """The value of a number as it is written in the SQL, unless DuckDB reads it as a float."""
    literal = node.get("literal", {})
    if literal.get("kind") not in ("INTEGER", "NUMERIC") or "e" in literal["text"].lower():
        return None
    return Decimal(literal["text"]) if sum(map(str.isdigit, literal["text"])) <= MOST_DIGITS else None


def written_type(node: Node) -> Type:
    """The type of a constant."""
    if (number := written_number(node)) is None:
        return Type("DOUBLE" if node["literal"]["kind"] in ("INTEGER", "NUMERIC") else "NULL")
    digits = sum(map(str.isdigit, node["literal"]["text"]))
    if node["literal"]["kind"] == "INTEGER":
        return Type("BIGINT", 10 if digits < 10 else max(19, digits))
    return Type("DECIMAL", digits, -int(number.as_tuple().exponent))


@dataclass(frozen=True)
class Ratio:
    """factor * product(over) / product(under), where each node is a HUGEINT. An overflow is an error in DuckDB."""

    factor: Fraction
    over: tuple[Node, ...] = ()
    under: tuple[Node, ...] = ()

    @classmethod
    def of(cls, value: Node, scale: int) -> Ratio:
        # A zero stays a node, so that dividing by it fails like any other division by zero.
        if number := written_number(value):
            return cls(Fraction(number))
        if scale > 9:
            # Multiplying would keep the scale, and leave too few of the 38 digits.
            value = call("replace", cast(value, "VARCHAR"), constant("STRING", "."), constant("STRING", ""))
        elif scale:
            value = call("*", cast(value, f"DECIMAL({MOST_DIGITS},{scale})"), _integer(10**scale))
        return cls(Fraction(1, 10**scale), (cast(value, "HUGEINT"),))

    def __neg__(self) -> Ratio:
        return Ratio(-self.factor, self.over, self.under)

    def __mul__(self, other: Ratio) -> Ratio:
        return Ratio(self.factor * other.factor, self.over + other.over, self.under + other.under)

    def __truediv__(self, other: Ratio) -> Ratio:
        # In a / (b / c), c moves above the line, where a zero would no longer fail.
        ones = tuple(call("//", divisor, divisor) for divisor in other.under)
        return Ratio(self.factor / other.factor, self.over + other.under + ones, self.under + other.over)

    def __add__(self, other: Ratio) -> Ratio:
        mine, theirs = self.factor, other.factor
        unit = Fraction(gcd(mine.numerator, theirs.numerator), lcm(mine.denominator, theirs.denominator))
        only_mine, only_theirs = ((), ()) if self.under == other.under else (self.under, other.under)
        left = _product(int(mine / unit), self.over + only_theirs)
        right = _product(int(theirs / unit), other.over + only_mine)
        return Ratio(unit, (call("+", left, right),), self.under + only_theirs)

    def __sub__(self, other: Ratio) -> Ratio:
        return self + -other

    def numerator(self) -> Node:
        return _product(1, self.over)

    def places(self) -> int | None:
        """How many decimal places hold every such value exactly, as they do after dividing by 100."""
        ending = (places for places in range(MOST_DIGITS) if (self.factor * 10**places).denominator == 1)
        return None if self.under else next(ending, None)

    def exactly(self, places: int) -> Node:
        return _decimal(_product(int(self.factor * 10**places), self.over), places)

    def for_rounding(self, places: int, *, with_remainder: bool) -> Node:
        """A decimal that rounds to `places` just as the true value does.

        One more digit settles rounding half away from zero. Rounding up, down or half to even must also know whether
        anything follows that digit.
        """
        places = max(places, 0) + 1
        scaled = self.factor * 10**places
        above, below = _product(scaled.numerator, self.over), _product(scaled.denominator, self.under)
        cut = call("//", above, below)
        if not with_remainder:
            return _decimal(cut, places)
        rest = call("*", call("sign", call("%", above, below)), call("sign", below))
        return _decimal(call("+", call("*", cut, _integer(10)), rest), places + 1)

    def sign(self) -> Node:
        above = _product(1 if self.factor > 0 else -1, self.over)
        return call("//", call("sign", above), call("sign", _product(1, self.under)))


def _integer(value: int) -> Node:
    return constant("INTEGER", str(value))


def _product(number: int, nodes: tuple[Node, ...]) -> Node:
    factors = nodes if number == 1 and nodes else (*nodes, cast(constant("STRING", str(number)), "HUGEINT"))
    return reduce(lambda left, right: call("*", left, right), factors)


def _decimal(units: Node, places: int) -> Node:
    whole = cast(units, f"DECIMAL({MOST_DIGITS},0)")
    return call("*", whole, constant("NUMERIC", f".{1:0{places}}")) if places else whole
