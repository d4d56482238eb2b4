"""Records' text and entries' states, as pages show them."""

import re

from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import Truncator

from streams.corrections.models import Correction, State
from streams.definitions.admin.widgets import badge

# Those that a page would drop or hide. Tabs and line breaks are shown as they are.
UNSEEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f]")
FIRST_CONTROL_PICTURE = 0x2400
TONES: dict[str, str] = {State.OPEN: "warning", State.QUEUED: "queued", State.RESOLVED: "good"}


def visible(text: str) -> str:
    return UNSEEN.sub(lambda found: chr(FIRST_CONTROL_PICTURE + ord(found[0])), text)


def value(text: str | None, longest: int = 2000) -> SafeString:
    if text is None:
        return SafeString('<span class="quiet">empty</span>')
    return format_html('<code class="value">{}</code>', Truncator(visible(text[: longest + 1])).chars(longest))


def status_badge(entry: Correction) -> SafeString:
    if entry.edited and entry.status == State.OPEN:
        return badge("neutral", "edited")
    standing = entry.edited and entry.is_whole and entry.status == State.RESOLVED
    return badge(TONES.get(entry.status, "cancelled"), "standing" if standing else entry.status)


def records(count: int) -> str:
    return "1 record" if count == 1 else f"{count:,} records"
