"""Small pieces of HTML that many pages share. Each escapes what it is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from html import escape

from django.db.models import Model
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.safestring import SafeString

from streams.definitions.admin.pages import url_of

NOTHING = SafeString('<span class="quiet nothing">&ndash;</span>')

# A status's colour and icon. The first five serve for anything that is not a run.
LOOKS = {
    "good": ("good", "check"),
    "bad": ("bad", "cross"),
    "warning": ("warning", "alert"),
    "busy": ("busy", "spinner"),
    "neutral": ("neutral", "circle"),
    "succeeded": ("good", "check"),
    "failed": ("bad", "cross"),
    "running": ("busy", "spinner"),
    "stopping": ("warning", "spinner"),
    "queued": ("busy", "clock"),
    "waiting": ("warning", "clock"),
    "rejected": ("warning", "check"),  # Succeeded, but not for every record.
    "dismissed": ("neutral", "cross"),
    "held": ("warning", "pause"),
    "stopped": ("neutral", "stop"),
    "cancelled": ("neutral", "ban"),
    "skipped": ("neutral", "skip"),
    "taken back": ("neutral", "restart"),
}


def look(status: str) -> tuple[str, str]:
    return LOOKS.get(status, LOOKS["neutral"])


def icon(name: str) -> SafeString:
    """One of the symbols in console/icons.html."""
    name = escape(name)
    return SafeString(f'<svg class="icon icon-{name}" aria-hidden="true"><use href="#i-{name}"/></svg>')


def badge(status: str, text: str = "", url: str = "") -> SafeString:
    tone, symbol = look(status)
    face = icon(symbol) + escape(text or status)
    if url:
        return SafeString(f'<a class="badge {tone}" href="{escape(url)}">{face}</a>')
    return SafeString(f'<span class="badge {tone}">{face}</span>')


def link(subject: Model | None, text: str = "") -> SafeString:
    if subject is None:
        return NOTHING
    return SafeString(f'<a href="{escape(url_of(subject))}">{escape(text or str(subject))}</a>')


def moment(at: datetime) -> str:
    """In the viewer's zone."""
    local, today = timezone.localtime(at), timezone.localdate()
    day = {0: "Today", 1: "Tomorrow", -1: "Yesterday"}.get((local.date() - today).days)
    day = day or f"{local.day} {local:%b}" + ("" if local.year == today.year else f" {local.year}")
    return f"{day} {local:%H:%M:%S}" if local.second or local.microsecond else f"{day} {local:%H:%M}"


def when(at: datetime | None) -> SafeString:
    if not at:
        return NOTHING
    local = timezone.localtime(at)
    exact = local.isoformat(timespec="seconds")
    return SafeString(f'<time datetime="{exact}" title="{local:%A %d %B %Y, %H:%M:%S %Z}">{moment(at)}</time>')


def duration(length: timedelta | None) -> str:
    if not isinstance(length, timedelta):
        return NOTHING
    seconds = max(length.total_seconds(), 0)
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {seconds} s"


@dataclass(frozen=True)
class Bar:
    label: str  # Its tooltip, and what a screen reader says: name the value in it.
    value: float
    status: str = "busy"
    url: str = ""


def bar_chart(bars: Sequence[Bar], title: str, top: str = "", ends: tuple[str, str] = ("", "")) -> SafeString:
    """`top` names the highest value, and `ends` the first and the last bar."""
    highest = max((bar.value for bar in bars), default=0) or 1
    step = 100 / max(len(bars), 1)
    width = min(0.7 * step, 4)
    shapes = [
        {
            "bar": bar,
            "tone": look(bar.status)[0],
            "x": f"{(number + 0.5) * step - width / 2:.2f}%",
            "width": f"{width:.2f}%",
            "y": f"{100 - (height := max(100 * bar.value / highest, 1.5)):.2f}%",
            "height": f"{height:.2f}%",
        }
        for number, bar in enumerate(bars)
    ]
    return render_to_string("console/bar_chart.html", {"shapes": shapes, "title": title, "top": top, "ends": ends})
