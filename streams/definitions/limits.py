"""Limits on the JSON that users send, checked before anything walks it."""

import json
import math
import re
from decimal import Decimal, InvalidOperation
from typing import Any, NoReturn

from streams.definitions.errors import Invalid
from streams.engine.faults import path

MOST_BYTES = 20_000_000
MOST_LEVELS = 20
MOST_VALUES = 1_000_000
# PostgreSQL stores neither, and no file name or argument can hold them.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def check_length(length: int) -> None:
    if length > MOST_BYTES:
        raise Invalid.at("", f"A document has at most {MOST_BYTES // 1_000_000} MB.")


def parse_json(text: str | bytes, *, exact: bool = False) -> Any:
    """With `exact`, a number with a point becomes a Decimal, and keeps every digit."""
    check_length(len(text))
    try:
        return json.loads(
            text.removeprefix("\ufeff") if isinstance(text, str) else text,
            object_pairs_hook=_without_repeated_keys,
            parse_float=Decimal if exact else _finite,
            parse_constant=_no_number,
        )
    except RecursionError:
        raise _too_deep() from None
    except InvalidOperation:
        raise Invalid.at("", "A number's exponent is too large.") from None
    except UnicodeDecodeError as error:
        raise Invalid.at("", f"This is not UTF-8 text, at byte {error.start:,}. Save it as UTF-8.") from None
    except ValueError as error:
        raise Invalid.at("", f"This is not JSON: {error}.") from None


def check_size(value: Any) -> None:
    waiting: list[tuple[tuple[str | int, ...], Any]] = [((), value)]
    values = 1
    while waiting:
        place, item = waiting.pop()
        if len(place) > MOST_LEVELS:
            raise _too_deep()
        if isinstance(item, dict | list) and (values := values + len(item)) > MOST_VALUES:
            raise Invalid.at("", f"A document has at most {MOST_VALUES:,} values.")
        if isinstance(item, dict):
            waiting.extend(((*place, key), member) for key, member in item.items())
            item = "".join(map(str, item))
        elif isinstance(item, list):
            waiting.extend(((*place, index), member) for index, member in enumerate(item))
        if isinstance(item, str) and UNSTORABLE.search(item):
            raise Invalid.at(path(*place), "This holds a NUL character or half of a surrogate pair.")


def _too_deep() -> Invalid:
    return Invalid.at("", f"A document is nested at most {MOST_LEVELS} levels deep.")


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _no_number(text[:40])


def _no_number(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a finite number")


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise Invalid.at("", f"The key {json.dumps(key)} stands twice in one object, so one value would be lost.")
        members[key] = value
    return members
