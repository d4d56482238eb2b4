"""Exact SQL depends on types, and changes them. So it is rewritten and bound in turn until they hold still."""

from collections.abc import Callable

from streams.engine.expressions.binding import Findings, Marks, Unbound
from streams.engine.expressions.exact import Inexact, Rewriter
from streams.engine.expressions.numbers import MOST_DIGITS
from streams.engine.expressions.respelling import respelt
from streams.engine.expressions.syntax import DEEPEST, TOO_INTRICATE, BadSql, Node


def settle(tree: Node, examine: Callable[[Node], Findings]) -> Node:
    """The tree to run. `examine` binds a version of it."""
    try:
        return _with_any_marks(tree, examine)
    except Inexact as refusal:
        try:
            return _with_any_marks(respelt(tree), examine)
        except BadSql:
            # This one quotes the SQL as it was written.
            raise refusal from None


def _with_any_marks(tree: Node, examine: Callable[[Node], Findings]) -> Node:
    try:
        return _settle(tree, examine, Marks(by_last_name=False))
    except Unbound:
        # To GROUP BY, `t.a * 2` is `a * 2`, but not once they bear different marks.
        return _settle(tree, examine, Marks(by_last_name=True))


def _settle(tree: Node, examine: Callable[[Node], Findings], marks: Marks) -> Node:
    findings, previous = Findings(), None
    for _ in range(DEEPEST):
        trial = Rewriter(marks, findings, marking=True).rewrite(tree)
        if trial == previous:
            break
        findings, previous = examine(trial), trial
    else:
        raise BadSql(TOO_INTRICATE)
    final = Rewriter(marks, findings, marking=False).rewrite(tree)
    for before, after in findings.squeezed:
        raise BadSql(
            f"Values with {before.scale} decimal places would be rounded to {after.scale}, to share a column with "
            f"wider ones. Give them all one type: cast(... as decimal({MOST_DIGITS},{before.scale}))."
        )
    return final
