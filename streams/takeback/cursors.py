"""The cursors of a stream or a publishing source, as operators see and set them."""

from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from django.db import transaction
from django.db.models import Q

from streams.corrections.outputs import reached
from streams.corrections.owners import Owner
from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid, Refused
from streams.definitions.limits import check_size
from streams.definitions.models import Role, Stream
from streams.definitions.streams import elements_of
from streams.engine.contract import Json
from streams.runs.models import Cursor, Stage, Status, Step

LONGEST_VALUE = 200


@dataclass
class Standing:
    """Where a source's cursor stands."""

    owner: Owner
    source: Json
    stored: Cursor | None

    @property
    def value(self) -> str | None:
        return self.stored.value.get("value") if self.stored else None

    @property
    def is_stale(self) -> bool:
        """Whether the source can no longer go on from it, as after a change of its table."""
        if not self.stored:
            return False
        if any(self.stored.value.get(part, now) != now for part, now in self._subject().items()):
            return True
        failed = Step.objects.filter(run__solution=self.stored.solution_id, run__status=Status.FAILED)
        return failed.filter(trouble__stale_cursor=self.owner.key, finished_at__gt=self.stored.at).exists()

    @property
    def why_not_set(self) -> str:
        if not self.stored:
            return "The source has read nothing yet, so its next run reads every row."
        if self.is_stale:
            return ""
        definition, instead = self.owner.definition, "Take back the runs that read them instead."
        after = reached(definition, self.source["id"], "from", "to")
        for target in definition["targets"]:
            if target["id"] in after and target.get("mode") != "merge":
                return f'"{target["id"]}" does not merge, so rows that are read again would be doubled. {instead}'
        for process in definition.get("processes", ()):
            if process["id"] in after and process.get("remember_days"):
                return f'"{process["id"]}" remembers keys, so rows that are read again would be dropped. {instead}'
        return ""

    def _subject(self) -> Json:
        source = self.source
        subject = {"connection": source["connection"], "column": source["cursor"], "key": source["key"]}
        return subject | ({"table": [source["table"].lower()]} if source.get("table") else {})


def cursors_of(owner: Owner) -> list[Standing]:
    stored = Cursor.objects.filter(owner=owner.key).order_by("pk")
    sources = [source for source in owner.definition.get("sources", ()) if source.get("cursor")]
    return [Standing(owner, source, stored.filter(element=source["id"]).last()) for source in sources]


def standing_of(owner: Owner, source: str | None) -> Standing:
    """The source need not be named if there is only one with a cursor."""
    cursors = cursors_of(owner)
    if not cursors:
        raise Refused(f'"{owner}" has no source with a cursor.')
    found = [each for each in cursors if source in (None, each.source["id"])]
    if len(found) != 1:
        raise Invalid.at("source", f"Choose one of: {', '.join(each.source['id'] for each in cursors)}.")
    return found[0]


@transaction.atomic
def set_cursor(owner: Owner, value: str, *, by: Actor, source: str | None = None, after: bool = False) -> None:
    """The next run reads every row from `value` on, or `after` it. An empty value means from the first row."""
    from streams.engine.sources.sql import SqlSource

    enter(by, Role.OPERATOR, owner.solution.pk, owner.subject)
    standing = standing_of(owner, source)
    if reason := standing.why_not_set or _why_busy(owner):
        raise Refused(reason)
    assert standing.stored
    check_size({"value": value})
    value, stored = value.strip(), standing.stored.value
    if len(value) > LONGEST_VALUE:
        raise Invalid.at("value", f"A value has at most {LONGEST_VALUE} characters.")
    if standing.is_stale:
        # The column may hold another type now.
        stored = {"column": standing.source["cursor"], "is_number": _number(value) is not None}
    elif value:
        _check_backwards(value, stored)
    element = SqlSource.model_validate(elements_of(owner.definition)[standing.source["id"]])
    cursor = (element.cursor_after if after else element.cursor_at)(value, stored) if value else {"value": None}
    Cursor.objects.create(solution=owner.solution, owner=owner.key, element=element.id, run_number=0, value=cursor)
    now = {"source": element.id, "value": value or None, "after": after}
    by.record(
        "set the cursor of", owner.subject, owner.solution.pk, {"source": element.id, "value": standing.value}, now
    )


def _check_backwards(value: str, stored: Json) -> None:
    present = stored.get("value")
    if stored.get("is_number"):
        if (number := _number(value)) is None:
            raise Invalid.at("value", f'"{stored["column"]}" holds numbers. Give one, such as {present}.')
        forwards = number > Decimal(str(present))
    else:
        if present and _shape(value) != _shape(present)[: len(value)] and _shape(present).startswith("0000-00-00"):
            raise Invalid.at("value", f'Write it as "{stored["column"]}" has it, such as {present}.')
        forwards = present is None or value > present
    if forwards:
        raise Invalid.at("value", f"That is beyond the cursor ({present or 'the first row'}), so rows would be lost.")


def _shape(text: str) -> str:
    return "".join("0" if character.isdigit() else character for character in text)


def _number(text: str) -> Decimal | None:
    try:
        return number if (number := Decimal(text)).is_finite() else None
    except InvalidOperation:
        return None


def _why_busy(owner: Owner) -> str:
    """A step that has read the cursor would store its own over the new one."""
    loads_it = Q(step__stream=owner.subject) if isinstance(owner.subject, Stream) else ~Q(step__exclusive="")
    stages = Stage.objects.filter(loads_it, step__run__solution=owner.solution, step__status=Status.RUNNING)
    run = stages.values_list("step__run", flat=True).first()
    return f'Run {run} is loading "{owner}". Wait for it.' if run else ""
