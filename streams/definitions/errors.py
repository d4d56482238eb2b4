"""Why an operation did not happen. Every interface shows these messages as they are."""

from collections.abc import Iterable

from streams.engine.faults import Fault


class Declined(Exception):
    """The base of all three. Nothing has changed."""


class Refused(Declined):
    """A rule forbids this in the present state (HTTP 409)."""


class Forbidden(Declined):
    """The actor lacks the right (HTTP 403)."""


class Invalid(Declined):
    """The input is wrong (HTTP 400). Holds every fault."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = list(faults)
        super().__init__("\n".join(map(str, self.faults)))

    @classmethod
    def at(cls, place: str, message: str) -> "Invalid":
        return cls([Fault(place, message)])
