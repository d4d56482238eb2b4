"""Limits failed logins. They are counted in the database, so the limits hold across processes and machines.

A browser in which the user has logged in before has a count of its own, so no stranger can lock the user out of it.
"""

import ipaddress
import math
import secrets
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib.admin.forms import AdminAuthenticationForm
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import salted_hmac

from streams.definitions.models import LoginAttempt

WINDOW = timedelta(minutes=15)
MOST_FOR_USER_AT_ADDRESS = MOST_FOR_KNOWN_BROWSER = 5
MOST_FOR_USER = 25
MOST_FOR_ADDRESS = 50
BROWSER_KNOWN_FOR = timedelta(days=365)


class ThrottledForm(AdminAuthenticationForm):
    def clean(self) -> dict[str, Any]:
        username = self.cleaned_data.get("username")
        if username is None or not self.cleaned_data.get("password"):
            return super().clean()
        assert self.request
        limits = _limits(self.request, username)
        attempts = _count(limits, self.request)
        cleaned = super().clean()
        # Earlier failures stay counted: one good account must not clear its address's count.
        LoginAttempt.objects.filter(pk__in=[attempt.pk for attempt in attempts]).delete()
        vars(self.request)["logged_in_as"] = username
        return cleaned


def throttled(login: Callable[..., HttpResponse], request: HttpRequest, context: dict[str, Any]) -> HttpResponse:
    response = login(request, context)
    if username := vars(request).get("logged_in_as"):
        options: dict[str, Any] = {"path": request.path, "httponly": True, "secure": settings.SESSION_COOKIE_SECURE}
        name = _cookie_name(username)
        response.set_signed_cookie(name, secrets.token_hex(8), max_age=BROWSER_KNOWN_FOR, samesite="Lax", **options)
    if seconds := vars(request).get("retry_after"):
        response.status_code, response["Retry-After"] = 429, seconds
    return response


def _count(limits: dict[str, int], request: HttpRequest) -> list[LoginAttempt]:
    """Counted before the password is checked, so that attempts at the same time see each other."""
    now = timezone.now()
    with transaction.atomic():
        LoginAttempt.objects.filter(at__lte=now - WINDOW).delete()
        attempts = LoginAttempt.objects.bulk_create(LoginAttempt(counter=counter, at=now) for counter in limits)
    for counter, most in limits.items():
        times = list(LoginAttempt.objects.filter(counter=counter).order_by("-at").values_list("at", flat=True))
        if len(times) > most:
            # A refused attempt does not count, and so does not make the wait any longer.
            LoginAttempt.objects.filter(pk__in=[attempt.pk for attempt in attempts]).delete()
            seconds = vars(request)["retry_after"] = max(1, math.ceil((times[most] + WINDOW - now).total_seconds()))
            raise ValidationError(f"Too many failed logins. Try again in {math.ceil(seconds / 60)} min.")
    return attempts


def _limits(request: HttpRequest, username: str) -> dict[str, int]:
    browser = request.get_signed_cookie(_cookie_name(username), default=None, max_age=BROWSER_KNOWN_FOR)
    if browser:
        return {_hashed("browser", browser): MOST_FOR_KNOWN_BROWSER}
    address = _address(request)
    return {
        _hashed("pair", address, username): MOST_FOR_USER_AT_ADDRESS,
        _hashed("user", username): MOST_FOR_USER,
        _hashed("address", address): MOST_FOR_ADDRESS,
    }


def _address(request: HttpRequest) -> str:
    # The last entry is the one that our proxy added. Those before it are whatever the client sent.
    forwarded = request.headers.get("X-Forwarded-For", "").rpartition(",")[2].strip() if settings.BEHIND_PROXY else ""
    text: str = forwarded or request.META.get("REMOTE_ADDR", "")
    try:
        address = ipaddress.IPv6Address(text)
    except ValueError:
        return text
    # One IPv6 client has a whole network to choose addresses from.
    return str(address.ipv4_mapped or ipaddress.ip_network((address, 64), strict=False))


def _cookie_name(username: str) -> str:
    """The signature covers the name, so a cookie is good for one user only."""
    return f"browser_{_hashed('cookie', username)[:24]}"


def _hashed(*parts: str) -> str:
    """People type passwords into the name's field."""
    return salted_hmac(__name__, repr(parts), algorithm="sha256").hexdigest()
