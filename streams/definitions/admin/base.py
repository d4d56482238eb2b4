"""The ModelAdmin that every page of a solution's things is built on."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import display_for_field, display_for_value, label_for_field, lookup_field
from django.core.exceptions import PermissionDenied
from django.db.models import Model, QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import URLPattern
from django.utils.text import capfirst, slugify

from streams.definitions.access import Actor
from streams.definitions.admin import controls, lists, routes
from streams.definitions.admin.buttons import list_buttons, row_buttons
from streams.definitions.admin.pages import actor_of, add_errors, list_url, number_in, show, url_of, way_back
from streams.definitions.admin.registry import Column, Control, Filter, Selection, load, parts_of
from streams.definitions.admin.widgets import NOTHING, link
from streams.definitions.errors import Declined
from streams.definitions.models import Role, Solution


class ScopedAdmin(admin.ModelAdmin):
    """Shows only the actor's solutions, takes its rights from their roles, and writes only through operations."""

    solution_path = "solution"  # From a row to its solution, as in a query.
    personal = False  # Its rows belong to users, and not to solutions. See Part.
    view_role = Role.VIEWER
    edit_role = Role.EDITOR
    edit_permission = ""
    can_add = can_change = False  # Django's own forms, which end in `save`.

    section = ""  # Of the navigation: see config.site.SECTIONS. Without one the list is not in it.
    menu_order = 50
    menu_label = ""
    menu_icon = "list"
    empty_text = ""  # What an empty list says below its heading.
    live = False  # Whether the list refreshes itself.
    detail_template = "console/detail.html"
    detail_fields: Sequence[str] = ()  # As in `list_display`, which is the default.
    first_tab = "Overview"

    list_per_page = 50
    list_max_show_all = 0
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    empty_value_display = NOTHING

    def save(self, subject: Any, data: dict[str, Any], by: Actor) -> Model:
        """Call the operation that adds (`subject` is None) or changes, with the form's data. Return the object."""
        raise NotImplementedError

    def solution_id(self, subject: Model) -> int:
        path = "pk" if self.model is Solution else f"{self.solution_path.replace('__', '.')}_id"
        return int(attrgetter(path)(subject) or 0)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return actor_of(request).scope(super().get_queryset(request), self.solution_path, self.view_role)

    def get_object(self, request: HttpRequest, object_id: str, from_field: str | None = None) -> Any:
        subject = super().get_object(request, object_id, from_field)
        if subject is None:
            raise Http404
        load([subject])
        return subject

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.personal or self._may(request, self.view_role, obj)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.can_add and self._may(request, self.edit_role, None, self.edit_permission)

    def has_change_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return self.can_change and self._may(request, self.edit_role, obj, self.edit_permission)

    def has_delete_permission(self, request: HttpRequest, obj: Model | None = None) -> bool:
        return False

    def _may(self, request: HttpRequest, role: Role, subject: Model | None, permission: str = "") -> bool:
        actor = actor_of(request)
        has_role = actor.may_somewhere(role) if subject is None else actor.may(role, self.solution_id(subject))
        return has_role and (not permission or actor.has(permission))

    @property
    def plural(self) -> str:
        return self.menu_label or str(capfirst(self.opts.verbose_name_plural))

    def place(self, subject: Any) -> str:
        """The list that an object belongs to."""
        return list_url(self.model)

    def crumbs(self, subject: Any) -> list[tuple[str, str]]:
        trail = [(self.plural, list_url(self.model))]
        return [*trail, (str(subject), url_of(subject))] if subject else trail

    def get_urls(self) -> list[URLPattern]:
        kept = ("_changelist", *["_add"] * self.can_add, *["_change"] * self.can_change)
        stock = [url for url in super().get_urls() if url.name and url.name.endswith(kept)]
        return [*routes.routes(self), *stock, routes.detail_route(self)]

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[lists.ScopedList]:
        return lists.ScopedList

    def get_paginator(self, request: HttpRequest, queryset: Any, per_page: int, *args: Any, **kwargs: Any) -> Any:
        paginator = lists.ShortSightedPaginator(queryset, per_page)
        paginator.horizon += per_page * ((number_in(request.GET.get("p")) or 1) - 1)
        return paginator

    def get_list_filter(self, request: HttpRequest) -> list[Any]:
        specs = [*super().get_list_filter(request), *(each.spec for each in parts_of(self.model, Filter))]
        return [lists.scoped_filter(self.model, spec) for spec in specs]

    def get_list_display(self, request: HttpRequest) -> list[Any]:
        buttons = Column("Actions", partial(row_buttons, request))
        return [*super().get_list_display(request), *map(_as_field, [*parts_of(self.model, Column), buttons])]

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        actions = {name: action for name, action in super().get_actions(request).items() if name != "delete_selected"}
        parts: list[Selection | Control] = [*parts_of(self.model, Selection)]
        parts += [control for control in parts_of(self.model, Control) if control.many]
        for part in sorted(parts, key=attrgetter("order")):
            if part.allowed(actor_of(request), None):
                actions[part.name] = (partial(_act, part), part.name, part.label.replace("%", "%%"))
        return actions

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        context = {"title": self.plural, "list_buttons": list_buttons(request, self.model), **(extra_context or {})}
        return super().changelist_view(request, context)

    def subline(self, subject: Any) -> str:
        """Small print below a row's name."""
        return ""

    def detail_view(self, request: HttpRequest, subject: Any) -> HttpResponse:
        context = {"facts": self.facts(subject), "live_heading": self.live, **self.detail_context(request, subject)}
        return show(request, self.detail_template, subject, **context)

    def detail_context(self, request: HttpRequest, subject: Any) -> dict[str, Any]:
        return {}

    def facts(self, subject: Any) -> list[tuple[str, Any]]:
        facts = []
        names: Any = self.detail_fields or self.list_display[1:]
        for name in [*names, *map(_as_field, parts_of(self.model, Column))]:
            field, _, value = lookup_field(name, subject, self)
            if isinstance(value, Model) and isinstance(self.admin_site._registry.get(type(value)), ScopedAdmin):
                shown: str = link(value)
            else:
                shown = display_for_field(value, field, NOTHING) if field else display_for_value(value, NOTHING)
            facts.append((capfirst(str(label_for_field(name, self.model, self))), shown))
        return facts

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return super().changeform_view(request, *args, **kwargs)
        except Declined as declined:
            # All is rolled back. This time the form fails its validation, and comes back as it was typed.
            vars(request)["declined"] = declined
            return super().changeform_view(request, *args, **kwargs)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        if obj and not self.has_change_permission(request, obj):
            raise PermissionDenied  # Django would show its form, read-only.
        form_class: Any = super().get_form(request, obj, change, **kwargs)

        class Form(form_class):
            def full_clean(self) -> None:
                super().full_clean()
                if declined := vars(request).get("declined"):
                    add_errors(self, declined)

        return Form

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> forms.Field | None:
        field: Any = super().formfield_for_dbfield(db_field, request, **kwargs)
        if isinstance(field, forms.ModelChoiceField):
            # Without the wrapper's pop-ups, which add and change by Django's own ways.
            field.widget = getattr(field.widget, "widget", field.widget)
            path = _path_to_solution(db_field.related_model)
            rows: Any = field.queryset
            field.queryset = actor_of(request).scope(rows, path, self.edit_role) if path else rows
        return field

    def save_form(self, request: HttpRequest, form: Any, change: bool) -> Any:
        return form.instance

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        # The form has written on `obj` already, and the operation needs what is stored.
        stored = self.get_object(request, str(obj.pk)) if change else None
        vars(request)["saved"] = self.save(stored, form.cleaned_data, actor_of(request))

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        """`save` has stored it all."""

    def construct_change_message(self, request: HttpRequest, form: Any, formsets: Any, add: bool = False) -> list[Any]:
        return []

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        """The operation has recorded the activity."""

    log_change = log_addition

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        return self.response_change(request, obj)

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        saved = vars(request)["saved"]
        messages.success(request, f'Saved "{saved}".')
        return HttpResponseRedirect(way_back(request, url_of(saved)))

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        subject = kwargs.get("obj")
        back = way_back(request, url_of(subject) if subject else list_url(self.model))
        context |= {"crumbs": self.crumbs(subject), "back": back, "place": self.place(subject), "subtitle": None}
        return super().render_change_form(request, context, *args, **kwargs)


def _path_to_solution(model: type[Model]) -> str:
    if owner := admin.site._registry.get(model):
        return str(getattr(owner, "solution_path", ""))
    return "solution" if hasattr(model, "solution") else ""


def _as_field(column: Column) -> Callable[[Any], Any]:
    def field(subject: Any) -> Any:
        return column.render(subject)

    field.__name__ = slugify(column.label).replace("-", "_")
    return admin.display(description=column.label)(field)


def _act(part: Selection | Control, owner: ScopedAdmin, request: HttpRequest, chosen: QuerySet[Any]) -> Any:
    return part.view(request, chosen) if isinstance(part, Selection) else controls.do_many(request, chosen, part)
