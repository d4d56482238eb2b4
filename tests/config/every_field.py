"""A document in which every key of the format stands somewhere, and nowhere with its default."""

from itertools import pairwise

from tests.support import document

ROLES = {"sources": "Source", "processes": "Process", "targets": "Target"}
COMMON = {"pool": "night", "timeout_seconds": 60, "retries": 2, "retry_delay_seconds": 9, "time_zone": "Asia/Tokyo"}
VALUES = {
    "columns": {"z": "decimal(9,2)", "a": "date"},
    "decimal": ",",
    "date_order": "dmy",
    "null_values": ["n/a", "-"],
}
WRITING = {"format": "csv", "encoding": "cp1252", "separator": ";", "decimal": ","}
SERVER = {"timeout_seconds": 1.5, "ca_file": "/etc/ca.pem", "proxy": "http://proxy.example:3128"}
SHARED = {"shared_with": ["CRM", "Reports"]}


def chain(name, source, *processes, target, **options):
    parts = {"sources": [source], "processes": processes, "targets": [target]}
    parts = {
        key: [{"id": f"{key} {at}", **each} for at, each in enumerate(part)] for key, part in parts.items() if part
    }
    ends = [(element["id"], ROLES[key]) for key, part in parts.items() for element in part]
    return {"name": name, **parts, "links": [link(*origin, *to) for origin, to in pairwise(ends)], **options}


def link(origin, from_type, to, to_type):
    return {"from": origin, "from_type": from_type, "to": to, "to_type": to_type}


def file(path, **options):
    return {"kind": "file", "path": path, **options}


def web(**paging):
    return {"kind": "http", "connection": "web", "path": "usage", "records": "data.items", "paging": paging, **VALUES}


CSV = {
    "format": "csv",
    "encoding": "cp1252",
    "separator": ";",
    "quoted_line_breaks": True,
    "total_row": "skip",
    **VALUES,
}
NEW = {"read": "new", "min_files": 1, "settle_seconds": 5, "reuses_names": True}
TABLE = {"kind": "sql", "connection": "postgres", "table": "billing.usage"}
MERGE = {"mode": "merge", "key": ["z", "a"], "repeated_keys": "last"}
MAIL = {"kind": "mail", "attachment": "usage.txt", "subject": "Usage", "body": "Hello,\nhere.", "max_megabytes": 2.5}
POST = {"path": "in", "batch_size": 7, "records": "items", "key_header": "X-Key", "repeat": True}
WEEKLY = {"unit": "week", "every": 2, "at": "02:30", "weekdays": ["tue", "sun"], "time_zone": "Europe/Berlin"}
LOOKUP = chain(
    "H lookup",
    file("usage.json", records="data"),
    {"kind": "lookup", "reference": "rates", "on": ["z", "a"], "where": "b < c", "missing": "keep"},
    target=file("out.xlsx", sheet="Out"),
)
LOOKUP["sources"].append({"id": "rates", **file("rates.xlsx", sheet="Rates")})
LOOKUP["links"].append(link("rates", "Source", "processes 0", "Process"))

STREAMS = [
    chain(
        "A files",
        file("in/*.txt", connection="sftp", **CSV, **NEW),
        {"kind": "validate", "rules": [{"check": "z > 0", "message": "Not positive"}, {"check": "a is not null"}]},
        {"kind": "deduplicate", "key": ["z", "a"], "remember_days": 30},
        {"kind": "filter", "where": "z <> 1"},
        {"kind": "map", "set": {"y": "z * 2", "b": "1"}, "rename": {"z": "x", "a": "c"}, "drop": ["b"]},
        target=file("out/{run}.txt", connection="s3", **WRITING),
        schedule={**WEEKLY, "start": "2030-01-01", "end": "2031-01-01T12:00", "hold": False},
        max_rejects="5%",
        **COMMON,
    ),
    chain("b cursor", {**TABLE, "cursor": "a", "key": ["z"], "overlap": 5, **VALUES}, target={**TABLE, **MERGE}),
    chain(
        "C query",
        {"kind": "sql", "connection": "sqlite", "query": "select *\n  from usage"},
        {"kind": "map", "keep": ["z", "a"]},
        {"kind": "aggregate", "by": ["z", "a"], "set": {"n": "count(*)", "m": "max(a)"}},
        {"kind": "sql", "query": 'from "processes 1"'},
        target={**TABLE, "mode": "append", "repeat": True},
    ),
    chain(
        "D pages",
        web(by="page", parameter="p", first=0, more="has_more", ends_with_404=True, max_pages=9),
        target={"kind": "http", "connection": "web", **POST},
    ),
    chain(
        "E links",
        web(by="next_link", field="next", check_total=False),
        target={**MAIL, "notification_group": "Ops", **WRITING},
    ),
    chain("F mail", file("in.csv"), target={**MAIL, "attachment": "a.xlsx", "address_column": "to", "sheet": "Yours"}),
    {
        "name": "G command",
        "command": ["tar", "", "{date} é"],
        "secrets": {"TOKEN": {"connection": "web", "secret": "token"}},
        "schedule": {"cron": "*/5 1-3 * * mon"},
        **COMMON,
    },
    LOOKUP,
    {"name": "I publish", "publish": ["Totals"], "max_rejects": 0, "schedule": {"unit": "hour", "every": 3}, **COMMON},
]
HTTP = {
    "auth": "header",
    "header": "X-Token",
    "headers": {"Accept": "text/json"},
    "retries": 0,
    "other_hosts": ["https://b.example"],
}
HOST_KEY = "SHA256:" + "A" * 43
LEVELS = [
    {"name": "region", "source": "accounts", "key": ["code"], **SHARED},
    {"name": "customer", "source": "accounts", "key": ["z", "a"], "attributes": ["y", "b"], "parent_key": ["c"]},
]

EVERY_FIELD = document(
    streams=STREAMS,
    groups=[
        {
            "name": "Monthly",
            "streams": ["C query", "b cursor"],
            "schedule": {"unit": "month", "every": 1, "day": "last"},
        }
    ],
    notification_groups=[
        {
            "name": "Ops",
            "emails": ["ops@example.com"],
            "users": ["maria"],
            "fold_minutes": 0,
            "subscriptions": [{"events": ["failed"]}, {"to": "Monthly", "events": ["overdue"], "overdue_minutes": 5}],
        }
    ],
    mail_domains=["example.com"],
    connections=[
        {"name": "folder", "url": "file:///srv/drop"},
        {"name": "postgres", "url": "postgresql://etl@db.example/billing", "options": {"timeout_seconds": 5}},
        {
            "name": "s3",
            "url": "s3://bucket/in",
            "options": {**SERVER, "endpoint": "https://s3.example", "region": "eu-1"},
        },
        {
            "name": "sftp",
            "url": "sftp://etl@files.example/in",
            "options": {"timeout_seconds": 5, "host_key": HOST_KEY, "trust_file_times": True},
        },
        {"name": "sqlite", "url": "sqlite:///crm.db", "options": {"timeout_seconds": 5}},
        {
            "name": "web",
            "url": "https://a.example/v1",
            "options": {**SERVER, **HTTP},
            "secrets": {"token": {"env": "KEY"}},
        },
    ],
    publishing={
        "warehouse": {"connection": "postgres", "schema": "reports"},
        "groups": ["Totals"],
        "sources": [
            {
                "name": "accounts",
                "source": {"id": "crm", **TABLE},
                "processes": [{"kind": "filter", "where": "z > 0"}],
                "groups": ["Default", "Totals"],
                "status": "ignored",
                **MERGE,
                **SHARED,
            },
            {"name": "rates", "networked": {"solution": "CRM", "table": "tariff"}},
            {"name": "usage", "script": "from rates", "mode": "append", "repeat": True},
        ],
        "hierarchies": [{"name": "Customers", "levels": LEVELS}],
        "grains": [
            {
                "name": "by_customer",
                "source": "accounts",
                "levels": ["customer"],
                "keys": {"customer": ["y", "b"]},
                "measures": {"total": "sum(z)", "n": "count(*)"},
                **SHARED,
            }
        ],
    },
)
