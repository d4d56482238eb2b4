"""A kind of thing in the API: its scoped list, its filters, and the routes on one of its rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from django.db.models import Q, QuerySet
from pydantic import Field, create_model
from rest_framework import serializers
from rest_framework.exceptions import NotFound

from streams.definitions.access import Actor
from streams.definitions.api.protocol import LARGEST_ID, Id, Input, Paging
from streams.definitions.api.routing import Call, Handler, route
from streams.definitions.errors import Invalid
from streams.definitions.models import Role
from streams.engine.contract import Json
from streams.engine.faults import Fault, path

MOST_REFERENCES = 2000


class Shown(serializers.ModelSerializer[Any]):
    """A row as the API gives it."""

    def entry(self, row: Any) -> Json:
        """Its keys in the export document, which stand beside the fields."""
        return {}

    def to_representation(self, instance: Any) -> Json:
        return {**super().to_representation(instance), **self.entry(instance)}


@dataclass(frozen=True)
class Filter:
    type: Any
    by: str | Callable[[Any, Any], QuerySet[Any]]  # A lookup, or a function of the rows and the value.
    description: str = ""
    default: Any = None

    def apply(self, rows: QuerySet[Any], value: Any) -> QuerySet[Any]:
        return self.by(rows, value) if callable(self.by) else rows.filter(**{self.by: value})


class Resource:
    """Serves `GET <path>/` and `GET <path>/<id>/`. Rows that are ordered by "-pk" are listed newest first."""

    def __init__(
        self,
        path: str,
        rows: QuerySet[Any],
        shown: type[serializers.Serializer[Any]],
        *,
        solution: str = "solution",  # From a row to its solution, as in a query.
        load: Callable[[Sequence[Any]], None] | None = None,  # Sets on a page's rows what `shown` needs.
        filters: Mapping[str, Filter] | None = None,
    ) -> None:
        self.path, self.rows, self.shown, self.solution, self.load = path, rows, shown, solution, load
        self.noun = str(rows.model._meta.verbose_name)
        self.filters = {"name": Filter(str, "name", "The exact name.")}
        if solution:
            self.filters["solution"] = Filter(Id, solution, "A solution's id.")
        self.add_filters(**(filters or {}))
        listing = described(lambda call: self.matching(call), f"List {rows.model._meta.verbose_name_plural}.")
        route("GET", f"{path}/", query=self, gives=self, paged=True)(listing)
        self.route("GET", gives=self)(described(lambda call, row: row, f"Read one {self.noun}."))

    def route(self, method: str, below: str = "", **options: Any) -> Callable[[Handler], Handler]:
        """A route on one row, which its function gets after the call. For the options, see Route."""
        return route(method, f"{self.path}/<int:id>/{below}{'/' * bool(below)}", on=self, **options)

    def add_filters(self, **filters: Filter) -> None:
        self.filters |= filters

    def query(self, paged: bool) -> type[Input]:
        fields: dict[str, Any] = {
            name: (each.type | None, Field(each.default, description=each.description))
            for name, each in self.filters.items()
        }
        query = create_model("Filters", __base__=Input, **fields)
        return create_model("PagedFilters", __base__=(query, Paging)) if paged else query

    def add_fields(self, *related: str, **fields: serializers.Field[Any, Any, Any, Any]) -> None:
        """For a higher package, with the relations that its fields read."""
        self.rows = self.rows.select_related(*related)
        meta: Any = vars(self.shown)["Meta"]
        more = type("Meta", (meta,), {"fields": [*meta.fields, *fields]})
        self.shown = type(self.shown.__name__, (self.shown,), {**fields, "Meta": more, "__doc__": self.shown.__doc__})

    def seen_by(self, actor: Actor) -> QuerySet[Any]:
        return actor.scope(self.rows.all(), self.solution)

    def find(self, pk: int, actor: Actor, role: Role = Role.VIEWER) -> Any:
        row = self.seen_by(actor).filter(pk=pk).first() if pk <= LARGEST_ID else None
        if row is None:
            raise NotFound(f"There is no {self.noun} {pk}, or it is not yours to see.")
        if self.solution:
            attribute = "pk" if self.solution == "pk" else f"{self.solution.replace('__', '.')}_id"
            actor.require(role, attrgetter(attribute)(row))
        return row

    def show(self, rows: list[Any], actor: Actor) -> list[Json]:
        if self.load:
            self.load(rows)
        return list(self.shown(rows, many=True, context={"by": actor}).data)

    def matching(self, call: Call) -> QuerySet[Any]:
        rows = self.seen_by(call.by)
        for name, each in self.filters.items():
            if (value := getattr(call.query, name)) is not None:
                rows = each.apply(rows, value)
        return rows


def described(handler: Handler, text: str) -> Handler:
    handler.__doc__ = text
    return handler


def referred(rows: QuerySet[Any], reference: object, place: str) -> Any:
    """The row that a body refers to, by its id or its name."""
    try:
        return all_referred(rows, [reference], place)[0]
    except Invalid as error:
        raise Invalid.at(place, error.faults[0].message) from None


def all_referred(rows: QuerySet[Any], references: Any, place: str) -> list[Any]:
    noun, name = rows.model._meta.verbose_name, getattr(rows.model, "USERNAME_FIELD", "name")
    if not isinstance(references, list) or len(references) > MOST_REFERENCES:
        raise Invalid.at(place, f"This must be a list of at most {MOST_REFERENCES:,} ids or names.")
    names = [each for each in references if isinstance(each, str)]
    ids = [each for each in references if type(each) is int and 0 <= each <= LARGEST_ID]
    matches = rows.filter(Q(pk__in=ids) | Q(**{f"{name}__in": names}))
    found = {key: row for row in matches for key in (row.pk, getattr(row, name))}
    faults = []
    for index, each in enumerate(references):
        if type(each) not in (int, str):
            faults.append(Fault(path(place, index), f"Give the id or the name of a {noun}."))
        elif each not in found:
            called = f'named "{each}"' if isinstance(each, str) else each
            faults.append(Fault(path(place, index), f"There is no {noun} {called}."))
    if faults:
        raise Invalid(faults)
    return [found[each] for each in references]
