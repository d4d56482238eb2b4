"""Limits on the JSON that users send, checked before anything walks it."""

import json
import re
from typing import Any

from streams.definitions.errors import Invalid
from streams.engine.faults import path

MOST_BYTES = 20_000_000
MOST_LEVELS = 20
MOST_VALUES = 1_000_000
# PostgreSQL stores neither, and no file name or argument can hold them.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def parse_json(text: str | bytes) -> Any:
    if len(text) > MOST_BYTES:
        raise Invalid.at("", f"A document has at most {MOST_BYTES // 1_000_000} MB.")
    try:
        value = json.loads(
            text.removeprefix("\ufeff") if isinstance(text, str) else text, object_pairs_hook=_without_repeated_keys
        )
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise Invalid.at("", f"This is not JSON: {error}.") from None
    return value


def check_size(value: Any) -> None:
    waiting: list[tuple[tuple[str | int, ...], Any]] = [((), value)]
    for _ in range(MOST_VALUES):
        if not waiting:
            return
        place, item = waiting.pop()
        if len(place) > MOST_LEVELS:
            raise _too_deep()
        if isinstance(item, dict):
            waiting.append((place, "".join(map(str, item))))
            waiting.extend(((*place, key), member) for key, member in item.items())
        elif isinstance(item, list):
            waiting.extend(((*place, index), member) for index, member in enumerate(item[:MOST_VALUES]))
        elif isinstance(item, str) and UNSTORABLE.search(item):
            raise Invalid.at(path(*place), "This holds a NUL character or half of a surrogate pair.")
    raise Invalid.at("", f"A document has at most {MOST_VALUES:,} values.")


def _too_deep() -> Invalid:
    return Invalid.at("", f"A document is nested at most {MOST_LEVELS} levels deep.")


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise Invalid.at("", f"The key {json.dumps(key)} stands twice in one object, so one value would be lost.")
        members[key] = value
    return members
