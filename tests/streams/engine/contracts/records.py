"""The records that every connector must carry unchanged."""

import json
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa

COLUMNS = {
    "id": "integer",
    "account": "text",
    "amount": "decimal(19,2)",
    "day": "date",
    "seen": "timestamp",
    "note": "text",
}
SCHEMA = pa.schema(
    {
        "id": pa.int64(),
        "account": pa.string(),
        "amount": pa.decimal128(19, 2),
        "day": pa.date32(),
        "seen": pa.timestamp("us"),
        "note": pa.string(),
    }
)
PARSERS = {"id": int, "amount": Decimal, "day": date.fromisoformat, "seen": datetime.fromisoformat}


def record(id, **changes):
    usual = {
        "account": f"{id:05}",
        "amount": Decimal(id % 100_000).scaleb(-2),
        "day": date(2024, 2, 29),
        "seen": datetime(2024, 3, 31, 2, 30, 15, 123456),
        "note": f"call {id}",
    }
    return {"id": id, **usual, **changes}


def numbered(start, stop):
    return [record(id) for id in range(start, stop)]


AWKWARD = [
    record(1, account="00420", amount=Decimal("12345678901234567.89")),
    record(2, account="12345678901234567890", amount=Decimal("-0.01")),
    record(3, note='a "quote", a comma; a\ttab, a \\ and\na second line'),
    record(4, note="Zoë 東京 😀"),
    record(5, note="'); drop table charge; -- %s {run} =1+1"),
    record(6, note="NULL"),
    record(7, account=None, amount=None, day=None, seen=None, note=None),
    record(2**63 - 1),
]


def table(records):
    return pa.Table.from_pylist(records, SCHEMA)


def typed(records):
    """Records as read back, in whatever exact form, made comparable with those that were written."""
    return [
        {name: PARSERS[name](str(value)) if name in PARSERS and value is not None else value for name, value in items}
        for items in map(dict.items, records)
    ]


def as_json(record):
    """With decimals as JSON numbers, every digit of them."""
    fields = (
        f"{json.dumps(name)}: {value if isinstance(value, Decimal) else json.dumps(value, default=str)}"
        for name, value in record.items()
    )
    return "{" + ", ".join(fields) + "}"
