"""The API's routes. Each is a function that calls an operation; a package adds its own from its `api` module."""

import re
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

from django.contrib.auth.models import User
from django.http import HttpResponseBase
from django.urls import URLPattern, path
from pydantic import BaseModel
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import APIView

from streams.definitions.access import Actor
from streams.definitions.api import idempotency
from streams.definitions.api.protocol import Input, page_of, read_body, read_query, shaped
from streams.definitions.limits import check_size
from streams.definitions.models import Role

if TYPE_CHECKING:
    from streams.definitions.api.resources import Resource

Handler = TypeVar("Handler", bound=Callable[..., Any])
BYTES = "application/octet-stream"


@dataclass
class Call:
    request: Request
    by: Actor
    query: Any = None
    body: Any = None


@dataclass(frozen=True)
class Entry:
    """A body that is a part of the export document. The operation checks it; the name is that in the JSON Schema."""

    name: str
    new: bool = False  # It also names its solution.
    partial: bool = False


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable[..., Any]  # Gets the call, the subject if there is one, and what else the path captures.
    _: KW_ONLY
    on: "Resource | None" = None  # Whose row the path's `id` names.
    role: Role = Role.VIEWER  # In the subject's solution.
    query: "type[BaseModel] | Resource" = Input  # A resource stands for its filters.
    body: type[BaseModel] | Entry | str | None = None  # With BYTES, the handler reads the request itself.
    exact: bool = False  # The body holds the values of records: numbers keep their digits, and text may be anything.
    # What the handler's result is shown as. A media type or an Entry only describes it. With none, the reply is 204.
    gives: "Resource | type[Serializer[Any]] | Entry | str | None" = None
    paged: bool = False  # The result is a queryset, and the query a Paging. Ordered by "-pk", the newest come first.
    status: int = 200
    idempotent: bool = False

    @cached_property
    def query_shape(self) -> type[BaseModel]:
        """Made late, when all packages have added their filters."""
        return self.query if isinstance(self.query, type) else self.query.query(self.paged)

    def answer(self, request: Request, captured: dict[str, Any]) -> HttpResponseBase:
        call = Call(request, Actor("API", cast(User, request.user)))
        subjects = [self.on.find(captured.pop("id"), call.by, self.role)] if self.on else []
        call.query = read_query(request, self.query_shape)
        body = read_body(request, self.exact) if self.body != BYTES and self.method in ("POST", "PUT", "PATCH") else {}
        if not self.exact:
            check_size(body)
        call.body = body if isinstance(self.body, Entry | str) else shaped(self.body or Input, body)

        def act() -> Any:
            return self._shown(self.handler(call, *subjects, **captured), call)

        if self.idempotent and (key := request.headers.get(idempotency.HEADER)) is not None:
            reply, repeated = idempotency.once(request, key, body, act)
            if repeated:
                return Response(self._as_it_is_now(reply, call), self.status, headers={idempotency.REPLAYED: "true"})
        else:
            reply = act()
        return reply if isinstance(reply, HttpResponseBase) else Response(reply, self.status if self.gives else 204)

    def _shown(self, result: Any, call: Call) -> Any:
        if self.gives is None or isinstance(self.gives, str | Entry):
            return self.gives and result
        rows, following = page_of(result, call.query, call.request) if self.paged else ([result], None)
        if isinstance(self.gives, type):
            shown = list(self.gives(rows, many=True, context={"by": call.by}).data)
        else:
            # Read again, as an operation leaves the related rows of its subject stale.
            shown = self.gives.show(rows if self.paged else list(self.gives.rows.filter(pk=result.pk)) or rows, call.by)
        return {"results": shown, "next": following} if self.paged else shown[0]

    def _as_it_is_now(self, reply: Any, call: Call) -> Any:
        resource: Any = self.gives
        row = resource.seen_by(call.by).filter(pk=reply["id"]).first() if hasattr(resource, "seen_by") else None
        return self._shown(row, call) if row else reply


routes: dict[str, dict[str, Route]] = {}  # By path and method.


def route(method: str, at: str, **options: Any) -> Callable[[Handler], Handler]:
    """The options are those of Route. The function's docstring describes it in the OpenAPI schema."""

    def register(handler: Handler) -> Handler:
        routes.setdefault(at, {})[method] = Route(method, at, handler, **options)
        return handler

    return register


class Endpoint(APIView):
    routes: dict[str, Route]

    def respond(self, request: Request, **captured: Any) -> HttpResponseBase:
        return self.routes["GET" if request.method == "HEAD" else str(request.method)].answer(request, captured)

    def finalize_response(self, request: Request, response: Any, *args: Any, **kwargs: Any) -> Any:
        response.headers.setdefault("Cache-Control", "no-store")
        return super().finalize_response(request, response, *args, **kwargs)


def endpoint(by_method: dict[str, Route]) -> Any:
    methods = {method.lower(): Endpoint.respond for method in by_method}
    view: Any = type("Endpoint", (Endpoint,), {"routes": by_method, **methods})
    return view.as_view()


def url_patterns() -> Iterator[URLPattern]:
    for at, by_method in sorted(routes.items()):
        yield path(at, endpoint(by_method), name=re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", at))
