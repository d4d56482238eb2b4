"""Operations on API tokens."""

import secrets
from datetime import datetime, timedelta
from hashlib import sha256

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from streams.definitions.access import Actor
from streams.definitions.errors import Forbidden, Invalid, Refused
from streams.definitions.models import Token
from streams.definitions.names import clean_name

PREFIX = "hr_"  # So that a scanner can tell a token that has leaked into a repository.
MOST_DAYS = 3660
NOTE_USE_EVERY = timedelta(minutes=5)


def tokens_seen_by(actor: Actor) -> QuerySet[Token]:
    tokens = Token.objects.select_related("user")
    return tokens if actor.unlimited else tokens.filter(user=actor.user)


@transaction.atomic
def create_token(
    user: User, name: object, *, by: Actor, days: int | None = None, not_after: datetime | None = None
) -> tuple[Token, str]:
    """The token and its text, which cannot be found out again."""
    _require_own(user, by)
    if not user.is_active:
        raise Refused(f'The user "{user}" is not active, so a token of theirs would not work.')
    if days is not None and not 1 <= days <= MOST_DAYS:
        raise Invalid.at("days", f"A token lasts from 1 to {MOST_DAYS:,} days, or without end.")
    ends = filter(None, (timezone.now() + timedelta(days) if days else None, not_after))
    text = PREFIX + secrets.token_hex(24)
    token = Token.objects.create(
        user=user, name=clean_name(name), digest=_digest(text), ends_with=text[-4:], expires_at=min(ends, default=None)
    )
    by.record("created", token, None, after={"user": user.get_username()})
    return token, text


def why_not_revoke(token: Token) -> str:
    return "This token has been revoked already." if token.revoked_at else ""


@transaction.atomic
def revoke_token(token: Token, *, by: Actor) -> None:
    _require_own(token.user, by)
    token.refresh_from_db()
    if reason := why_not_revoke(token):
        raise Refused(reason)
    token.revoked_at = timezone.now()
    token.save(update_fields=["revoked_at"])
    by.record("revoked", token, None, before={"user": token.user.get_username()})


def present(text: str) -> Token:
    """The token with this text, if it is good now."""
    token = Token.objects.select_related("user").filter(digest=_digest(text)).first()
    if token is None:
        raise Forbidden("This token is not known.")
    if token.status != "active":
        raise Forbidden("This token has been revoked." if token.revoked_at else "This token has expired.")
    if not token.user.is_active:
        raise Forbidden("The user of this token is not active.")
    # Seldom, so that reading does not wait for SQLite's single writer.
    if not token.last_used_at or timezone.now() - token.last_used_at > NOTE_USE_EVERY:
        token.last_used_at = timezone.now()
        token.save(update_fields=["last_used_at"])
    return token


def _require_own(user: User, by: Actor) -> None:
    if not by.unlimited and user != by.user:
        raise Forbidden("Only a superuser can create or revoke another user's token.")


def _digest(text: str) -> str:
    # A slow hash would add nothing: 192 random bits cannot be guessed.
    return sha256(text.encode()).hexdigest()
