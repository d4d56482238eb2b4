"""Carries out a request once, however often it is sent with the same key."""

import json
import re
from collections.abc import Callable
from datetime import timedelta
from hashlib import sha256
from typing import Any, cast

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from rest_framework.request import Request

from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import IdempotencyKey
from streams.engine.contract import Json

HEADER = "Idempotency-Key"
REPLAYED = "Idempotent-Replayed"
KEY = re.compile(r"^[ -~]{1,255}$")


def once(request: Request, key: str, body: Json, act: Callable[[], Any]) -> tuple[Any, bool]:
    """The reply, and whether it is that to an earlier request. A request that is declined leaves its key unused."""
    if not KEY.fullmatch(key):
        raise Invalid.at(HEADER, "A key has 1 to 255 ASCII characters, as a UUID has.")
    asked = json.dumps([request.method, request.get_full_path(), body], sort_keys=True, default=str)
    digest = sha256(asked.encode()).hexdigest()
    IdempotencyKey.objects.filter(at__lt=timezone.now() - timedelta(settings.KEEP_DAYS)).delete()
    with transaction.atomic():
        # A second insert waits at the unique index until the first request has ended, one way or the other.
        known, is_new = IdempotencyKey.objects.get_or_create(
            user=cast(User, request.user), key=key, defaults={"request_digest": digest}
        )
        if is_new:
            known.reply = act()
            known.save(update_fields=["reply"])
    if known.request_digest != digest:
        raise Refused(f'The {HEADER} "{key}" has been used for another request. Give each request a key of its own.')
    return known.reply, not is_new
