from collections.abc import Callable
from typing import Any

from django.db.models import Model
from django.http import HttpRequest, HttpResponseBase

from streams.corrections.admin import actions, queue
from streams.corrections.owners import Owner
from streams.definitions.admin.registry import Page, add
from streams.definitions.models import Role

View = Callable[[HttpRequest, Owner], HttpResponseBase]


def add_tab(model: type[Model], owner: Callable[[Any], Owner], when: Callable[[Any], bool] = lambda _: True) -> None:
    """Give the objects of a model, which are the subjects of owners, their Data correction tab."""

    def of_subject(view: View) -> Callable[[HttpRequest, Model], HttpResponseBase]:
        return lambda request, subject: view(request, owner(subject))

    add(
        model,
        Page("corrections", of_subject(queue.queue), label="Data correction", tab=True, when=when, order=34),
        Page("corrections_download", of_subject(queue.download), route="corrections/download/"),
    )
    views = {"set": actions.set_field, "reprocess": actions.reprocess, "discard": actions.discard}
    for name, view in {**views, "reopen": actions.reopen}.items():
        about: dict[str, Any] = {"route": f"corrections/{name}/", "methods": ("GET", "HEAD", "POST")}
        add(model, Page(f"corrections_{name}", of_subject(view), role=Role.OPERATOR, **about))
