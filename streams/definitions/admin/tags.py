"""`{% load console %}`"""

from html import escape
from typing import Any

from django import template
from django.contrib.admin.templatetags.admin_list import result_list
from django.db.models import Model
from django.forms import Media
from django.template import RequestContext
from django.utils.safestring import SafeString
from django.utils.text import capfirst

from streams.definitions.admin import buttons, pages, widgets
from streams.definitions.admin.registry import Panel, parts_of

register = template.Library()

for piece in (widgets.badge, widgets.icon, pages.url_of):
    register.simple_tag(piece)
for formatter in (widgets.when, widgets.duration, widgets.link, pages.here):
    register.filter(formatter)


@register.filter
def tone(status: str) -> str:
    return widgets.look(status)[0]


@register.simple_tag(takes_context=True)
def row_buttons(context: RequestContext, subject: Model) -> SafeString:
    return buttons.row_buttons(context.request, subject)


@register.simple_tag(takes_context=True)
def page_buttons(context: RequestContext, subject: Model) -> SafeString:
    return buttons.page_buttons(context.request, subject)


@register.simple_tag(takes_context=True)
def controls(context: RequestContext, subject: Model, names: str | list[str]) -> SafeString:
    """Those of the named controls that apply: `{% controls run "restart dismiss" %}`."""
    offered = buttons.buttons_for(context.request, subject, names.split() if isinstance(names, str) else names)
    return SafeString("".join(button.html() for button in offered))


@register.simple_tag(takes_context=True)
def tabs_for(context: RequestContext, subject: Model) -> list[tuple[str, str, bool]]:
    tabs = buttons.tabs_for(context.request, subject)
    current = max((url for _, url in tabs if context.request.path.startswith(url)), key=len, default="")
    return [(label, url, url == current) for label, url in tabs]


@register.simple_tag(takes_context=True)
def panels(context: RequestContext, subject: Model, top: bool = False) -> SafeString:
    actor, solution_id = pages.actor_of(context.request), pages.admin_of(subject).solution_id(subject)
    shown = (each for each in parts_of(type(subject), Panel) if each.top == top and each.allowed(actor, solution_id))
    return SafeString("".join(_safe(each.render(context.request, subject)) for each in shown))


def _safe(html: str | None) -> str:
    return html if isinstance(html, SafeString) else escape(html or "")


@register.inclusion_tag("console/results.html")
def results(changelist: Any) -> dict[str, Any]:
    """The list's table. Rows have ids, for the live refresh, and cells have labels, for narrow screens."""
    table: dict[str, Any] = result_list(changelist)
    labels = ["" if "<" in (text := str(header["text"])) else capfirst(text) for header in table["result_headers"]]
    marks = [f' data-label="{escape(str(label))}"' for label in labels]
    subline = getattr(changelist.model_admin, "subline", lambda subject: "")
    rows = []
    for subject, row in zip(changelist.result_list, table["results"], strict=True):
        html = "".join(cell[:3] + mark + cell[3:] for cell, mark in zip(row, marks, strict=True))
        if small_print := escape(subline(subject)):
            html = html.replace("</th>", f'<div class="why" title="{small_print}">{small_print}</div></th>', 1)
        rows.append((subject.pk, SafeString(html)))
    return {"headers": table["result_headers"], "rows": rows}


@register.filter
def own_scripts(media: Media) -> Media:
    """Django's list scripts know only the rows that were there when the page loaded."""
    return Media(js=[path for path in media._js if not str(path).startswith("admin/js/")])  # type: ignore[attr-defined]


@register.filter
def none_yet(things: str) -> str:
    return f"No {things} yet"
