"""How a higher package adds a rule or an effect to an operation of a lower one."""

from collections.abc import Callable, Iterable
from typing import Generic, ParamSpec

from streams.definitions.errors import Refused

P = ParamSpec("P")


class Rules(Generic[P]):
    """Each rule yields its reasons to refuse."""

    def __init__(self) -> None:
        self._rules: list[Callable[P, Iterable[str]]] = []

    def add(self, rule: Callable[P, Iterable[str]]) -> Callable[P, Iterable[str]]:
        self._rules.append(rule)
        return rule

    def reasons(self, *args: P.args, **kwargs: P.kwargs) -> list[str]:
        return [reason for rule in self._rules for reason in rule(*args, **kwargs)]

    def enforce(self, *args: P.args, **kwargs: P.kwargs) -> None:
        if reasons := self.reasons(*args, **kwargs):
            raise Refused(" ".join(reasons))


class Effects(Generic[P]):
    """Each effect runs inside the operation's transaction."""

    def __init__(self) -> None:
        self._effects: list[Callable[P, None]] = []

    def add(self, effect: Callable[P, None]) -> Callable[P, None]:
        self._effects.append(effect)
        return effect

    def apply(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for effect in self._effects:
            effect(*args, **kwargs)
