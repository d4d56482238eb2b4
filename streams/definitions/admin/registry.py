"""What a model's pages offer. A package adds to its own models, and to those of the packages below it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, TypeVar

from django import forms
from django.db.models import Model
from django.http import HttpRequest, HttpResponseBase

from streams.definitions.access import Actor
from streams.definitions.models import Role, Solution


@dataclass(frozen=True, kw_only=True)
class Part:
    role: Role = Role.VIEWER
    permission: str = ""  # One of `access.PERMISSIONS`, needed as well as the role.
    personal: bool = False  # It needs no role, as the model's admin shows people only what is their own.
    order: int = 50

    def allowed(self, actor: Actor, solution_id: int | None) -> bool:
        """Without a solution, the role is needed in any."""
        has_role = actor.may_somewhere(self.role) if solution_id is None else actor.may(self.role, solution_id)
        return (has_role or self.personal) and (not self.permission or actor.has(self.permission))


@dataclass(frozen=True)
class Control(Part):
    """An operation on one object: its button, its POST-only URL and its multi-select action."""

    name: str
    label: str
    operation: Callable[..., Any]  # Called as `operation(subject, by=actor, **form.cleaned_data)`.
    _: KW_ONLY
    role: Role = Role.OPERATOR
    why_not: Callable[[Any], str] = lambda subject: ""  # Hides the button. Runs for each row: see Loader.
    confirm: str | Callable[[Any], str] = ""  # With this text, or with a form, the control asks first.
    form: type[forms.Form] | None = None
    asks: Callable[[Any], bool] | None = None  # For a control that asks only about some objects.
    template: str = "console/control.html"
    done: str = "{label}: done for {names}."  # Without `many`, it may also use the operation's {result}.
    then: Callable[[Any, Any], str] | None = None  # Where to go, given the object and the operation's result.
    many: bool = True
    prominent: bool | Callable[[Any], bool] = False  # A button in a row, where the others are in its menu.
    danger: bool = False
    icon: str = ""
    # The button is that of another object, as a job's Stop is its run's: it never meets a later run.
    stands_for: Callable[[Any], Model] | None = None

    def refusal(self, subject: Model) -> str:
        vetoes = (veto.why_not(subject) for veto in parts_of(subject._meta.model, Veto) if veto.control == self.name)
        return self.why_not(subject) or next(filter(None, vetoes), "")

    def asks_about(self, subject: Model) -> bool:
        return self.asks(subject) if self.asks else bool(self.confirm or self.form)

    def question(self, subject: Model) -> str:
        return self.confirm(subject) if callable(self.confirm) else self.confirm


@dataclass(frozen=True)
class Veto(Part):
    """A higher package's reason why a lower one's control does not apply."""

    control: str
    why_not: Callable[[Any], str]


@dataclass(frozen=True)
class Link(Part):
    """A button that only leads somewhere. With `on_list` it stands above the list, and `url` gets the request."""

    label: str
    url: Callable[[Any], str]
    _: KW_ONLY
    when: Callable[[Any], bool] = lambda subject: True
    prominent: bool | Callable[[Any], bool] = False
    tab: bool = False  # On the object's own pages it is a tab. In a row it is in the menu, like any other.
    on_list: bool = False
    icon: str = ""
    returns: bool = False  # Adds `?next=`, by which `way_back` leads the user to where they came from.
    dialog: bool = False  # The page's `data-dialog-content` opens over the present page.


@dataclass(frozen=True)
class Page(Part):
    """A further view, named `admin:<app>_<model>_<name>`. It gets the request and the object, which is in scope."""

    name: str
    view: Callable[..., HttpResponseBase]
    _: KW_ONLY
    label: str = ""  # With a label, the page has a Link.
    when: Callable[[Any], bool] = lambda subject: True
    prominent: bool | Callable[[Any], bool] = False
    tab: bool = False
    on_list: bool = False  # It belongs to the list, and its view gets no object.
    icon: str = ""
    returns: bool = False
    dialog: bool = False
    route: str = ""  # In place of "<name>/". What it captures goes to the view.
    methods: tuple[str, ...] = ("GET", "HEAD")


@dataclass(frozen=True)
class Selection(Part):
    """A multi-select action that takes the chosen objects together: `view(request, queryset)`."""

    name: str
    label: str
    view: Callable[[HttpRequest, Any], HttpResponseBase | None]


@dataclass(frozen=True)
class Panel(Part):
    """A piece of the object's own page: `render(request, subject)` gives safe HTML, or nothing."""

    render: Callable[[HttpRequest, Any], str]
    _: KW_ONLY
    top: bool = False  # Above the page's own content, as a notice is.


@dataclass(frozen=True)
class Column(Part):
    """A further column of the list, which is also a fact on the object's page."""

    label: str
    render: Callable[[Any], Any]


@dataclass(frozen=True)
class Filter(Part):
    spec: Any  # An entry of `list_filter`.


@dataclass(frozen=True)
class Loader(Part):
    """Gets all the objects that a page shows, to set on them in a few queries what buttons and columns need."""

    load: Callable[[Sequence[Any]], None]


P = TypeVar("P", bound=Part)

_parts: list[tuple[type[Model], Part]] = []
_found: dict[tuple[type[Model], type[Part]], list[Any]] = {}

# Each gives the page of a file in a solution's folder, by its name there.
file_pages: list[Callable[[Solution, str], str]] = []


def add(model: type[Model], *parts: Part) -> None:
    """What is added to Job counts for streams and groups alike."""
    _parts.extend((model, part) for part in parts)
    _found.clear()


def parts_of(model: type[Model], kind: type[P]) -> list[P]:
    if (model, kind) not in _found:
        found = (part for owner, part in _parts if isinstance(part, kind) and issubclass(model, owner))
        _found[model, kind] = sorted(found, key=lambda part: part.order)
    return _found[model, kind]


def load(subjects: Sequence[Model]) -> None:
    """Call this before showing the buttons of objects that no ScopedAdmin has fetched."""
    for owner, part in _parts:
        if isinstance(part, Loader) and (own := [subject for subject in subjects if isinstance(subject, owner)]):
            part.load(own)


@dataclass(frozen=True)
class Card:
    """Something on Home that needs a person."""

    title: str
    text: str = ""
    _: KW_ONLY
    url: str = ""
    status: str = "failed"  # Picks the badge's icon and colour.
    word: str = ""  # The badge's text, if it is not the status.
    note: str = ""  # Small print, such as the solution and the time.
    subject: Model | None = None
    controls: Sequence[str] = ()  # Names of the subject's controls.
    links: Sequence[tuple[str, str]] = field(default=())  # Label and URL.


Finder = Callable[[Actor], Iterable[Card]]

_finders: list[tuple[int, Finder]] = []


def needs_a_person(order: int = 50) -> Callable[[Finder], Finder]:
    """Register a function that gives an actor's cards. It scopes its own queries."""

    def register(finder: Finder) -> Finder:
        _finders.append((order, finder))
        return finder

    return register


def cards_for(actor: Actor) -> list[Card]:
    cards = [card for _, finder in sorted(_finders, key=lambda entry: entry[0]) for card in finder(actor)]
    load([card.subject for card in cards if card.subject])
    return cards
