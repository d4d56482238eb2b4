"""The admin's list, kept inside the actor's solutions and quick over long histories."""

from functools import cached_property
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.utils import get_fields_from_path, get_model_from_relation
from django.contrib.admin.views.main import ChangeList
from django.core.paginator import Paginator
from django.db import DataError
from django.db.models import DateField, Model
from django.http import HttpRequest

from streams.definitions.admin.pages import url_of
from streams.definitions.admin.registry import load

COUNTED_AHEAD = 5_000


class ScopedList(ChangeList):
    def get_results(self, request: HttpRequest) -> None:
        try:
            super().get_results(request)
        except (DataError, OverflowError, ValueError) as error:
            # The address holds a number or a character that the database cannot take.
            raise IncorrectLookupParameters(error) from error
        load(list(self.result_list))

    def url_for_result(self, result: Model) -> str:
        return url_of(result)


class ShortSightedPaginator(Paginator):
    """Counts only so far past the present page: counting a million rows takes longer than showing fifty."""

    horizon = COUNTED_AHEAD

    @cached_property
    def count(self) -> int:
        rows: Any = self.object_list
        return int(rows.order_by().values("pk")[: self.horizon].count())

    @property
    def has_more(self) -> bool:
        return self.count == self.horizon


class ScopedRelationFilter(admin.RelatedFieldListFilter):
    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[Any]:
        related: Any = get_model_from_relation(field)
        if admin.site.is_registered(related) and hasattr(owner := admin.site.get_model_admin(related), "solution_path"):
            rows = owner.get_queryset(request)
        else:
            rows = related._default_manager.filter(pk__in=model_admin.get_queryset(request).values(self.field_path))
        return [(row.pk, str(row)) for row in rows]


class ScopedValuesFilter(admin.AllValuesFieldListFilter):
    def __init__(self, field: Any, request: Any, params: Any, model: Any, model_admin: Any, field_path: str) -> None:
        super().__init__(field, request, params, model, model_admin, field_path)
        rows = model_admin.get_queryset(request)
        self.lookup_choices = rows.order_by(field_path).values_list(field_path, flat=True).distinct()


def scoped_filter(model: type[Model], spec: Any) -> Any:
    """Django's own filters offer the values of every row in the database."""
    if not isinstance(spec, str):
        return spec
    field = get_fields_from_path(model, spec)[-1]
    if field.is_relation:
        return spec, ScopedRelationFilter
    has_fixed_choices = field.choices or isinstance(field, DateField) or field.get_internal_type() == "BooleanField"
    return spec if has_fixed_choices else (spec, ScopedValuesFilter)
