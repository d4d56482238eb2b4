"""Home: what needs a person, what is running, and what is due next."""

from typing import Any

from django.http import HttpRequest

from streams.definitions.admin.pages import actor_of
from streams.definitions.admin.registry import cards_for


def overview(request: HttpRequest) -> dict[str, Any]:
    return {"cards": cards_for(actor_of(request))}
