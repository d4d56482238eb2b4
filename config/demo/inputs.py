"""Makes up the demo's files: a small phone company's accounts, tariffs and three days of usage."""

import csv
import random
from collections.abc import Iterable, Sequence
from datetime import date, datetime, time, timedelta
from pathlib import Path

TRADES = ("Bakery", "Cycles", "Dental", "Freight", "Joinery", "Print", "Studio", "Vets")
PLACES = ("Alder", "Birch", "Cedar", "Elm", "Hazel")
COUNTRIES = ("DE", "FR", "SE")
PRICES = {
    "basic": {"call": "0.09000", "text": "0.06000", "data": "0.00450"},
    "business": {"call": "0.04500", "text": "0.03000", "data": "0.00225"},
}
EVENTS_A_DAY = 400


def write_inputs(folder: Path, today: date) -> None:
    chance = random.Random(1)
    names = [f"{place} {trade}" for place in PLACES for trade in TRADES]
    accounts = [
        (f"{number:05}", name, chance.choice(COUNTRIES), chance.choice(list(PRICES)))
        for number, name in enumerate(names, 401)
    ]
    _write(folder / "reference/accounts.csv", ("account", "customer", "country", "plan"), accounts)
    tariffs = [(plan, service, price) for plan, prices in PRICES.items() for service, price in prices.items()]
    _write(folder / "reference/tariffs.csv", ("plan", "service", "unit_price"), tariffs)
    for days_ago in (3, 2, 1):
        day = today - timedelta(days_ago)
        events = [_event(chance, day, number, chance.choice(accounts)[0]) for number in range(EVENTS_A_DAY)]
        if days_ago == 1:
            _spoil(events)
        _write(folder / f"inbox/usage-{day}.csv", ("event", "account", "service", "started_at", "quantity"), events)


def _event(chance: random.Random, day: date, number: int, account: str) -> list[str]:
    service = chance.choice(list(PRICES["basic"]))
    started_at = datetime.combine(day, time()) + timedelta(seconds=number * 200 + chance.randrange(200))
    quantity = {"call": chance.randint(1, 45), "text": 1, "data": chance.randint(5, 900)}[service]
    return [f"{day:%y%m%d}-{number:04}", account, service, str(started_at), str(quantity)]


def _spoil(events: list[list[str]]) -> None:
    events[17][4] = "twelve"
    events[52][4] = "3.5"
    events[140][4] = "-8"
    events[233][1] = "00999"
    events.append(events[300])


def _write(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
