"""Taking back a load, ledgers and cursors."""

from collections.abc import Callable
from typing import Any, Literal

from pydantic import Field, StrictBool, StrictInt
from rest_framework import serializers

from streams.corrections.owners import Owner, StreamOwner
from streams.definitions.api.protocol import Id, Input
from streams.definitions.api.resources import Filter, Resource, Shown, referred
from streams.definitions.api.routing import Call
from streams.definitions.api.streams import streams
from streams.definitions.models import Role
from streams.engine.contract import Json
from streams.runs.api.runs import runs
from streams.runs.models import LedgerLine, Run, Step
from streams.takeback import cursors, ledgers, operations
from streams.takeback.representation import cursor_json, preview_json

OPERATOR = Role.OPERATOR


class StepChoice(Input):
    step: StrictInt | str | None = Field(None, description="The step's id or name, if the run has several.")


class Reach(StepChoice):
    wrong: Literal["all"] | list[str] | None = Field(
        None, description="The deliveries that stay skipped. The others are read again. Needed if there are several."
    )
    later: Literal["all"] | list[StrictInt] | None = Field(
        None, description="The ids of the later steps to take back as well. Needed if there are any."
    )


class TakingBack(Reach):
    reason: str = Field(description="Why the load is taken back.")
    accept_irreversible: StrictBool = Field(False, description="Go on, although the preview has entries in `stays`.")
    reload: StrictBool = Field(True, description="Load the good input again at once, and not with the next run.")


def _sentences(text: str) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), help_text=text)


class ReachedStepSerializer(serializers.Serializer[Any]):
    step, run = serializers.IntegerField(), serializers.IntegerField()
    name, business_date = serializers.CharField(), serializers.DateField()
    goes, stays = _sentences("What is removed."), _sentences("What cannot be undone.")
    unavailable = _sentences("Files that are to be read again, and have gone or changed.")
    reloads = serializers.BooleanField(help_text="Its good input is loaded again.")
    doubles = serializers.BooleanField(help_text="Loading it again delivers records that could not be removed.")


class LaterStepSerializer(ReachedStepSerializer):
    why, obstacle = serializers.CharField(), serializers.CharField(help_text="Why it cannot be taken back.")
    taken, required = serializers.BooleanField(), serializers.BooleanField()  # type: ignore[assignment]
    waits_for = serializers.CharField(help_text="Its input that is still wrong afterwards.")


class DeliverySerializer(serializers.Serializer[Any]):
    name = serializers.CharField(help_text="A new file, or a source with a cursor.")
    wrong = serializers.BooleanField()


class TakeBackPreviewSerializer(ReachedStepSerializer):
    deliveries = DeliverySerializer(many=True)
    later = LaterStepSerializer(many=True)


def _step(run: Run, reference: int | str | None) -> Step:
    if reference is None:
        return operations.only_step(run)
    return referred(run.steps.filter(superseded=False), reference, "step")


@runs.route("POST", "take-back/preview", role=OPERATOR, body=Reach, gives=TakeBackPreviewSerializer)
def preview_take_back(call: Call, run: Run) -> Json:
    """What taking back a step would remove, what it cannot undo, and the later steps that depend on it."""
    found = operations.preview(_step(run, call.body.step), by=call.by, wrong=call.body.wrong, later=call.body.later)
    return preview_json(found, call.by)


@runs.route("POST", "take-back", role=OPERATOR, body=TakingBack, gives=runs, status=201)
def take_back(call: Call, run: Run) -> Run:
    """Undo a step, so that the right input can be loaded. Answers with the run that does it."""
    choices = dict(call.body)
    return operations.take_back(_step(run, choices.pop("step")), by=call.by, **choices)


@runs.route("POST", "accept-doubt", role=OPERATOR, body=StepChoice, gives=runs)
def accept_doubt(call: Call, run: Run) -> Run:
    """Keep a step's result as it is, although it depends on a load that was taken back."""
    operations.accept_doubt(_step(run, call.body.step), by=call.by)
    return run


class LedgerLineSerializer(Shown):
    class Meta:
        model = LedgerLine
        fields = ["id", "solution", "owner", "element", "name", "digest", "size", "state", "run_number", "at"]


ledger = Resource(
    "ledger",
    LedgerLine.objects.order_by("-pk"),
    LedgerLineSerializer,
    filters={
        "stream": Filter(Id, lambda lines, pk: lines.filter(owner=f"stream {pk}"), "A stream's id."),
        "owner": Filter(str, "owner", "Such as `stream 7`, or `source 12` for a publishing source."),
        "state": Filter(LedgerLine.State, "state"),
    },
)


@ledger.route("POST", "read-again", role=OPERATOR, gives=ledger)
def read_again(call: Call, line: LedgerLine) -> LedgerLine:
    """Have the next run read a file that was taken back or skipped."""
    ledgers.read_again(line, by=call.by)
    return line


@ledger.route("POST", "skip", role=OPERATOR, gives=ledger)
def skip(call: Call, line: LedgerLine) -> LedgerLine:
    """Skip a file that was to be read."""
    ledgers.skip(line, by=call.by)
    return line


class CursorSerializer(serializers.Serializer[Any]):
    source, column = serializers.CharField(), serializers.CharField()  # type: ignore[assignment]
    value = serializers.CharField(allow_null=True)
    run = serializers.IntegerField(allow_null=True, help_text="The run that stored it, unless an operator did.")
    at = serializers.DateTimeField(allow_null=True)
    stale = serializers.BooleanField(help_text="It is for another table, column or key, and must be set anew.")
    why_not_set = serializers.CharField()


class CursorsSerializer(serializers.Serializer[Any]):
    cursors = CursorSerializer(many=True)


class CursorSetting(Input):
    value: str = Field(description="The next run reads the rows from this value on. Empty for every row.")
    after: StrictBool = Field(False, description="Leave out the rows at the value itself.")
    source: str | None = Field(None, description="The source's id, if several have a cursor.")


def add_cursor_routes(resource: Resource, owner: Callable[[Any], Owner]) -> None:
    @resource.route("GET", "cursors", gives=CursorsSerializer)
    def list_cursors(call: Call, subject: Any) -> Json:
        """Where each source with a cursor stands."""
        return {"cursors": list(map(cursor_json, cursors.cursors_of(owner(subject))))}

    @resource.route("POST", "cursors", role=OPERATOR, body=CursorSetting, gives=CursorsSerializer)
    def set_cursor(call: Call, subject: Any) -> Json:
        """Set a cursor back where the targets merge, or anew after the source's table has changed."""
        cursors.set_cursor(owner(subject), by=call.by, **dict(call.body))
        return list_cursors(call, subject)


add_cursor_routes(streams, StreamOwner)
