"""Options that hold SQL."""

from typing import Annotated

from pydantic import Field

Expression = Annotated[str, Field(min_length=1, json_schema_extra={"format": "sql-expression"})]
Query = Annotated[str, Field(min_length=1, json_schema_extra={"format": "sql-query"})]
