"""Finds every route in the URL configuration, and makes a request for it."""

import json
import re
from dataclasses import dataclass
from urllib.parse import urlencode

from django.db import connection, transaction
from django.test import Client
from django.urls import URLResolver, get_resolver

from tests.access.routes import ADMIN, API
from tests.api.support import Api
from tests.support import document

PATTERNS = {
    r"admin/\^.*app_label.*": "admin/app_list/",
    r"admin/\(\?P<url>.*": "admin/anything_else/",
    r"\^api/": "api/anything_else/",
}
WRITE = re.compile(r'\s*(INSERT|UPDATE|DELETE)\b(?! "definitions_token" SET "last_used_at")', re.IGNORECASE)


@dataclass(frozen=True)
class Route:
    method: str
    path: str  # With "#" for what it captures.
    site: str
    thing: str
    rest: str

    @property
    def key(self):
        """In the table of needs."""
        control = re.sub(r"^#/(ask|do)/", "!", self.rest)
        return self.site, self.thing, control if self.site == "admin" else f"{self.method} {self.rest}"

    def __str__(self):
        return f"{self.method} /{self.path}"

    def url(self, things):
        second = things["publishing-sources"].pk if "/sources/" in self.path else 1
        path = self.path.replace("#", str(things.get(self.thing, things["solutions"]).pk), 1).replace("#", str(second))
        query = self.query(things)
        return f"/{path.replace('app_list', 'definitions')}{'?' * bool(query)}{urlencode(query)}"

    def query(self, things):
        if re.search(r"#/(file|file/preview|files/download|files/delete)$", self.rest):
            # Nothing brings back a file that has been deleted.
            return {"path": "shown.csv" if self.method == "GET" else "new.csv"}
        if self.rest == "workbook":
            return {"owner": things["corrections"].owner}
        return {"solution": things["solutions"].pk} if self.site == "admin" and self.rest.startswith("add") else {}

    def body(self, things):
        """Enough to get as far as the check of rights, where only the body says which solution is meant."""
        solution = things["solutions"]
        if self.site == "admin":
            new = {"solution": solution.pk, "name": "New"}
            return {"add": new, "#/tick": {"source": things["publishing-sources"].pk}}.get(self.rest, {})
        if self.thing == "corrections" and "#" not in self.rest:
            further = {"set": {"field": "amount", "value": 1}, "discard": {"note": "Test"}}
            return {"ids": [things["corrections"].pk], **further.get(self.rest.partition("/")[0], {})}
        if self.method != "POST" or self.rest != ".":
            return {"url": "sqlite:///other.db"} if self.thing == "connections" and self.rest == "#" else {}
        return {
            "import": document(solution.name),
            "solutions": {"name": "New"},
            "members": {"solution": solution.pk, "user": "editor", "role": "editor"},
            "connections": {"solution": solution.pk, "name": "new", "url": "sqlite:///other.db"},
        }.get(self.thing, {"solution": solution.pk, "name": "New"})


def all_routes():
    for pattern, view in _patterns(get_resolver().url_patterns, ""):
        path = next((plain for text, plain in PATTERNS.items() if re.fullmatch(text, pattern)), pattern)
        path = re.sub(r"<[^>]+>", "#", path)
        site, _, below = path.partition("/") if path.startswith(("admin/", "api/")) else ("", "", path)
        things = {"admin": ADMIN, "api": API}.get(site, ())
        thing = next((each for each in things if below.startswith(f"{each}/")), "")
        for method in _methods(view, site):
            yield Route(method, path, site, thing, below.removeprefix(thing).strip("/") or ".")


def _patterns(patterns, prefix):
    for each in patterns:
        if isinstance(each, URLResolver):
            yield from _patterns(each.url_patterns, prefix + str(each.pattern))
        else:
            yield prefix + str(each.pattern), each.callback


def _methods(view, site):
    if site == "admin":
        return [method for method in getattr(view, "methods", ("GET", "POST")) if method != "HEAD"]
    return list(getattr(getattr(view, "cls", None), "routes", ["GET"]))


@dataclass
class Reply:
    status: int
    text: str
    to_login: bool
    wrote: bool


class Visitor:
    """Has both a session and a token. Whatever a request changes in the database is undone."""

    def __init__(self, user=None):
        self.name, self.client = str(user or "anonymous"), Api(user).client if user else Client()
        self.client.raise_request_exception = False
        if user:
            self.client.force_login(user)
        self.session = {name: cookie.value for name, cookie in self.client.cookies.items()}

    def visit(self, route, things):
        if route.method == "GET":
            return self.send("GET", route.url(things))
        if route.site == "admin":
            return self.submit(route.url(things), **route.body(things))
        return self.send(route.method, route.url(things), json.dumps(route.body(things)))

    def submit(self, url, **fields):
        return self.send("POST", url, urlencode({"confirmed": "yes", **fields}), "application/x-www-form-urlencoded")

    def send(self, *request):
        statements = []

        def note(execute, sql, *arguments):
            statements.append(sql)
            return execute(sql, *arguments)

        self.client.cookies.clear()
        self.client.cookies.load(self.session)
        with transaction.atomic(), connection.execute_wrapper(note):
            response = self.client.generic(*request)
            text = f"{response.headers} {response.cookies} {response.getvalue().decode(errors='replace')}"
            transaction.set_rollback(True)
        to_login = response.get("Location", "").startswith("/admin/login/")
        return Reply(response.status_code, text, to_login, any(map(WRITE.match, statements)))
