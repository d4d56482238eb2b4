"""Finds things in a JSON reply. Numbers stay the text that was sent, and records are cut out, never rewritten."""

import json
import re
from typing import Any

ABSENT: Any = object()
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_BETWEEN = re.compile(r"[ \t\r\n,:]*")
_INDEX = re.compile(r"-?[0-9]{1,9}")


class Document:
    """A path is keys and list positions joined by dots: `meta.next`, `data.-1.id`, `@odata.nextLink`."""

    def __init__(self, text: str) -> None:
        """Raises ValueError or RecursionError for what is not JSON."""
        self._text = text
        self.root = _DECODER.decode(text)

    def value(self, path: str) -> Any:
        return self._route(path)[1]

    def text(self, path: str) -> str:
        """The value at a path that exists, as it was sent."""
        start, end = _after(self._text, 0), len(self._text.rstrip())
        for step in self._route(path)[0]:
            start, end = self._member(start, step)
        return self._text[start:end]

    def _route(self, path: str) -> tuple[list[str | int], Any]:
        steps: list[str | int] = []
        value, parts = self.root, path.split(".") if path else []
        while parts and value is not None:
            if isinstance(value, dict):
                taken = next((n for n in range(len(parts), 0, -1) if ".".join(parts[:n]) in value), 0)
                step: str | int = ".".join(parts[:taken])
            elif isinstance(value, list) and _INDEX.fullmatch(parts[0]) and -len(value) <= int(parts[0]) < len(value):
                taken, step = 1, int(parts[0]) % len(value)
            else:
                taken = 0
            if not taken:
                return steps, ABSENT
            steps.append(step)
            value, parts = value[step], parts[taken:]
        return steps, value

    def _member(self, start: int, step: str | int) -> tuple[int, int]:
        text, spans, position = self._text, [], 0
        at = _after(text, start + 1)
        while text[at] not in "}]":
            key, position = position, position + 1
            if text[start] == "{":
                key, at = _DECODER.raw_decode(text, at)
                at = _after(text, at)
            end = _DECODER.raw_decode(text, at)[1]
            if key == step:
                spans.append((at, end))
            at = _after(text, end)
        if len(spans) > 1:
            raise ValueError(f'it has the key "{step}" twice')
        return spans[0]


def _after(text: str, position: int) -> int:
    between = _BETWEEN.match(text, position)
    return between.end() if between else position
