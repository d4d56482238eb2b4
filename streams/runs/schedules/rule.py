"""A schedule's rule, as it stands in the export document."""

import re
from datetime import UTC, date, datetime
from typing import Any, Literal, Self

from cronsim import CronSim, CronSimError
from pydantic import Field, StrictBool, StrictInt, field_validator, model_validator

from streams.definitions.errors import Invalid
from streams.definitions.limits import check_size
from streams.definitions.stream_options import TimeZone
from streams.engine.contract import Json
from streams.engine.element import Options
from streams.engine.faults import Fault, validated
from streams.runs.schedules.calendar import WEEKDAYS, bounds

Unit = Literal["minute", "hour", "day", "week", "month"]
Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
APPLIES_TO = {"at": ("hour", "day", "week", "month"), "weekdays": ("week",), "day": ("month",)}


class Rule(Options):
    unit: Unit | None = Field(None, description="Give `unit` and `every`, or `cron`.")
    every: StrictInt = Field(1, ge=1, le=1000, description="How many units lie between two runs.")
    cron: str | None = Field(None, max_length=200, description="Minute, hour, day, month and weekday.")
    at: str | None = Field(None, description="The time of day, as HH:MM. Midnight by default.")
    weekdays: list[Weekday] | None = Field(None, min_length=1, description="For weeks. Monday by default.")
    day: int | Literal["last"] | None = Field(
        None, description="For months: 1 (the default) to 31, or `last`. A shorter month runs on its last day."
    )
    time_zone: TimeZone = Field("UTC", description="The zone of all times and dates in the schedule.")
    start: str | None = Field(None, description="The first day, as YYYY-MM-DD, or moment, as YYYY-MM-DDTHH:MM.")
    end: str | None = Field(None, description="The last day or moment.")
    hold: StrictBool = Field(True, description="After a failure, hold future runs until it is addressed.")

    @field_validator("at")
    @classmethod
    def _time_of_day(cls, at: str | None) -> str | None:
        if at is not None and not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", at):
            raise ValueError('Give a time of day as HH:MM, such as "02:30".')
        return at and at.zfill(5)

    @field_validator("day", mode="before")
    @classmethod
    def _day_of_month(cls, day: Any) -> Any:
        if day is not None and day != "last" and not (type(day) is int and 1 <= day <= 31):
            raise ValueError('Give a day from 1 to 31, or "last".')
        return day

    @field_validator("weekdays")
    @classmethod
    def _in_order(cls, weekdays: list[str] | None) -> list[str] | None:
        return weekdays and sorted(set(weekdays), key=WEEKDAYS.index)

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str | None) -> str | None:
        if cron is None:
            return None
        if len(cron.split()) != 5:
            raise ValueError("A cron expression has five fields: minute, hour, day, month and weekday.")
        try:
            CronSim(cron, datetime.now(UTC))
        except (CronSimError, ValueError) as error:
            raise ValueError(f"This is not a cron expression: {error}.") from None
        return " ".join(cron.split())

    @field_validator("start", "end")
    @classmethod
    def _day_or_moment(cls, text: str | None) -> str | None:
        if text is None:
            return None
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise ValueError("Give a date as YYYY-MM-DD, or a moment as YYYY-MM-DDTHH:MM.") from None
        if moment.tzinfo:
            raise ValueError("Leave out the offset: this is read in the schedule's time zone.")
        if not date(1970, 1, 1) <= moment.date() < date(3000, 1, 1):
            raise ValueError("Give a year from 1970 to 2999.")
        return moment.isoformat(timespec="minutes") if ":" in text else moment.date().isoformat()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.unit is None) == (self.cron is None) or (self.cron and self.every != 1):
            raise ValueError('Give either "unit" and "every", or "cron".')
        for key, units in APPLIES_TO.items():
            if getattr(self, key) is not None and self.unit not in units:
                raise ValueError(f'"{key}" applies only to a schedule by {" or ".join(units)}.')
        first, last = bounds(self.model_dump())
        if first and last and last < first:
            raise ValueError("The end lies before the start.")
        return self


def checked_rule(rule: Any) -> Json:
    check_size(rule)
    faults: list[Fault] = []
    model = validated(Rule, rule, "", faults)
    if model is None:
        raise Invalid(faults)
    stated = model.model_dump(exclude_defaults=True)
    return {"unit": model.unit, "every": model.every, **stated} if model.unit else stated


def in_order(rule: Json) -> Json:
    """PostgreSQL does not keep the order of a stored rule's keys."""
    return {key: rule[key] for key in Rule.model_fields if key in rule}
