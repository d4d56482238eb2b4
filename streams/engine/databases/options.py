"""Options that the database source and target share."""

from typing import Annotated

from pydantic import AfterValidator, Field

from streams.engine.databases.tables import TableName
from streams.engine.element import ONE_OR_MORE


def _checked_table(text: str) -> str:
    TableName.parse(text)
    return text


def _distinct(names: list[str]) -> list[str]:
    if len({name.casefold() for name in names}) < len(names):
        raise ValueError("Name each column once.")
    return names


TableOption = Annotated[str, Field(max_length=300), AfterValidator(_checked_table)]
ColumnName = Annotated[str, Field(min_length=1, max_length=300)]
Key = Annotated[list[ColumnName], Field(max_length=16), AfterValidator(_distinct), ONE_OR_MORE]
