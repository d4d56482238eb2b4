"""Dates and times as people write them: SQL that reads them exactly, and the reason when it cannot."""

import re
from dataclasses import dataclass

from streams.engine.duck import literal
from streams.engine.values.numbers import GAP, matches

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NAME = f"(?:{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in _MONTHS)}|sept)"
_DAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_WEEKDAY = f"(?:(?:{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in _DAYS)}),? +)?"
_YEAR, _SMALL, _ORDINAL = "[0-9]{4}", "[0-9]{1,2}", "(?:st|nd|rd|th)?"
_YEAR_FIRST = f"{_YEAR}[-/.]{_SMALL}[-/.]{_SMALL}"
_COMPACT = "[12][0-9]{3}[01][0-9][0-3][0-9]"
_YEAR_LAST = f"{_SMALL}[-/]{_SMALL}[-/]{_YEAR}|{_SMALL}[.] ?{_SMALL}[.] ?{_YEAR}"
_NAMED = f"{_SMALL}{_ORDINAL}[-/. ]*{_MONTH_NAME}[-/., ]*{_YEAR}|{_MONTH_NAME}[-. ]+{_SMALL}{_ORDINAL}[-, ]+{_YEAR}"
# Digits past the microsecond would be lost, unless they are zeros.
_CLOCK = f"({_SMALL}):([0-5][0-9])(?::([0-5][0-9](?:[.,][0-9]{{1,6}})?)0*)? ?([ap]m)?"
_OFFSET = " ?(z|utc|gmt)?(?:([-+])([01][0-9])(?::?([0-5][0-9]))?)?"
_DAY = f"(?:({_YEAR_FIRST})|({_COMPACT})|({_YEAR_LAST})|({_NAMED}))"
_MOMENT = f"^{GAP}{_WEEKDAY}{_DAY}(?:(?:t|,? +){_CLOCK}{_OFFSET})?{GAP}$"
# Such as 20240131093000 and 20240131T093000Z, which are given their colons first.
_PACKED, _UNPACKED = f"^({GAP}{_COMPACT})[t ]?([0-9]{{2}})([0-9]{{2}})([0-9]{{2}})", r"\1 \2:\3:\4"
_PARTS = ["iso", "compact", "short", "named", "hh", "mm", "ss", "half", "utc", "sign", "zone_hh", "zone_mm"]
# Early and late years take the longer way, which checks that an offset does not lead out of the calendar.
_ISO_DATE = "[12][0-9]{3}-[0-9]{2}-[0-9]{2}"
_ISO_TIME = "[T ](?:[01][0-9]|2[0-3]):[0-9]{2}:[0-9]{2}(?:[.][0-9]{1,6})?"
_TWO_DIGIT_YEAR = f"(?:{_SMALL}[-/. ](?:{_SMALL}|{_MONTH_NAME})[-/. ]|{_MONTH_NAME} {_SMALL},? )[0-9]{{2}}(?: .*)?"


@dataclass(frozen=True)
class Moments:
    column_type: str  # `date` or `timestamp`
    order: str | None  # The `date_order` option.
    time_zone: str

    def sql(self, text: str) -> str:
        spelt = f"regexp_replace(lower({text}), {literal(_PACKED)}, {literal(_UNPACKED)})"
        parts = f"regexp_extract({spelt}, {literal(_MOMENT)}, {literal(_PARTS)})"
        whole = self._date() if self.column_type == "date" else self._timestamp()
        any_form = _in_calendar(f"list_transform([{parts}], lambda m: {whole})[1]")
        if self.column_type == "date":
            return f"CASE WHEN {matches(text, _ISO_DATE)} THEN TRY_CAST({text} AS DATE) ELSE {any_form} END"
        iso = f"CASE WHEN {matches(text, _ISO_DATE + _ISO_TIME)} THEN TRY_CAST({text} AS TIMESTAMP)"
        zoned = matches(text, f"{_ISO_DATE}{_ISO_TIME}(?:Z|[-+][01][0-9]:[0-5][0-9])")
        local = f"timezone({literal(self.time_zone)}, TRY_CAST({text} AS TIMESTAMPTZ))"
        return f"{iso} WHEN {zoned} THEN {local} ELSE {any_form} END"

    def explain(self, value: str) -> tuple[str, str]:
        """A short cause, and what to say after the value."""
        match = re.match(_MOMENT, re.sub(_PACKED, _UNPACKED, value.lower()))
        if not match:
            if re.fullmatch(_TWO_DIGIT_YEAR, value.lower()):
                return "two-digit year", "has a year of two digits, which leaves the century open. Write all four."
            example = "2024-01-31" if self.column_type == "date" else "2024-01-31 09:30:00"
            return f"not a {self.column_type}", f"is not a {self.column_type} such as {example}."
        parts = dict(zip(_PARTS, match.groups(""), strict=True))
        if parts["short"]:
            first, second, _ = map(int, re.findall("[0-9]+", parts["short"]))
            if not self.order and "." not in parts["short"] and first != second and {first, second} <= {*range(1, 13)}:
                return "ambiguous date", "can be read in two ways. Set the source's `date_order` to dmy or mdy."
            day, month = (second, first) if self.order == "mdy" else (first, second)
            if day <= 12 < month <= 31 and (self.order or "." in parts["short"]):
                return "other date order", f"is no date in the order {self.order or 'dmy'}. Check `date_order`."
        if self.column_type == "date" and re.search("[1-9a]", parts["hh"] + parts["mm"] + parts["ss"]):
            return "date with a time", "has a time of day, which a date would lose. Declare the column as timestamp."
        return f"no such {self.column_type}", "names a day or time that does not exist."

    def _day(self) -> str:
        day_first, month_first = (
            f"try_strptime(regexp_replace(m.short, '[-/.] ?', '/', 'g'), '{form}')" for form in ("%d/%m/%Y", "%m/%d/%Y")
        )
        # Nobody writes the month first with dots. Otherwise a date counts only if it has one reading.
        either = f"coalesce({day_first}, {month_first})"
        only_reading = f"CASE WHEN {day_first} <> {month_first} THEN NULL ELSE {either} END"
        unset = f"CASE WHEN contains(m.short, '.') THEN {day_first} ELSE {only_reading} END"
        short = {"dmy": day_first, "mdy": month_first, None: unset}[self.order]
        month = "regexp_extract(m.named, '" + "|".join(name[:3] for name in _MONTHS) + "')"
        named = f"regexp_extract(m.named, '{_SMALL}') || ' ' || {month} || ' ' || right(m.named, 4)"
        return (
            "CASE WHEN m.iso <> '' THEN try_strptime(translate(m.iso, '/.', '--'), '%Y-%m-%d') "
            "WHEN m.compact <> '' THEN try_strptime(m.compact, '%Y%m%d') "
            f"WHEN m.short <> '' THEN {short} WHEN m.named <> '' THEN try_strptime({named}, '%d %b %Y') END"
        )

    def _date(self) -> str:
        return f"CASE WHEN m.hh = '' OR {_TIME_OF_DAY} = 0 THEN CAST({self._day()} AS DATE) END"

    def _timestamp(self) -> str:
        minutes = f"({_number('m.zone_hh')} * 60 + {_number('m.zone_mm')})"
        offset = f"to_minutes(CASE WHEN m.sign = '-' THEN -{minutes} ELSE {minutes} END)"
        local = f"timezone({literal(self.time_zone)}, timezone('UTC', t - {offset}))"
        written = f"{self._day()} + to_microseconds({_TIME_OF_DAY})"
        return f"list_transform([{written}], lambda t: CASE WHEN m.utc || m.sign = '' THEN t ELSE {local} END)[1]"


def _in_calendar(moment: str) -> str:
    """DuckDB knows a year 0 and a year 10000. Python and databases do not."""
    return f"list_transform([{moment}], lambda t: CASE WHEN year(t) BETWEEN 1 AND 9999 THEN t END)[1]"


def _number(text: str) -> str:
    return f"coalesce(TRY_CAST({text} AS BIGINT), 0)"


_HOUR = (
    f"CASE WHEN m.half = '' AND {_number('m.hh')} < 24 THEN {_number('m.hh')} "
    f"WHEN {_number('m.hh')} BETWEEN 1 AND 12 THEN {_number('m.hh')} % 12 + if(m.half = 'pm', 12, 0) END"
)
_MICROSECONDS = "CAST(coalesce(TRY_CAST(replace(m.ss, ',', '.') AS DECIMAL(8,6)), 0) * 1000000 AS BIGINT)"
_TIME_OF_DAY = f"((({_HOUR}) * 60 + {_number('m.mm')}) * 60000000 + {_MICROSECONDS})"
