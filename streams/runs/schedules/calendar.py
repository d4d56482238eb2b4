"""When a rule's slots are. All moments that leave this module are in UTC."""

from calendar import monthrange
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from itertools import count
from zoneinfo import ZoneInfo

from cronsim import CronSim

from streams.engine.contract import Json

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MINUTE = timedelta(minutes=1)
INTERVALS = {"minute": MINUTE, "hour": timedelta(hours=1)}
HORIZON = datetime(3000, 1, 1, tzinfo=UTC)


def zone_of(rule: Json) -> ZoneInfo:
    return ZoneInfo(rule.get("time_zone", "UTC"))


def slots(rule: Json, published_at: datetime, after: datetime) -> Iterator[datetime]:
    """Every slot later than `after`, each later than the last."""
    first, last = bounds(rule)
    zone = zone_of(rule)
    anchor = (first or published_at).astimezone(zone)
    after = max(after, first - timedelta(seconds=1)) if first else after
    if rule.get("cron"):
        candidates: Iterator[datetime] = CronSim(rule["cron"], after.astimezone(zone))
    elif rule["unit"] in INTERVALS:
        candidates = _by_elapsed_time(rule, anchor, after)
    else:
        at = time.fromisoformat(rule.get("at", "00:00"))
        # A day early: a time that the clocks skip can move a slot into the next day.
        days = _days(rule, anchor.date(), after.astimezone(zone).date() - timedelta(1))
        candidates = (on_the_wall(datetime.combine(day, at), zone) for day in days)
    for candidate in candidates:
        slot = candidate.astimezone(UTC)
        if slot > (last or HORIZON):
            return
        if slot > after:
            after = slot
            yield slot


def bounds(rule: Json) -> tuple[datetime | None, datetime | None]:
    """The first and the last moment at which a slot may lie."""
    start, end = rule.get("start"), rule.get("end")
    end = f"{end}T23:59" if end and "T" not in end else end
    first, last = (on_the_wall(datetime.fromisoformat(text), zone_of(rule)) if text else None for text in (start, end))
    return first, last


def on_the_wall(reading: datetime, zone: ZoneInfo) -> datetime:
    """The first moment at which the zone's clocks show this time, or the first after it if they skip it."""
    while (moment := reading.replace(tzinfo=zone).astimezone(UTC)).astimezone(zone).replace(tzinfo=None) != reading:
        reading += MINUTE
    return moment


def in_words(rule: Json) -> str:
    if rule.get("cron"):
        words = f"{CronSim(rule['cron'], datetime.now(UTC)).explain()} (cron {rule['cron']})"
    else:
        unit, every, at = rule["unit"], rule.get("every", 1), rule.get("at", "00:00")
        words = f"Every {unit}" if every == 1 else f"Every {every} {unit}s"
        if unit == "week":
            words += " on " + ", ".join(WEEKDAY_NAMES[number] for number in _weekdays(rule))
        elif unit == "month":
            day = rule.get("day", 1)
            words += " on the last day" if day == "last" else f" on day {day}"
            words += " (or the last, in a shorter month)" if day != "last" and day > 28 else ""
        if unit not in INTERVALS:
            words += f" at {at}"
        elif "at" in rule:
            words += f" at minute {at[3:]}" if every == 1 else f", counted from {at}"
    words += f", {rule.get('time_zone', 'UTC')} time"
    for key, word in (("start", "from"), ("end", "until")):
        words += f", {word} {rule[key].replace('T', ' ')}" if key in rule else ""
    return words


def _by_elapsed_time(rule: Json, anchor: datetime, after: datetime) -> Iterator[datetime]:
    interval = INTERVALS[rule["unit"]] * rule.get("every", 1)
    at = time.fromisoformat(rule["at"]) if "at" in rule else anchor.time() if "start" in rule else time()
    origin = on_the_wall(datetime.combine(anchor.date(), at), zone_of(rule))
    return (origin + interval * number for number in count((after - origin) // interval))


def _days(rule: Json, anchor: date, since: date) -> Iterator[date]:
    every = rule.get("every", 1)
    if rule["unit"] == "month":
        first_month, day = anchor.year * 12 + anchor.month - 1, rule.get("day", 1)
        for number in count(max(0, (since.year * 12 + since.month - 1 - first_month) // every)):
            year, month = divmod(first_month + number * every, 12)
            yield date(year, month + 1, min(31 if day == "last" else day, monthrange(year, month + 1)[1]))
    weekly = rule["unit"] == "week"
    origin = anchor - timedelta(anchor.weekday()) if weekly else anchor
    period, offsets = (7 * every, _weekdays(rule)) if weekly else (every, [0])
    for number in count(max(0, (since - origin).days // period)):
        yield from (origin + timedelta(number * period + offset) for offset in offsets)


def _weekdays(rule: Json) -> list[int]:
    return [WEEKDAYS.index(name) for name in rule.get("weekdays", ["mon"])]
