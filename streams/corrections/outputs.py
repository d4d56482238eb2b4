"""Which outputs a whole record belongs in, and which of them a run writes anew."""

from collections.abc import Collection
from datetime import date
from functools import cached_property

from streams.corrections.owners import Owner
from streams.engine.contract import Json


class Outputs:
    """Of one element's records, in a run for one business date."""

    def __init__(self, owner: Owner, definition: Json, element: str, day: date) -> None:
        self.owner, self.day = owner, day
        after, before = _reached(definition, element, "from", "to"), _reached(definition, element, "to", "from")
        self.targets = [target for target in definition.get("targets", ()) if target["id"] in after]
        self.sources = [source for source in definition.get("sources", ()) if source["id"] in before]
        self._renewed = {day.isoformat(): True}

    @cached_property
    def overwriting(self) -> bool:
        return all(map(self.owner.overwrites, self.targets))

    def overwritten(self, staged: Collection[str]) -> bool:
        return all(target["id"] in staged for target in self.targets) and self.overwriting

    def untouched(self, dates: str) -> list[str]:
        """Those of an entry's dates whose output this run does not take the place of."""
        return [day for day in dates.split() if not self._renews(day)]

    def with_this_run(self, dates: str) -> str:
        """An entry's dates, once this run's output lacks its record too."""
        return " ".join(sorted([*self.untouched(dates), self.day.isoformat()]))

    def _renews(self, day: str) -> bool:
        if day not in self._renewed:
            # Where nothing is overwritten, a run stands for an earlier one only if it has read the same input.
            other = date.fromisoformat(day)
            self._renewed[day] = self._same(self.targets, other) and (
                self._same(self.sources, other) or self.overwriting
            )
        return self._renewed[day]

    def _same(self, elements: list[Json], other: date) -> bool:
        return all(self.owner.place(element, other) == self.owner.place(element, self.day) for element in elements)


def _reached(definition: Json, start: str, near: str, far: str) -> set[str]:
    onward: dict[str, list[str]] = {}
    for link in definition.get("links", ()):
        onward.setdefault(link[near], []).append(link[far])
    reached, waiting = {start}, [start]
    while waiting:
        found = set(onward.get(waiting.pop(), ())) - reached
        reached |= found
        waiting += found
    return reached
