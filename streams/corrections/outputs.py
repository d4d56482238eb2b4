"""Which outputs a whole record belongs in, and which of them a run writes anew."""

from collections.abc import Collection
from datetime import date
from functools import cached_property

from streams.corrections.owners import Owner
from streams.engine.contract import Json
from streams.runs.models import Step


class Outputs:
    """Of one element's records, in a run for one business date."""

    def __init__(self, owner: Owner, definition: Json, element: str, day: date) -> None:
        self.owner, self.day = owner, day
        after, before = reached(definition, element, "from", "to"), reached(definition, element, "to", "from")
        self.targets = [target for target in definition.get("targets", ()) if target["id"] in after]
        self.inputs = [each for each in _inputs(definition) if each["id"] in before or each["id"] in after]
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
            days = self.day, date.fromisoformat(day)
            same_targets = _same(self.owner, self.targets, *days)
            self._renewed[day] = same_targets and (_same(self.owner, self.inputs, *days) or self.overwriting)
        return self._renewed[day]


def dates_to_restore(owner: Owner, reprocessed: Collection[date]) -> list[date]:
    """The later dates whose output a whole run for these would overwrite, as with `latest.csv` beside `{date}.csv`."""
    targets = owner.definition.get("targets", ())
    merges = any(_merges_whole_records(owner.definition, target) for target in targets)
    if not reprocessed or (len(targets) < 2 and not merges):
        return []
    steps = Step.objects.filter(stream=owner.steps()[0], audit__isnull=False, run__purpose="")
    history = list(dict.fromkeys(steps.order_by("-pk").values_list("run__business_date", flat=True)))
    overwriting = list(filter(owner.overwrites, targets))
    restored: set[date] = set()
    if merges:
        # Any later date may have merged a row that this one's whole input would put back as it was.
        first = min(reprocessed)
        restored = {day for day in history if day > first and not _same(owner, _inputs(owner.definition), first, day)}
    waiting = {*reprocessed, *restored}
    while waiting:
        waiting.remove(day := min(waiting))
        for target in overwriting:
            last = next((other for other in history if _same(owner, [target], day, other)), day)
            if last > day and not _same(owner, _inputs(owner.definition), day, last):
                restored.add(last)
                waiting.add(last)
    return sorted(restored)


def _merges_whole_records(definition: Json, target: Json) -> bool:
    before = reached(definition, target["id"], "to", "from")
    sources = [source for source in definition.get("sources", ()) if source["id"] in before]
    return target.get("mode") == "merge" and not any(each.get("read") or each.get("cursor") for each in sources)


def _inputs(definition: Json) -> list[Json]:
    return [*definition.get("sources", ()), *definition.get("processes", ())]


def _same(owner: Owner, elements: list[Json], day: date, other: date) -> bool:
    return all(owner.place(element, day) == owner.place(element, other) for element in elements)


def reached(definition: Json, start: str, near: str, far: str) -> set[str]:
    onward: dict[str, list[str]] = {}
    for link in definition.get("links", ()):
        onward.setdefault(link[near], []).append(link[far])
    reached, waiting = {start}, [start]
    while waiting:
        found = set(onward.get(waiting.pop(), ())) - reached
        reached |= found
        waiting += found
    return reached
