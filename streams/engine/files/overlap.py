"""Whether two paths of one pipeline can mean the same file, judged when it is saved."""

import re
from datetime import date

from streams.engine.files.globs import Glob
from streams.engine.files.paths import Column, Template, tidy

# The first and last of a month, on which different offsets and formats are most likely to meet.
_DAYS = (date(2031, 1, 1), date(2031, 12, 31))
_RUN = 1234567
_ANY = "\0"


def same_file(one: Template, other: Template) -> bool:
    # Some file systems do not tell `Out.csv` from `out.csv`.
    return any(_meet(_example(one, day).casefold(), _example(other, day).casefold()) for day in _DAYS)


def feeds(target: Template, source: Template) -> bool:
    for day in _DAYS:
        written, glob = _example(target, day), Glob(source.on(day, _RUN).fill())
        if glob.matches(written.replace(_ANY, "value")):
            return True
        if _ANY in written and _meet(written, re.sub(r"\*+|\?|\[.+?\]", _ANY, glob.pattern)):
            return True
    return False


def _example(template: Template, day: date) -> str:
    return tidy("".join(_ANY if isinstance(part, Column) else str(part) for part in template.on(day, _RUN).parts))


def _meet(one: str, other: str) -> bool:
    ones, others = one.split("/"), other.split("/")
    return len(ones) == len(others) and all(map(_segments_meet, ones, others))


def _segments_meet(one: str, other: str) -> bool:
    if _ANY not in one:
        one, other = other, one
    if _ANY not in one:
        return one == other
    (start, *middle, end), others = one.split(_ANY), other.split(_ANY)
    if len(others) == 1:
        inner = other[len(start) : len(other) - len(end)]
        return other.startswith(start) and other.endswith(end) and bool(inner) and all(part in inner for part in middle)
    starts_agree = start.startswith(others[0]) or others[0].startswith(start)
    return starts_agree and (end.endswith(others[-1]) or others[-1].endswith(end))
