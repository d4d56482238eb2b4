"""Options of the HTTP source and target."""

import re
from datetime import date
from typing import Annotated, Literal, Self
from urllib.parse import unquote

from pydantic import AfterValidator, Field, model_validator

from streams.engine.contract import Context
from streams.engine.element import Options
from streams.engine.files.paths import Template

MOST_DECODINGS = 3


def _checked_path(path: str) -> str:
    template = Template.parse(path)
    if template.columns:
        raise ValueError(f"A path may hold {{run}} and {{date}}, but not {{{template.columns[0]}}}")
    place = template.on(date(2000, 1, 1), 1).fill().partition("?")[0]
    if not path.isprintable() or "#" in path:
        raise ValueError("A path cannot hold a # or a control character")
    if re.match(r"\s*([A-Za-z][A-Za-z0-9+.-]*:/|//)", place):
        raise ValueError("Give only the part after the connection's URL, such as invoices?status=open")
    # Servers and the proxies before them decode a path, some more than once, and cut `;parameters` from it.
    for _ in range(MOST_DECODINGS):
        place = unquote(place)
    if any(segment.partition(";")[0].strip() == ".." for segment in re.split(r"[/\\]", place)):
        raise ValueError('A path cannot leave the connection\'s URL by ".."')
    return path


ServicePath = Annotated[str, Field(max_length=4000), AfterValidator(_checked_path)]


def filled(path: str, context: Context) -> str:
    return Template.parse(path).at(context).fill()


class Paging(Options):
    by: Literal["next_link", "link_header", "cursor", "page", "none"] = Field(
        description="How the next page is found: a link in the reply, the `Link` header, a cursor, or a page number. "
        "`none` reads the first page only, on purpose."
    )
    field: str | None = Field(
        default=None, min_length=1, description="Where the link or cursor is in the reply, such as `meta.next`."
    )
    parameter: str | None = Field(
        default=None, min_length=1, description="The query parameter for the cursor or the page number (`page`)."
    )
    first: int = Field(default=1, ge=0, description="The number of the first page.")
    more: str | None = Field(
        default=None, min_length=1, description="Where the reply says whether more pages follow, such as `has_more`."
    )
    ends_with_404: bool = Field(default=False, description="The service answers 404 for the page after the last.")
    check_total: bool = Field(
        default=True, description="Fail if the reply counts more records, as in `total_count`, than its pages give."
    )
    max_pages: int = Field(default=10_000, ge=1, le=1_000_000, description="Needing more pages fails the step.")

    @model_validator(mode="after")
    def _fits_its_way(self) -> Self:
        needed = {"next_link": ["field"], "cursor": ["field", "parameter"]}.get(self.by, [])
        allowed = ["parameter", "first"] if self.by == "page" else needed
        for name in ("field", "parameter", "first"):
            given = getattr(self, name) != type(self).model_fields[name].default
            if name in needed and not given:
                raise ValueError(f'Paging by {self.by} needs "{name}"')
            if given and name not in allowed:
                raise ValueError(f'Paging by {self.by} does not use "{name}"')
        return self
