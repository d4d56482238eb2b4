"""What all requests and replies of the API share: tokens, JSON, pages and errors."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from typing import IO, Annotated, Any, TypeVar, cast

from django.contrib.auth.models import User
from django.db.models import QuerySet
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field
from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from streams.definitions import tokens
from streams.definitions.errors import Declined, Forbidden, Invalid
from streams.definitions.importing import NotImported
from streams.definitions.limits import check_length, check_size, parse_json
from streams.definitions.models import Token
from streams.engine.contract import Json
from streams.engine.faults import Fault, validated

LARGEST_ID = 2**63 - 1
PAGE_SIZE = 100
LARGEST_PAGE = 1000
CHUNK_BYTES = 1 << 20

Id = Annotated[int, Field(ge=0, lt=LARGEST_ID + 1)]
# PostgreSQL takes no offset of 16 hours or more.
Moment = Annotated[AwareDatetime, AfterValidator(lambda at: _in_utc(at))]
Shape = TypeVar("Shape", bound=BaseModel)

# Any other refusal is 409.
statuses: dict[type[Declined], int] = {Invalid: 400, Forbidden: 403}


def _in_utc(at: datetime) -> datetime:
    try:
        return at.astimezone(UTC)
    except OverflowError:
        raise ValueError("In UTC this is outside the years 1 to 9999.") from None


class Input(BaseModel):
    """A body or a query. An unknown key is a fault: a mistyped `dry_run` must not import."""

    model_config = ConfigDict(extra="forbid", defer_build=True)


class Paging(Input):
    after: Id | None = Field(None, description="Only what follows the row with this id. `next` sets it.")
    page_size: int = Field(PAGE_SIZE, ge=1, le=LARGEST_PAGE)


class TokenAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token]:
        scheme, _, text = request.headers.get("Authorization", "").partition(" ")
        # Prometheus says Bearer.
        if scheme.lower() not in ("token", "bearer"):
            raise exceptions.NotAuthenticated('Send a token, in the header "Authorization: Token ...".')
        try:
            token = tokens.present(text.strip())
        except Forbidden as error:
            raise exceptions.AuthenticationFailed(str(error)) from None
        return token.user, token

    def authenticate_header(self, request: Request) -> str:
        return "Token"


class AlwaysJson(DefaultContentNegotiation):
    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


def length_of(request: Request) -> int:
    length = request.headers.get("Content-Length", "")
    if not length and "Transfer-Encoding" in request.headers:
        # Django would read it as empty. The built-in server joins the chunks, and so never gets here.
        raise Invalid.at("", "Send the body with a Content-Length.")
    return int(length or 0)


def chunks_of(request: Request) -> Iterator[bytes]:
    missing, stream = length_of(request), cast(IO[bytes], request.stream)
    while missing > 0:
        if not (chunk := stream.read(CHUNK_BYTES)):
            raise Invalid.at("", f"The body ended {missing:,} bytes before its Content-Length.")
        missing -= len(chunk)
        yield chunk


def read_body(request: Request, exact: bool) -> Json:
    """Whatever its Content-Type says, which curl sets to that of a form unless it is told."""
    check_length(length_of(request))
    body = parse_json(b"".join(chunks_of(request)) or "{}", exact=exact)
    if not isinstance(body, dict):
        raise Invalid.at("", "The body must be a JSON object.")
    return body


def read_query(request: Request, shape: type[Shape]) -> Shape:
    if repeated := [name for name, values in request.query_params.lists() if len(values) > 1]:
        raise Invalid(Fault(name, "Give this parameter once.") for name in repeated)
    query = request.query_params.dict()
    check_size(query)
    known = ", ".join(shape.model_fields)
    advice = f"The parameters are: {known}." if known else "This takes none."
    if unknown := [name for name in query if name not in shape.model_fields]:
        raise Invalid(Fault(name, f"Unknown parameter. {advice}") for name in unknown)
    return shaped(shape, query)


def shaped(shape: type[Shape], data: Any) -> Shape:
    faults: list[Fault] = []
    if (model := validated(shape, data, "", faults)) is None:
        raise Invalid(faults)
    return model


def page_of(rows: QuerySet[Any], paging: Paging, request: Request) -> tuple[list[Any], str | None]:
    """A page, and the next one's URL. Pages go by id, so rows that come or go meanwhile shift nothing."""
    newest_first = rows.query.order_by == ("-pk",)
    if paging.after is not None:
        rows = rows.filter(**{"pk__lt" if newest_first else "pk__gt": paging.after})
    found = list(rows.order_by("-pk" if newest_first else "pk")[: paging.page_size + 1])
    if len(found) <= paging.page_size:
        return found, None
    return found[:-1], replace_query_param(request.build_absolute_uri(), "after", found[-2].pk)


def explain(error: Exception, context: dict[str, Any]) -> Response | None:
    from rest_framework.views import exception_handler  # That module loads this one, by its settings.

    if isinstance(error, Declined):
        kind = error.kind if isinstance(error, NotImported) else type(error)
        faults = {"faults": list(map(asdict, error.faults))} if isinstance(error, Invalid) else {}
        status = next((status for each, status in statuses.items() if issubclass(kind, each)), 409)
        return Response({"detail": str(error), **faults}, status)
    return exception_handler(error, context)
