"""The options of sources, levels, grains and publish tasks. Imported when something is saved, never by a run."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, StrictBool, StringConstraints, field_validator

from publishing.engine.contract import OWN_PREFIX, Mode
from publishing.models import LONGEST_TABLE_NAME
from streams.definitions.stream_options import RecordOptions
from streams.engine.element import Options
from streams.engine.expressions.options import AggregateExpression

MOST_PROCESSES = 100
MOST_LEVELS = 50
MOST_COLUMNS = 500


def _distinct(names: list[str]) -> list[str]:
    seen = set()
    for name in names:
        if name.lower() in seen:
            raise ValueError(f'"{name}" is named twice.')
        seen.add(name.lower())
    return names


Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Names = Annotated[list[Name], Field(max_length=MOST_COLUMNS), AfterValidator(_distinct)]


class Origin(Options):
    solution: Name = Field(description="The solution that publishes the table.")
    table: Name = Field(description="The table's name there.")


class Shared(Options):
    shared_with: Names = Field([], description="The solutions that may read the table as a networked source.")


class SourceOptions(Shared):
    source: dict[str, Any] | None = Field(None, description="A pipeline's source element. Its id may be left out.")
    processes: list[dict[str, Any]] = Field(
        [], max_length=MOST_PROCESSES, description="Processes that the records pass through, in order."
    )
    script: str | None = Field(None, description="One SELECT over published tables.")
    networked: Origin | None = Field(None, description="A table that another solution publishes.")
    mode: Mode = Field(Mode.REPLACE, description="How the records reach the table.")
    key: Names = Field([], description="For `merge`: the columns that identify a row.")
    repeated_keys: Literal["fail", "last"] = Field(
        "fail",
        description="For `merge`: whether several records of one load with the same key fail, or the last counts.",
    )
    repeat: StrictBool = Field(False, description="For `append`: add all records again in every run, on purpose.")
    groups: list[Name] = Field([], description="The publishing groups that load it. Without any, Default.")
    status: Literal["enabled", "ignored"] = "enabled"


class LevelOptions(Shared):
    name: Any
    source: Name = Field(description="The source that holds the level's members.")
    key: Names = Field(min_length=1, description="The columns that identify a member.")
    attributes: Names = Field([], description="Further columns that describe a member.")
    parent_key: Names = Field([], description="The columns with the key of the level above, if named differently.")


class HierarchyOptions(Options):
    levels: list[LevelOptions] = Field(min_length=1, max_length=MOST_LEVELS, description="From the top down.")


class GrainOptions(Shared):
    source: Name = Field(description="The source that holds the measures.")
    levels: Names = Field(min_length=1, max_length=MOST_LEVELS, description="The levels to total by.")
    keys: dict[Name, Names] = Field({}, description="For a level: the columns with its key, if named differently.")
    measures: dict[Name, AggregateExpression] = Field(
        min_length=1, max_length=MOST_COLUMNS, description="Name to aggregate, such as `sum(amount)`."
    )

    @field_validator("measures")
    @classmethod
    def _usable_names(cls, measures: dict[str, str]) -> dict[str, str]:
        for name in _distinct(list(measures)):
            if name.lower().startswith(OWN_PREFIX):
                raise ValueError(f'Names that start with "{OWN_PREFIX}" are kept for the columns that Headrace adds.')
        return measures


class WarehouseOptions(Options):
    connection: Name | None = Field(None, description="A PostgreSQL connection. Without one, embedded DuckDB.")
    schema_name: str = Field("", alias="schema", description="Without it, the connection's default schema.")

    @field_validator("schema_name")
    @classmethod
    def _fits(cls, name: str) -> str:
        if len(name.encode()) > LONGEST_TABLE_NAME:
            raise ValueError(f"A schema's name has at most {LONGEST_TABLE_NAME} bytes.")
        return name.strip()


class PublishOptions(RecordOptions):
    publish: Literal["all"] | list[str] = Field(description='"all", or the names of publishing groups.')

    @field_validator("publish", mode="before")
    @classmethod
    def _all_or_names(cls, value: Any) -> Any:
        if value == "all" or (isinstance(value, list) and value and all(isinstance(name, str) for name in value)):
            return value
        raise ValueError('Give "all", or a list with the names of one or more publishing groups.')
