"""Which parts of a tree are one fraction, whose division can wait until it is rounded."""

import operator
from collections.abc import Iterator

from streams.engine.expressions.numbers import written_number
from streams.engine.expressions.syntax import Node, arguments, function_name

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
AVERAGES = {"avg", "mean"}


def divides(node: Node) -> bool:
    """Whether this is arithmetic with a division in it that can be put off until the end."""
    name, values = function_name(node), arguments(node)
    if name in ARITHMETIC and len(values) in (1, 2):
        return name == "/" or any(map(divides, values))
    return len(values) == 1 and (name in AVERAGES or (name == "sum" and _divides_by_constants(values[0])))


def _divides_by_constants(node: Node) -> bool:
    """Whether every record's quotient has the same divisor, so that their sum can be divided once."""
    if not divides(node) or function_name(node) not in ARITHMETIC:
        return False
    values = arguments(node)
    if function_name(node) == "/" and not written_number(values[-1]):
        return False
    return all(_divides_by_constants(value) for value in values if divides(value))


def operands(node: Node) -> Iterator[Node]:
    """The values that a quotient is made of."""
    if not divides(node):
        yield node
    elif function_name(node) in AVERAGES and not _divides_by_constants(arguments(node)[0]):
        yield arguments(node)[0]
    else:
        for value in arguments(node):
            yield from operands(value)
