"""The options of a stream that are not its elements."""

import re
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, StrictInt, StringConstraints, field_validator

from streams.definitions.models import DEFAULT_POOL, DEFAULT_RETRY_DELAY_SECONDS, POOL_NAME
from streams.engine.element import Options

A_YEAR_IN_SECONDS = 366 * 24 * 3600


def known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f'"{name}" is not a time zone. Use a name such as "Europe/Berlin" or "UTC".') from None
    return name


TimeZone = Annotated[str, AfterValidator(known_zone)]


class StreamOptions(Options):
    pool: str = Field(DEFAULT_POOL, description="The pool of workers that runs the stream.")
    timeout_seconds: StrictInt | None = Field(
        None, gt=0, le=A_YEAR_IN_SECONDS, description="Fail the step when it takes longer than this."
    )
    retries: StrictInt = Field(0, ge=0, le=100, description="How often a failed step is tried again by itself.")
    retry_delay_seconds: StrictInt = Field(
        DEFAULT_RETRY_DELAY_SECONDS,
        ge=0,
        le=3600,
        description="The wait before the first retry. It doubles each time, up to an hour.",
    )
    time_zone: TimeZone = Field("UTC", description="Timestamps with an offset are converted to this zone.")

    @field_validator("pool")
    @classmethod
    def _plain_pool_name(cls, name: str) -> str:
        if not POOL_NAME.fullmatch(name):
            raise ValueError("A pool's name has 1 to 60 letters, digits, dashes or underscores.")
        return name


class RecordOptions(StreamOptions):
    max_rejects: int | str | None = Field(
        None, description='The most rejects that a step accepts: a count, or a share such as "5%". Without it, 10%.'
    )

    @field_validator("max_rejects", mode="before")
    @classmethod
    def _count_or_share(cls, limit: Any) -> Any:
        if limit is None or (type(limit) is int and limit >= 0):
            return limit
        if isinstance(limit, str) and re.fullmatch(r"[0-9]{1,15}", limit):
            return int(limit)
        if isinstance(limit, str) and re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,9})?%", limit) and float(limit[:-1]) <= 100:
            return limit
        raise ValueError('Give a count, such as 50, or a share up to 100%, such as "5%".')


class SecretReference(Options):
    connection: str
    secret: str = "password"


class CommandOptions(StreamOptions):
    command: list[str] = Field(
        min_length=1,
        max_length=1000,
        description="The program and its arguments, run without a shell. `{date}` and `{run}` are filled in.",
    )
    secrets: dict[Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], SecretReference] = Field(
        {}, description="Environment variables to set, each from a secret of one of the solution's connections."
    )

    @field_validator("command", mode="before")
    @classmethod
    def _argument_list(cls, command: Any) -> Any:
        if isinstance(command, str):
            raise ValueError('A command is a list, such as ["tar", "czf", "out.tgz", "out"]. No shell splits it.')
        if isinstance(command, list) and command and not command[0]:
            raise ValueError("The first entry must name the program.")
        return command
