"""Follows a service's pages to their end. Stopping early would pass a part off as the whole, so doubt is a failure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from itertools import count

from httpx import URL

from streams.engine import reporting
from streams.engine.contract import StepFailure
from streams.engine.formats.header import listed
from streams.engine.http.client import Reply, Service, shown
from streams.engine.http.document import ABSENT, Document
from streams.engine.http.options import Paging

# httpx's own reading of this header cuts an address at a semicolon, and misses `rel="next last"`.
LINK = re.compile(r'<([^<>]*)>((?:[^<"]|"[^"]*")*)')
RELATIONS = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;,]+))', re.IGNORECASE)
SIGN_OF_MORE = re.compile(r"(@odata\.)?(next_?(page)?_?(link|url|cursor|token)?|has_?(more|next_?(page)?))", re.I)
PLACES_OF_SIGNS = ("", "meta", "links", "_links", "paging", "pagination", "response_metadata")
NOTHING = (ABSENT, None, "", False)


@dataclass
class Page:
    reply: Reply
    document: Document
    records: str | None  # A JSON list as it was sent.
    size: int


class Pager:
    def __init__(self, service: Service, first: URL, records: str, paging: Paging | None, element: str) -> None:
        self._service, self._first, self._records, self._element = service, first, records, element
        self._paging = paging or Paging(by="none")
        self._unconsidered = paging is None

    def pages(self) -> Iterator[Page]:
        paging = self._paging
        url = self._numbered(0) if paging.by == "page" else self._first
        asked, seen = set(), set()
        for number in count(1):
            asked.add(url)
            reply = self._service.get(url)
            if reply.status == 404 and number > 1 and paging.ends_with_404:
                return
            if (page := self._read(reply, number)).records is None:
                return
            following = self._following(page, number)
            ended = following is None or following in asked
            digest = sha256(page.records.encode()).digest()
            # Under a new link or cursor the service itself says that equal records are other ones.
            if page.size and digest in seen and (paging.by == "page" or following in asked):
                self._end_at_repeated(page, number)
                return
            seen.add(digest)
            yield page
            if following is None or ended:
                return
            if number == paging.max_pages:
                raise self._fault(reply, f'still has more after {number:,} pages. If that is so, raise "max_pages".')
            url = following

    def _read(self, reply: Reply, number: int) -> Page:
        if reply.status == 204:
            return Page(reply, Document("null"), None, 0)
        if reply.status != 200:
            past_the_end = reply.status == 404 and number > 1
            remedy = 'If that is how it ends its pages, set "ends_with_404".' if past_the_end else ""
            raise self._service.refusal(reply, remedy)
        try:
            document = Document(reply.body.decode("utf-8-sig"))
            records = document.value(self._records)
            if isinstance(records, list) and set(map(type, records)) <= {dict}:
                return Page(reply, document, document.text(self._records), len(records))
        except RecursionError:
            raise self._fault(reply, "answered with JSON that is nested too deeply.") from None
        except ValueError as error:
            raise self._fault(reply, f"gave no usable JSON ({error}){self._service.quoted(reply)}") from None
        if records is None:
            if number == 1 and document.value("errors") not in (*NOTHING, []):
                raise self._fault(reply, f"reports errors{self._service.quoted(reply)}")
            return Page(reply, document, None, 0)
        keys = f" It has the keys {listed(list(document.root))}." if isinstance(document.root, dict) else ""
        place = f'at "{self._records}"' if self._records else "as its whole reply"
        raise self._fault(reply, f'has no list of objects {place} on page {number}.{keys} Check "records".')

    def _following(self, page: Page, number: int) -> URL | None:
        paging = self._paging
        if paging.more is not None and not self._says_more(page, paging.more):
            return None
        if paging.by == "page":
            return self._numbered(number) if page.size or paging.more else None
        pointer = self._pointer(page)
        if pointer not in NOTHING:
            if not isinstance(pointer, str):
                raise self._fault(page.reply, f'has neither text nor a number at "{paging.field}". Check "field".')
            if paging.by == "cursor":
                return self._first.copy_set_param(paging.parameter or "", pointer)
            return self._service.link(page.reply.url, pointer)
        # A mistyped or forgotten option looks just like a last page.
        doubtful = number == 1 and pointer is ABSENT and (paging.by != "none" or self._unconsidered)
        if sign := paging.more or (doubtful and _sign_of_more(page)):
            raise self._fault(page.reply, f'has more pages, going by "{sign}", but "paging" does not lead to them.')
        if doubtful and paging.field and page.size:
            self._warn(f'The first page has no "{paging.field}", so it is taken for the only one.')
        return None

    def _pointer(self, page: Page) -> object:
        if self._paging.field:
            return page.document.value(self._paging.field)
        return (self._paging.by == "link_header" and _next_link(page.reply)) or ABSENT

    def _says_more(self, page: Page, path: str) -> bool:
        if not isinstance(more := page.document.value(path), bool):
            raise self._fault(page.reply, f'has neither true nor false at "{path}". Check "more".')
        return more

    def _numbered(self, pages_read: int) -> URL:
        return self._first.copy_set_param(self._paging.parameter or "page", self._paging.first + pages_read)

    def _end_at_repeated(self, page: Page, number: int) -> None:
        if self._paging.by == "page" and (number == 2 or self._paging.more):
            raise self._fault(page.reply, 'gave the same records for two page numbers. Check "parameter" and "first".')
        self._warn(f"Page {number} repeats an earlier one, so it is left out and paging ends.")

    def _warn(self, message: str) -> None:
        reporting.log(message, level="warning", element=self._element)

    def _fault(self, reply: Reply, message: str) -> StepFailure:
        return self._service.failure(f"{shown(reply.url)} {message}")


def _next_link(reply: Reply) -> str | None:
    for address, parameters in LINK.findall(reply.headers.get("Link", "")):
        if (relations := RELATIONS.search(parameters)) and "next" in "".join(relations.groups("")).lower().split():
            return address
    return None


def _sign_of_more(page: Page) -> str | None:
    if _next_link(page.reply):
        return "Link"
    for place in PLACES_OF_SIGNS:
        if isinstance(members := page.document.value(place), dict):
            for key, value in members.items():
                if SIGN_OF_MORE.fullmatch(key) and value not in NOTHING:
                    return f"{place}.{key}".lstrip(".")
    return None
