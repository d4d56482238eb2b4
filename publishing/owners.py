"""Lets the records that a publishing source rejects be corrected and reprocessed."""

from datetime import date

from publishing.engine.contract import Mode
from publishing.engine.extraction import TABLE_ID
from publishing.models import Source
from publishing.operations.sources import pipeline_of
from publishing.tasks import chosen, groups_of, tasks_of
from streams.corrections.owners import USES_DATE, Owner, owner_types
from streams.definitions.errors import Refused
from streams.definitions.models import Stream
from streams.engine.contract import Json
from streams.runs.models import Step
from streams.runs.operations import plan


class SourceOwner(Owner):
    def __init__(self, source: Source) -> None:
        self.subject = self.source = source
        self.key, self.solution, self.definition = source.owner, source.solution, pipeline_of(source)

    def steps(self) -> tuple[Stream, list[Step]]:
        source = self.source
        if not source.enabled:
            raise Refused(f'The publishing source "{source}" is ignored. Enable it first.')
        own = set(source.groups.all())
        groups = [group for group in groups_of(source.solution_id) if group in own]
        # The task that ran last has the time zone and the pool that the records were read with.
        for task in sorted(tasks_of(source.solution_id), key=_last_step, reverse=True):
            for group in chosen(task.definition, groups):
                return task, [step for step in plan([task]) if step.part == str(group.pk)]
        raise Refused(f'No publish task loads "{source}". Add one of its groups to a task first.')

    def overwrites(self, target: Json) -> bool:
        return target.get("mode", Mode.REPLACE) in (Mode.REPLACE, Mode.SNAPSHOT)

    @property
    def _reads_by_date(self) -> bool:
        return bool(USES_DATE.search(str(self.definition["sources"])))

    def place(self, element: Json, day: date) -> object:
        if element["id"] == TABLE_ID:
            # An earlier snapshot is made again only from that date's own input, never from today's.
            return day if element.get("mode") == Mode.SNAPSHOT and self._reads_by_date else None
        return super().place(element, day)


def _last_step(task: Stream) -> int:
    return task.steps.order_by("-pk").values_list("pk", flat=True).first() or 0


owner_types["source"] = lambda ids: map(SourceOwner, Source.objects.filter(pk__in=ids).select_related("solution"))
