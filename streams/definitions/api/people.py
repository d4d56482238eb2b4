"""Members, tokens, and who the caller is."""

from typing import Any, Literal, Self

from django.contrib.auth.models import Group, User
from django.db.models import Q, QuerySet
from pydantic import Field, StrictInt, model_validator
from rest_framework import serializers

from streams.definitions import members as membership
from streams.definitions import tokens as operations
from streams.definitions.access import PERMISSIONS, Actor
from streams.definitions.api.editing import solution_named
from streams.definitions.api.protocol import Input
from streams.definitions.api.resources import Filter, Resource, Shown, referred
from streams.definitions.api.routing import Call, route
from streams.definitions.models import Member, Role, Token
from streams.engine.contract import Json


class MemberSerializer(Shown):
    user = serializers.CharField(allow_null=True)
    group = serializers.CharField(allow_null=True, help_text="A group of users.")
    role = serializers.SerializerMethodField()

    class Meta:
        model = Member
        fields = ["id", "solution", "user", "group", "role"]

    def get_role(self, member: Member) -> str:
        return Role(member.role).name.lower()


class NewRole(Input):
    role: Literal["viewer", "operator", "editor"]


class NewMember(NewRole):
    solution: StrictInt | str = Field(description="Its id or name.")
    user: str | None = Field(None, description="A user's name.")
    group: str | None = Field(None, description="The name of a group of users.")

    @model_validator(mode="after")
    def _one_holder(self) -> Self:
        if (self.user is None) == (self.group is None):
            raise ValueError('Give either "user" or "group".')
        return self


members = Resource(
    "members",
    Member.objects.select_related("user", "group"),
    MemberSerializer,
    filters={"name": Filter(str, lambda rows, name: rows.filter(Q(user__username=name) | Q(group__name=name)))},
)


@route("POST", "members/", body=NewMember, gives=members, status=201)
def add_member(call: Call) -> Member:
    """Give a user, or a group of users, a role in a solution, in the place of any that they have."""
    solution = solution_named(call, call.body.solution)
    if call.body.user is None:
        who = referred(Group.objects.all(), call.body.group, "group")
    else:
        who = referred(User.objects.filter(is_active=True), call.body.user, "user")
    return membership.set_member(solution, who, Role[call.body.role.upper()], by=call.by)


@members.route("PATCH", role=Role.EDITOR, body=NewRole, gives=members)
def change_role(call: Call, member: Any) -> Member:
    """Change a member's role."""
    return membership.set_member(member.solution, member.user or member.group, Role[call.body.role.upper()], by=call.by)


@members.route("DELETE", role=Role.EDITOR)
def remove_member(call: Call, member: Member) -> None:
    """Take a member out of the solution."""
    membership.remove_member(member, by=call.by)


class TokenSerializer(Shown):
    user = serializers.CharField()
    status = serializers.CharField(help_text="active, expired or revoked.")

    class Meta:
        model = Token
        fields = ["id", "name", "user", "ends_with", "status", "created_at", "expires_at", "last_used_at"]


class IssuedTokenSerializer(TokenSerializer):
    token = serializers.CharField(help_text="It is shown only this once.")

    class Meta(TokenSerializer.Meta):
        fields = [*TokenSerializer.Meta.fields, "token"]


class NewToken(Input):
    name: str = Field(description="What it is for.")
    days: StrictInt | None = Field(None, description="How long it lasts.")


class Tokens(Resource):
    def seen_by(self, actor: Actor) -> QuerySet[Token]:
        return operations.tokens_seen_by(actor)


tokens = Tokens("tokens", Token.objects.all(), TokenSerializer, solution="")


@route("POST", "tokens/", body=NewToken, gives=IssuedTokenSerializer, status=201)
def create_token(call: Call) -> Token:
    """Create a further token for the caller. It expires no later than the token that asks for it."""
    used: Any = call.request.auth
    token, text = operations.create_token(
        used.user, call.body.name, days=call.body.days, not_after=used.expires_at, by=call.by
    )
    vars(token)["token"] = text
    return token


@tokens.route("POST", "revoke", gives=tokens)
def revoke_token(call: Call, token: Token) -> Token:
    """Revoke a token for good."""
    operations.revoke_token(token, by=call.by)
    return token


class CallerSerializer(serializers.Serializer[Any]):
    user = serializers.CharField()
    superuser = serializers.BooleanField()
    permissions = serializers.ListField(child=serializers.CharField())


@route("GET", "me/", gives=CallerSerializer)
def me(call: Call) -> Json:
    """Whose token this is, and the permissions that they have beside their roles."""
    return {"user": call.by.name, "superuser": call.by.unlimited, "permissions": list(filter(call.by.has, PERMISSIONS))}
