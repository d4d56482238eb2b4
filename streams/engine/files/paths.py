"""Paths that hold the run, the business date, or columns: `out/{date-1month:%Y-%m}/{team}.xlsx`."""

import calendar
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

from streams.engine.contract import Context, StepFailure

LONGEST_PATH = 1_000
_TOKEN = re.compile(r"\{\{|\}\}|\{[^{}]*\}|[{}]|[^{}]+")
_OFFSET = re.compile(r" *([-+]) *([0-9]{1,4}) *(day|week|month|year)s? *")
_DATE = re.compile(rf"date((?:{_OFFSET.pattern})*)(?::(?P<format>.+))?")
_DIRECTIVES = "YymdjGVuUWbBaA"


@dataclass(frozen=True)
class Run:
    pass


@dataclass(frozen=True)
class Date:
    offsets: tuple[tuple[int, str], ...]
    format: str

    def text(self, day: date) -> str:
        try:
            for count, unit in self.offsets:
                day = _moved(day, count, unit)
        except (ValueError, OverflowError) as error:
            raise StepFailure("The offset in the path leads out of the calendar.") from error
        return day.strftime(self.format)


@dataclass(frozen=True)
class Column:
    name: str


Part = str | Run | Date | Column


@dataclass(frozen=True)
class Template:
    parts: tuple[Part, ...]

    @classmethod
    def parse(cls, text: str) -> "Template":
        """Raises ValueError, worded for the person who wrote the text."""
        return cls(tuple(map(_part, _TOKEN.findall(text))))

    @property
    def has_run(self) -> bool:
        return Run() in self.parts

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(part.name for part in self.parts if isinstance(part, Column)))

    def on(self, day: date, run_id: int) -> "Template":
        """With only its columns left to fill in."""
        known = [str(run_id) if part == Run() else part for part in self.parts]
        return Template(tuple(part.text(day) if isinstance(part, Date) else part for part in known))

    def at(self, context: Context) -> "Template":
        return self.on(context.business_date, context.run_id)

    def fill(self, value: Callable[[str], str] = str) -> str:
        """The text, once run and dates are known, with what `value` gives for each column."""
        return "".join(value(part.name) if isinstance(part, Column) else str(part) for part in self.parts)


def checked_path(text: str) -> str:
    """Refuses a path that cannot name a file inside its folder."""
    if len(text) > LONGEST_PATH:
        raise ValueError(f"A path has at most {LONGEST_PATH:,} characters.")
    example = Template.parse(text).on(date(2000, 1, 1), 1).fill(lambda _: "value")
    if example.startswith("/") or ".." in example.split("/"):
        raise ValueError(f'"{text}" leads out of the folder. Reach other folders through a connection.')
    if "\\" in example or not example.isprintable():
        raise ValueError("A path is written with forward slashes, and holds no control characters.")
    if example.rpartition("/")[2] in ("", "."):
        raise ValueError(f'"{text}" does not end in the name of a file.')
    return text


def tidy(path: str) -> str:
    return "/".join(segment for segment in path.split("/") if segment not in ("", "."))


def _part(token: str) -> Part:
    if token in ("{{", "}}"):
        return token[0]
    if token in ("{", "}", "{}"):
        raise ValueError("Braces hold `run`, `date` or a column's name. Write a brace itself as {{ or }}.")
    if not token.startswith("{"):
        return token
    inside = token[1:-1].strip()
    if inside == "run":
        return Run()
    if match := _DATE.fullmatch(inside):
        form = match["format"] or "%Y-%m-%d"
        if unknown := [letter for letter in re.findall("%(.?)", form) if not letter or letter not in _DIRECTIVES]:
            raise ValueError(f"%{unknown[0]} is no part of a date. Use any of %{', %'.join(_DIRECTIVES)}.")
        return Date(tuple((int(sign + count), unit) for sign, count, unit in _OFFSET.findall(match[1])), form)
    if re.match("(?:date|run) *[-+:]", inside):
        raise ValueError(f"{token} cannot be read. Write {{run}}, {{date}}, or such as {{date-1month:%Y-%m}}.")
    return Column(inside)


def _moved(day: date, count: int, unit: str) -> date:
    if unit in ("day", "week"):
        return day + timedelta(days=count * (7 if unit == "week" else 1))
    year, month = divmod(day.year * 12 + day.month - 1 + count * (12 if unit == "year" else 1), 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))
