"""The buttons and tabs that an actor gets for an object."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, fields
from functools import cache, partial
from html import escape
from urllib.parse import quote

from django.db.models import Model
from django.http import HttpRequest
from django.utils.safestring import SafeString

from streams.definitions.admin.pages import actor_of, admin_of, here, list_url, url_of
from streams.definitions.admin.registry import Control, Link, Page, parts_of
from streams.definitions.admin.widgets import icon

BUTTONS_ON_A_PAGE = 5
RARE_FROM = 60  # Parts of this order and later stay in the menu, even where there is room.


@dataclass(eq=False)
class Button:
    part: Control | Link
    url: str
    posts: bool = False

    def html(self, css: str = "button") -> str:
        part = self.part
        css += " danger" if isinstance(part, Control) and part.danger else ""
        face = (icon(part.icon) if part.icon and "button" in css else "") + escape(part.label)
        if self.posts:
            # Rows stand inside the list's own form, so these belong to the one that every page has.
            return f'<button class="{css}" form="controls" formaction="{escape(self.url)}">{face}</button>'
        mark = " data-dialog" if isinstance(part, Link) and part.dialog else ""
        return f'<a class="{css}" href="{escape(self.url)}"{mark}>{face}</a>'


def buttons_for(request: HttpRequest, subject: Model, names: Collection[str] | None = None) -> list[Button]:
    """With `names`, only those controls."""
    actor, solution_id = actor_of(request), admin_of(subject).solution_id(subject)
    own_page, back = url_of(subject), _way_here(request)
    buttons = []
    for part in _offers(subject._meta.model):
        if not part.allowed(actor, solution_id):
            continue
        if isinstance(part, Link):
            if names is None and not part.on_list and part.when(subject):
                buttons.append(Button(part, part.url(subject) + (f"?next={back}" if part.returns else "")))
        elif (names is None or part.name in names) and not part.refusal(subject):
            asks = part.asks_about(subject)
            page = url_of(part.stands_for(subject)) if part.stands_for else own_page
            url = f"{page}ask/{part.name}/?next={back}" if asks else f"{page}do/{part.name}/"
            buttons.append(Button(part, url, posts=not asks))
    return buttons


def list_buttons(request: HttpRequest, model: type[Model]) -> SafeString:
    links = (part for part in _offers(model) if isinstance(part, Link) and part.on_list)
    offered = (link for link in links if link.allowed(actor_of(request), None) and link.when(request))
    css = {True: "button primary", False: "button"}
    return SafeString("".join(Button(link, link.url(request)).html(css[bool(link.prominent)]) for link in offered))


def row_buttons(request: HttpRequest, subject: Model) -> SafeString:
    buttons = buttons_for(request, subject)
    return _bar(subject, "row", buttons, _prominent(buttons, subject), "button small")


def page_buttons(request: HttpRequest, subject: Model) -> SafeString:
    buttons = [button for button in buttons_for(request, subject) if not _is_tab(button)]
    shown = _prominent(buttons, subject)
    everyday = [each for each in buttons if each not in shown and (len(buttons) < 3 or each.part.order < RARE_FROM)]
    shown += everyday[: max(BUTTONS_ON_A_PAGE - len(shown), 0)]
    return _bar(subject, "page", buttons, [button for button in buttons if button in shown], "button")


def tabs_for(request: HttpRequest, subject: Model) -> list[tuple[str, str]]:
    labels = {button.url: button.part.label for button in buttons_for(request, subject) if _is_tab(button)}
    tabs = {url_of(subject): admin_of(subject).first_tab, **labels} if labels else {}
    return [(label, url) for url, label in tabs.items()]


def _prominent(buttons: list[Button], subject: Model) -> list[Button]:
    return [button for button in buttons if (test(subject) if callable(test := button.part.prominent) else test)]


def _is_tab(button: Button) -> bool:
    return isinstance(button.part, Link) and button.part.tab


def _bar(subject: Model, where: str, buttons: list[Button], shown: list[Button], css: str) -> SafeString:
    html = "".join(button.html(css) for button in shown)
    if others := "".join(button.html("item") for button in buttons if button not in shown):
        menu = escape(f"{where}-menu-{subject._meta.model_name}-{subject.pk}")
        html += (
            f'<button type="button" class="{css} more" id="{menu}-opener" popovertarget="{menu}" '
            f'aria-label="More for {escape(str(subject))}">{icon("more")}</button>'
            f'<div class="menu" id="{menu}" popover>{others}</div>'
        )
    return SafeString(f'<div class="buttons">{html}</div>')


def _way_here(request: HttpRequest) -> str:
    if "way_here" not in vars(request):
        vars(request)["way_here"] = quote(here(request))
    return str(vars(request)["way_here"])


@cache
def _offers(model: type[Model]) -> list[Control | Link]:
    offers: list[Control | Link] = [*parts_of(model, Control), *parts_of(model, Link), *_links_to_pages(model)]
    return sorted(offers, key=lambda part: part.order)


def _links_to_pages(model: type[Model]) -> Iterator[Link]:
    for page in parts_of(model, Page):
        if page.label:
            shared = {field.name for field in fields(Link)} - {"label", "url"}
            url = partial(_list_page, model, page.name) if page.on_list else partial(url_of, page=page.name)
            yield Link(page.label, url, **{name: getattr(page, name) for name in shared})


def _list_page(model: type[Model], name: str, request: HttpRequest) -> str:
    return list_url(model, name)
