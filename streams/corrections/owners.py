"""Whose records the entries are: a stream's, or those of anything else that has a pipeline and registers here."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from datetime import date

from django.db.models import Model

from streams.definitions.errors import Refused
from streams.definitions.models import Job, Solution, Stream
from streams.engine.contract import Json
from streams.engine.files.paths import Template
from streams.runs.kinds import streams_of
from streams.runs.models import Step
from streams.runs.operations import plan

USES_DATE = re.compile(r"\$date|\{ *date", re.IGNORECASE)

# Each gives the group that a stream is in, if it knows of one.
group_finders: list[Callable[[Stream], Job | None]] = []


class Owner(ABC):
    key: str  # The `Load.owner`: a type, a space and an id.
    subject: Model  # Gives the name and the pages, and is what the activity is recorded against.
    solution: Solution
    definition: Json  # Its pipeline as it is now, in the form of `Work.definition`.

    def __str__(self) -> str:
        return str(self.subject)

    @abstractmethod
    def steps(self) -> tuple[Stream, list[Step]]:
        """A stream, and those of its steps (unsaved, from `plan`) that load this owner. May raise Refused."""

    def overwrites(self, target: Json) -> bool:
        """Whether each run's output takes the place of the last one's."""
        # Imported late: only a run that no longer meets a rejected whole record needs the elements' options.
        from streams.engine.pipeline import check

        return any(each.overwrites() for each in check({"targets": [target]}).targets)

    def place(self, element: Json, day: date) -> object:
        """Equal for two business dates if the element reads, computes or writes the same on both."""
        if element["kind"] == "file":
            return Template.parse(element["path"]).on(day, 0).fill(str)
        return day if USES_DATE.search(str(element)) else None

    def later_streams(self) -> tuple[Job | None, list[Stream]]:
        """The group of the stream that reprocesses it, and the streams that follow there."""
        stream, _ = self.steps()
        group = next(filter(None, (find(stream) for find in group_finders)), None)
        members = streams_of(group) if group else [stream]
        return group, members[members.index(stream) + 1 :]


class StreamOwner(Owner):
    def __init__(self, stream: Stream) -> None:
        self.subject = self.stream = stream
        self.key, self.solution, self.definition = stream.owner, stream.solution, stream.definition

    def steps(self) -> tuple[Stream, list[Step]]:
        if self.stream.why_unfinished:
            raise Refused(self.stream.why_unfinished)
        return self.stream, plan([self.stream])


# By the type in an owner's key: what gives the owners with these ids, leaving out any that have been deleted.
owner_types: dict[str, Callable[[list[int]], Iterable[Owner]]] = {
    "stream": lambda ids: map(StreamOwner, Stream.objects.filter(pk__in=ids).select_related("solution"))
}


def find_owners(keys: Iterable[str]) -> dict[str, Owner]:
    ids: dict[str, list[int]] = {}
    for key in keys:
        kind, _, number = key.rpartition(" ")
        ids.setdefault(kind, []).append(int(number))
    return {owner.key: owner for kind in ids.keys() & owner_types.keys() for owner in owner_types[kind](ids[kind])}


def owner_of(key: str) -> Owner:
    if owner := find_owners([key]).get(key):
        return owner
    raise Refused("The stream or source that these records belong to has been deleted.")
