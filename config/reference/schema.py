"""The export document's JSON Schema, from the models that check its parts."""

from functools import cache
from typing import Annotated, Any, Literal, Union

from pydantic import Field
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from notifications.checks import MOST_ENTRIES, MOST_MINUTES
from notifications.models import DEFAULT_FOLD_MINUTES, DEFAULT_OVERDUE_MINUTES, Kind
from publishing import options as publishing
from streams.definitions.connections import LONGEST_URL
from streams.definitions.models import LONGEST_NAME
from streams.definitions.stream_options import CommandOptions, RecordOptions
from streams.engine.catalog import SECTIONS, kinds
from streams.engine.connections import KINDS
from streams.engine.contract import Json
from streams.engine.element import Options
from streams.engine.links import Link
from streams.runs.schedules.rule import Rule

Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]


def _any_of(models: Any) -> Any:
    return Union[tuple(dict.fromkeys(models))]  # noqa: UP007


AnySource: Any = _any_of(kinds("sources").values())
AnyProcess: Any = _any_of(kinds("processes").values())
AnyTarget: Any = _any_of(kinds("targets").values())
AnyConnectionOptions: Any = _any_of(kind.options for kind in KINDS)
WITH_ID = Field(json_schema_extra={"required": ["id"]})


class ScheduleRule(Rule):
    """When a stream or group runs by itself."""


class Named(Options):
    name: Name


class Scheduled(Named):
    schedule: ScheduleRule | None = Field(
        None, description="It arrives unpublished, unless the same rule is published."
    )


class PipelineEntry(RecordOptions, Scheduled):
    """A stream of sources, processes and targets, joined by links."""

    sources: list[Annotated[AnySource, WITH_ID]] = []
    processes: list[Annotated[AnyProcess, WITH_ID]] = []
    targets: list[Annotated[AnyTarget, WITH_ID]] = []
    links: list[Link] = []


class CommandEntry(CommandOptions, Scheduled):
    """A stream that runs a program."""


class PublishEntry(publishing.PublishOptions, Scheduled):
    """A stream that loads the warehouse."""


class GroupEntry(Scheduled):
    """Streams that run in order, and stop at the first failure."""

    streams: list[Name] = Field(min_length=2)


class SubscriptionEntry(Options):
    to: Name | None = Field(None, description="A stream or group. Without it, the whole solution.")
    events: list[Kind]
    overdue_minutes: int = Field(DEFAULT_OVERDUE_MINUTES, ge=1, le=MOST_MINUTES)


class NotificationGroupEntry(Named):
    emails: list[str] = Field([], max_length=MOST_ENTRIES)
    users: list[Name] = Field([], max_length=MOST_ENTRIES)
    fold_minutes: int = Field(
        DEFAULT_FOLD_MINUTES, ge=0, le=MOST_MINUTES, description="For how long repeats are counted."
    )
    webhook: str | None = Field(None, description='A URL, or "" to remove it. It is a secret, and is never exported.')
    subscriptions: list[SubscriptionEntry] = []


class Variable(Options):
    env: str = Field(description="The name of an environment variable.")


class ConnectionEntry(Named):
    url: str = Field(max_length=LONGEST_URL, examples=[kind.example for kind in KINDS])
    options: AnyConnectionOptions = {}
    secrets: dict[str, Variable | str | None] = Field(
        {}, description="Text is stored encrypted, and is never exported. Null removes a secret."
    )


class SourceEntry(publishing.SourceOptions, Named):
    """A table of the warehouse. It has one of `source`, `script` and `networked`."""

    source: AnySource | None = Field(None, description=publishing.SourceOptions.model_fields["source"].description)
    processes: list[AnyProcess] = Field([], description=publishing.SourceOptions.model_fields["processes"].description)


class HierarchyEntry(publishing.HierarchyOptions, Named):
    pass


class GrainEntry(publishing.GrainOptions, Named):
    pass


class PublishingEntry(Options):
    warehouse: publishing.WarehouseOptions | None = None
    groups: list[Name] = Field([], description="The publishing groups beside Default.")
    sources: list[SourceEntry] = []
    hierarchies: list[HierarchyEntry] = []
    grains: list[GrainEntry] = []


class Document(Options):
    """The definitions of a Headrace solution, as they are exported and imported."""

    format: Literal["headrace/1"]
    solution: Name
    streams: list[PipelineEntry | CommandEntry | PublishEntry] = []
    groups: list[GroupEntry] = []
    notification_groups: list[NotificationGroupEntry] = []
    mail_domains: list[str] = Field([], description="The domains to which mail targets may send records.")
    connections: list[ConnectionEntry] = []
    publishing: PublishingEntry | None = None


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def definitions(*further: Any, at: str = "#/$defs/") -> Json:
    """By name, the schemas of the document, of further models, and of all their parts."""
    models: list[Any] = [(model, "validation") for model in (Document, *further)]
    _, together = models_json_schema(models, ref_template=at + "{model}", schema_generator=_WithoutFieldTitles)
    found: Json = together["$defs"]
    # In a publishing source, an element may go without its id.
    for section in SECTIONS:
        for element in kinds(section).values():
            found[element.__name__]["required"].remove("id")
    return found


@cache
def document_schema() -> Json:
    found = definitions()
    return {"$schema": GenerateJsonSchema.schema_dialect, **found.pop(Document.__name__), "$defs": found}
