"""Follows a service's pages to their end. Stopping early would pass a part off as the whole, so doubt is a failure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from hashlib import sha256
from itertools import count
from typing import Any

from httpx import URL

from streams.engine import reporting
from streams.engine.contract import Json, StepFailure
from streams.engine.formats.header import listed
from streams.engine.formats.json_values import loads
from streams.engine.http.client import Reply, Service, shown
from streams.engine.http.options import Paging

# httpx's own reading of this header cuts an address at a semicolon, and misses `rel="next last"`.
LINK = re.compile(r'<([^<>]*)>((?:[^<"]|"[^"]*")*)')
RELATIONS = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))', re.IGNORECASE)
SIGN_OF_MORE = re.compile(r"(@odata\.)?(next_?(page)?_?(link|url|cursor|token)?|has_?(more|next_?(page)?))", re.I)
PLACES_OF_SIGNS = ("", "meta", "links", "_links", "page", "paging", "pagination", "response_metadata")
# Where `field` is not found, anything that the reply says beside its records may be what was meant.
LIKE_A_POINTER = re.compile(r"(?!.*(sync|prev|before)).*(next|cursor|after|continu|offset|marker|scroll|token).*", re.I)
TOTAL_PAGES = re.compile(r"(total|num|last)_?pages?|page_?count|pages", re.I)
TOTAL_RECORDS = re.compile(r"(@odata\.)?(total_?(count|size|results|records|items|elements|entries)|count)", re.I)
# A bare "total" is a sum of money, unless one of these stands beside it.
BESIDE_A_TOTAL = {"page", "per_page", "limit", "offset", "skip", "startAt"}
INDEX = re.compile(r"-?[0-9]{1,9}")
ABSENT: Any = object()
NOTHING = (ABSENT, None, "", False)


@dataclass
class Page:
    reply: Reply
    document: Any  # A number is the bytes that spelled it.
    records: list[Json] | None

    def at(self, path: str) -> Any:
        return _found(self.document, path)


class Pager:
    def __init__(self, service: Service, first: URL, records: str, paging: Paging | None, element: str) -> None:
        self._service, self._first, self._records, self._element = service, first, records, element
        self._paging = paging or Paging(by="none")
        self._unconsidered = paging is None

    def pages(self) -> Iterator[list[Json]]:
        page, delivered = None, 0
        for page in self._pages():
            delivered += len(page.records or ())
            yield page.records or []
        checked = self._paging.check_total and (self._paging.by != "none" or self._unconsidered)
        if page and checked and (total := _stated_total(page)) and total[1] > delivered:
            raise self._fault(
                page.reply,
                f'has {total[1]:,} records, going by "{total[0]}", but its pages gave {delivered:,}. Check "paging" '
                'or, if that is no exact count of the records, set its "check_total" to false.',
            )

    def _pages(self) -> Iterator[Page]:
        paging = self._paging
        url = self._numbered(0) if paging.by == "page" else self._first
        asked, seen = set(), set()
        for number in count(1):
            asked.add(url)
            reply = self._service.get(url)
            if reply.status == 404 and number > 1 and paging.ends_with_404:
                return
            page = self._read(reply, number)
            if page.records is None:
                return
            following = self._following(page, number)
            # By page number, only an empty page after the last one shows that the limit was enough.
            if number > paging.max_pages and page.records:
                raise self._past_the_limit(reply)
            digest = sha256(repr(page.records).encode()).digest()
            # Under a new link or cursor the service itself says that equal records are other ones.
            if page.records and digest in seen and (paging.by == "page" or following in asked):
                self._end_at_repeated(page, number)
                return
            seen.add(digest)
            yield page
            if following is None or following in asked:
                return
            if number >= paging.max_pages + (paging.by == "page"):
                raise self._past_the_limit(reply)
            url = following

    def _read(self, reply: Reply, number: int) -> Page:
        if reply.status == 204:
            return Page(reply, None, None)
        if reply.status != 200:
            past_the_end = reply.status == 404 and number > 1
            remedy = 'If that is how it ends its pages, set "ends_with_404".' if past_the_end else ""
            raise self._service.refusal(reply, remedy)
        try:
            document = loads(reply.body.decode("utf-8-sig"))
        except ValueError as error:
            raise self._fault(reply, f"gave no usable JSON ({error}){self._service.quoted(reply)}") from None
        records = _found(document, self._records)
        if isinstance(records, list) and set(map(type, records)) <= {dict}:
            return Page(reply, document, records)
        if records is None:
            if any(_found(document, key) not in (*NOTHING, [], {}, b"0") for key in ("error", "errors")):
                raise self._fault(reply, f"reports errors{self._service.quoted(reply)}")
            return Page(reply, document, None)
        keys = f" It has the keys {listed(list(document))}." if isinstance(document, dict) else ""
        place = f'at "{self._records}"' if self._records else "as its whole reply"
        raise self._fault(reply, f'has no list of objects {place} on page {number}.{keys} Check "records".')

    def _following(self, page: Page, number: int) -> URL | None:
        paging = self._paging
        if paging.more is not None and not self._says_more(page, paging.more):
            return None
        if paging.by == "page":
            return self._numbered(number) if page.records or paging.more else None
        pointer = self._pointer(page)
        if pointer not in NOTHING:
            pointer = pointer.decode() if isinstance(pointer, bytes) else pointer
            if not isinstance(pointer, str):
                raise self._fault(page.reply, f'has neither text nor a number at "{paging.field}". Check "field".')
            if paging.by == "cursor":
                return self._first.copy_set_param(paging.parameter or "", pointer)
            return self._service.link(page.reply.url, pointer)
        # A mistyped or forgotten option looks just like a last page.
        doubtful = number == 1 and pointer is ABSENT and (paging.by != "none" or self._unconsidered)
        if sign := paging.more or (doubtful and (_sign_of_more(page) or self._other_pointer(page))):
            raise self._fault(page.reply, f'has more pages, going by "{sign}", but "paging" does not lead to them.')
        if doubtful and paging.field and page.records:
            self._warn(f'The first page has no "{paging.field}", so it is taken for the only one.')
        return None

    def _other_pointer(self, page: Page) -> str | None:
        if not (field := self._paging.field):
            return None
        for path, value in _beside_records(page.document):
            if value not in (*NOTHING, b"0") and (
                LIKE_A_POINTER.fullmatch(path) or get_close_matches(field, [path], 1, 0.8)
            ):
                return path
        return None

    def _pointer(self, page: Page) -> object:
        if self._paging.field:
            return page.at(self._paging.field)
        return (self._paging.by == "link_header" and _next_link(page.reply)) or ABSENT

    def _says_more(self, page: Page, path: str) -> bool:
        if not isinstance(more := page.at(path), bool):
            raise self._fault(page.reply, f'has neither true nor false at "{path}". Check "more".')
        return more

    def _numbered(self, pages_read: int) -> URL:
        return self._first.copy_set_param(self._paging.parameter or "page", self._paging.first + pages_read)

    def _end_at_repeated(self, page: Page, number: int) -> None:
        if self._paging.by == "page" and (number == 2 or self._paging.more):
            raise self._fault(page.reply, 'gave the same records for two page numbers. Check "parameter" and "first".')
        if self._paging.more and self._says_more(page, self._paging.more):
            raise self._fault(page.reply, 'repeats a page, and says that more follow. Check "paging".')
        self._warn(f"Page {number} repeats an earlier one, so it is left out and paging ends.")

    def _past_the_limit(self, reply: Reply) -> StepFailure:
        return self._fault(reply, f'has more after {self._paging.max_pages:,} pages. If that is so, raise "max_pages".')

    def _warn(self, message: str) -> None:
        reporting.log(message, level="warning", element=self._element)

    def _fault(self, reply: Reply, message: str) -> StepFailure:
        return self._service.failure(f"{shown(reply.url)} {message}")


def _found(value: Any, path: str) -> Any:
    """A path is keys and list positions joined by dots: `meta.next`, `data.-1.id`, `@odata.nextLink`."""
    parts = path.split(".") if path else []
    while parts and value is not None:
        if isinstance(value, list) and INDEX.fullmatch(parts[0]) and -len(value) <= int(parts[0]) < len(value):
            value, parts = value[int(parts[0])], parts[1:]
            continue
        keys = value if isinstance(value, dict) else ()
        if not (taken := next((n for n in range(len(parts), 0, -1) if ".".join(parts[:n]) in keys), 0)):
            return ABSENT
        value, parts = value[".".join(parts[:taken])], parts[taken:]
    return value


def _next_link(reply: Reply) -> str | None:
    for address, parameters in LINK.findall(reply.headers.get("Link", "")):
        if (relations := RELATIONS.search(parameters)) and "next" in "".join(relations.groups("")).lower().split():
            return address
    return None


def _sign_of_more(page: Page) -> str | None:
    if _next_link(page.reply):
        return "Link"
    for path, key, members in _signs(page):
        if SIGN_OF_MORE.fullmatch(key) and members[key] not in NOTHING:
            return path
        if TOTAL_PAGES.fullmatch(key) and _whole_number(members[key]) > 1:
            return path
    return None


def _stated_total(page: Page) -> tuple[str, int] | None:
    """Where the reply says how many records there are in all, and how many."""
    for path, key, members in _signs(page):
        if TOTAL_RECORDS.fullmatch(key) or (key == "total" and BESIDE_A_TOTAL & members.keys()):
            return path, _whole_number(members[key])
    return None


def _signs(page: Page) -> Iterator[tuple[str, str, Json]]:
    for place in PLACES_OF_SIGNS:
        if isinstance(members := page.at(place), dict):
            yield from ((f"{place}.{key}".lstrip("."), key, members) for key in members)


def _whole_number(value: object) -> int:
    return int(value) if isinstance(value, bytes) and value.isdigit() and len(value) < 19 else 0


def _beside_records(document: Any) -> Iterator[tuple[str, Any]]:
    """Each single value that is in no list, with its path."""
    pending = [("", document)]
    for path, value in pending:
        if isinstance(value, dict):
            pending += [(f"{path}.{key}".lstrip("."), member) for key, member in value.items()]
        elif not isinstance(value, list):
            yield path, value
