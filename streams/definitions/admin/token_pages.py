"""API tokens. People see their own, and a superuser everybody's."""

from django import forms
from django.contrib import admin
from django.contrib.auth.models import User
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse

from streams.definitions import tokens
from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.pages import actor_of, list_url, reporting, show
from streams.definitions.admin.registry import Control, Page, add
from streams.definitions.admin.widgets import badge, when
from streams.definitions.models import LONGEST_NAME, Token

LIFETIMES = [(30, "30 days"), (90, "90 days"), (365, "A year"), ("", "Until it is revoked")]


@admin.register(Token)
class TokenAdmin(ScopedAdmin):
    section, menu_order, menu_label, menu_icon = "Access", 30, "API tokens", "key"
    personal = True
    empty_text = "A token lets a program use the REST API with your rights."
    list_display = ["name", "state", "owner", "expires", "last_used"]
    list_select_related = ["user"]
    search_fields = ["name", "user__username"]
    sortable_by = ()

    def get_queryset(self, request: HttpRequest) -> QuerySet[Token]:
        return tokens.tokens_seen_by(actor_of(request))

    def solution_id(self, subject: Model) -> int:
        return 0

    def subline(self, token: Token) -> str:
        return f"Ends with {token.ends_with}"

    @admin.display(description="Status")
    def state(self, token: Token) -> str:
        return badge("good" if token.status == "active" else "cancelled", token.status)

    @admin.display(description="User")
    def owner(self, token: Token) -> str:
        return token.user.get_username()

    def expires(self, token: Token) -> str:
        return when(token.expires_at) if token.expires_at else "Never"

    def last_used(self, token: Token) -> str | None:
        return when(token.last_used_at) if token.last_used_at else None


class TokenForm(forms.Form):
    name = forms.CharField(
        max_length=LONGEST_NAME, help_text="What it is for.", widget=forms.TextInput({"autofocus": True})
    )
    user = forms.ModelChoiceField(
        User.objects.filter(is_active=True).order_by("username"), empty_label=None, help_text="It has their rights."
    )
    days = forms.TypedChoiceField(
        label="It lasts", choices=LIFETIMES, coerce=int, empty_value=None, required=False, widget=forms.RadioSelect
    )


def create(request: HttpRequest) -> HttpResponse:
    actor = actor_of(request)
    form = TokenForm(request.POST or None, initial={"user": actor.user, "days": 90}, label_suffix="")
    if not actor.unlimited:
        del form.fields["user"]
    context = {"title": "Create an API token", "back": list_url(Token)}
    if form.is_valid():
        with reporting(form):
            # In the reply itself: a message would keep it in the session or in a cookie.
            token, text = tokens.create_token(**{"user": actor.user, **form.cleaned_data}, by=actor)
            return show(request, "definitions/token.html", Token, **context, token=token, text=text)
    return show(request, "definitions/token.html", Token, **context, form=form)


add(
    Token,
    Page(
        "new",
        create,
        personal=True,
        label="Create token",
        on_list=True,
        prominent=True,
        icon="plus",
        methods=("GET", "POST"),
    ),
    Control(
        "revoke",
        "Revoke",
        tokens.revoke_token,
        personal=True,
        why_not=tokens.why_not_revoke,
        confirm="Programs that use the token are refused from now on.",
        done="Revoked {names}.",
        prominent=True,
        danger=True,
    ),
)
