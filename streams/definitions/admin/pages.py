"""What every view of the console needs: who is asking, where things are, and the frame around a page."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from django import forms
from django.contrib import admin, messages
from django.contrib.auth.models import User
from django.db.models import Model
from django.http import HttpRequest
from django.template.response import TemplateResponse
from django.urls import get_script_prefix, reverse
from django.utils.http import url_has_allowed_host_and_scheme, urlencode

from streams.definitions.access import Actor
from streams.definitions.errors import Declined, Invalid
from streams.definitions.models import Job

if TYPE_CHECKING:
    from streams.definitions.admin.base import ScopedAdmin


def actor_of(request: HttpRequest) -> Actor:
    if "actor" not in vars(request):
        vars(request)["actor"] = Actor("admin", cast(User, request.user))
    return cast(Actor, vars(request)["actor"])


def admin_of(subject: Model | type[Model]) -> "ScopedAdmin":
    return cast("ScopedAdmin", admin.site.get_model_admin(subject._meta.model))


def list_url(model: type[Model], page: str = "changelist", **query: Any) -> str:
    return _reversed(model, page, get_script_prefix()) + (f"?{urlencode(query, doseq=True)}" if query else "")


def url_of(subject: Model, page: str = "") -> str:
    """The object's own page, or the Page of that name."""
    return url_at(subject._meta.model, subject.pk, page)


def job_url(job: Job, page: str = "") -> str:
    """For a job that was fetched as a Job, and not as the stream or group that it is."""
    return url_at(_job_models()[job.kind], job.pk, page)


@cache
def _job_models() -> dict[str, type[Job]]:
    return {str(model._meta.model_name): model for model in Job.__subclasses__()}


def url_at(model: type[Model], pk: Any, page: str = "") -> str:
    # A list has thousands of these, and `reverse` would take most of its time.
    return f"{list_url(model)}{pk}/{page}/" if page else f"{list_url(model)}{pk}/"


@cache
def _reversed(model: type[Model], page: str, script_prefix: str) -> str:
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{page}")


def number_in(text: str | None) -> int | None:
    """An id or a page's number from the address, if it is one."""
    return int(text) if text and text.isdecimal() and len(text) < 16 else None


def way_back(request: HttpRequest, otherwise: str) -> str:
    """The page on which the user pressed the button."""
    asked = request.POST.get("next") or request.GET.get("next", "")
    is_ours = asked.startswith("/") and asked.isprintable() and url_has_allowed_host_and_scheme(asked, None)
    return asked if is_ours else otherwise


def here(request: HttpRequest) -> str:
    """Where this page's buttons return to. A dialog hands on the page that it was opened from."""
    return way_back(request, request.get_full_path() if request.method == "GET" else "")


def show(request: HttpRequest, template: str, about: Model | type[Model], /, **context: Any) -> TemplateResponse:
    """A page about an object (`subject` in the template) or a model, with the navigation and the breadcrumbs."""
    model_admin = admin_of(about)
    subject = about if isinstance(about, Model) else None
    frame = {
        **admin.site.each_context(request),
        "opts": model_admin.opts,
        "subject": subject,
        "title": str(subject) if subject else model_admin.plural,
        "crumbs": model_admin.crumbs(subject),
        "place": model_admin.place(subject),
    }
    return TemplateResponse(request, template, frame | context)


def add_errors(form: forms.BaseForm, declined: Declined) -> None:
    """Each fault goes to the field that its place names, or else to the top of the form."""
    if not isinstance(declined, Invalid):
        form.add_error(None, str(declined))
        return
    for fault in declined.faults:
        name = fault.place.partition(".")[0].partition("[")[0]
        if name in form.fields and not form[name].is_hidden:
            form.add_error(name, fault.message if name == fault.place else str(fault))
        else:
            form.add_error(None, str(fault))


@contextmanager
def reporting(to: forms.BaseForm | HttpRequest) -> Iterator[None]:
    """Show why an operation declined: as errors of a valid form, or as a message. Return from inside the block."""
    try:
        yield
    except Declined as declined:
        if isinstance(to, HttpRequest):
            messages.error(to, str(declined))
        else:
            add_errors(to, declined)
