import copy
import json

import pytest

from publishing.models import Grain, Source
from streams.definitions.access import COMMAND_LINE
from streams.definitions.connections import delete_connection
from streams.definitions.document import export_document
from streams.definitions.errors import Invalid, Refused
from streams.definitions.importing import import_document
from streams.definitions.models import Solution, Stream
from tests.publishing.support import appended, by_account, define, file_source, query, script
from tests.support import document, load, succeeds, write

EVERY_FIELD = {
    "streams": [
        {
            "name": "Publish",
            "publish": ["Aggregates", "zeta"],
            "pool": "night",
            "timeout_seconds": 60,
            "retries": 2,
            "time_zone": "Europe/Berlin",
            "max_rejects": "5%",
        }
    ],
    "connections": [{"name": "crm", "url": "sqlite:///crm.db"}, {"name": "dw", "url": "postgresql://etl@db/dw"}],
    "publishing": {
        "warehouse": {"connection": "dw", "schema": "billing"},
        "groups": ["Aggregates", "zeta"],
        "sources": [
            {
                "name": "accounts",
                "source": {"id": "crm", "kind": "sql", "connection": "crm", "table": "account"},
                "processes": [
                    {"kind": "filter", "where": "a > 0"},
                    {"id": "tidy", "kind": "map", "set": {"z": "1", "a": "2"}},
                    {"kind": "filter", "where": "z > 0"},
                ],
                "mode": "merge",
                "key": ["b", "a"],
                "repeated_keys": "last",
                "groups": ["Default", "Aggregates"],
                "status": "ignored",
                "shared_with": ["CRM", "Reports"],
            },
            {"name": "rates", "networked": {"solution": "CRM", "table": "tariff"}},
            {"name": "Usage", "script": "from rates", "mode": "append", "repeat": True, "groups": ["zeta"]},
        ],
        "hierarchies": [
            {
                "name": "Customers",
                "levels": [
                    {"name": "z_country", "source": "accounts", "key": ["code"], "shared_with": ["Reports"]},
                    {"name": "customer", "source": "accounts", "key": ["a"], "attributes": ["n"], "parent_key": ["c"]},
                ],
            }
        ],
        "grains": [
            {
                "name": "totals",
                "source": "Usage",
                "levels": ["z_country", "customer"],
                "keys": {"customer": ["buyer"]},
                "measures": {"z": "sum(z)", "connection": "count(*)"},
                "shared_with": ["Reports"],
            }
        ],
    },
}


def exported(stream=None):
    return export_document(Solution.objects.get(name="Billing"), stream, by=COMMAND_LINE)


def test_v9_every_field_survives_import_and_export_in_a_stable_order(db, home):
    shuffled = copy.deepcopy(EVERY_FIELD)
    for listed in (shuffled["publishing"]["sources"], shuffled["publishing"]["groups"]):
        listed.reverse()
    load(**shuffled)
    assert json.dumps(exported()) == json.dumps(document(**EVERY_FIELD))
    assert load(on_conflict="replace", **EVERY_FIELD).changes == []


def test_connections_that_publishing_uses_stay(solution):
    load(**EVERY_FIELD)
    for name, user in (("crm", 'the publishing source "accounts"'), ("dw", "the warehouse")):
        with pytest.raises(Refused, match=user):
            delete_connection(solution.connections.get(name=name), by=COMMAND_LINE)


def test_every_fault_is_listed_with_its_place_and_nothing_is_imported(solution):
    sources = [
        {"name": "a", "source": {"kind": "file"}, "processes": [{"kind": "filter", "were": "1"}]},
        {"name": "b", "script": "select 1", "groups": ["Nope"]},
        {"name": "c"},
        {"name": "headrace_d", "script": "select 1"},
        {"name": "e", "script": "select 1", "status": "off"},
        {"name": "fine", "script": "select 1"},
    ]
    grains = [
        {"name": "g", "source": "fine", "levels": ["nope"], "measures": {"n": "count(*)"}},
        {"name": "h", "source": "a", "levels": ["nope"], "measures": {"n": "count(*)"}},
    ]
    with pytest.raises(Invalid) as refusal:
        load(publishing={"sources": sources, "grains": grains, "warehouse": {"connection": "x"}, "cubes": []})
    assert {fault.place.removeprefix("publishing.") for fault in refusal.value.faults} == {
        "cubes",
        "warehouse.connection",
        "sources[0].source.path",
        "sources[0].processes[0].where",
        "sources[0].processes[0].were",
        "sources[1].groups[0]",
        "sources[2]",
        "sources[3].name",
        "sources[4].status",
        "grains[0].levels[0]",
    }
    assert not Source.objects.exists()


@pytest.mark.parametrize("junk", [None, 1, "x", [1], [[]], {"x": 1}, [{"name": "x", "levels": [1], "source": []}]])
def test_any_shape_of_a_wrong_section_is_a_fault(solution, junk):
    sections = [junk, *({key: junk} for key in ("warehouse", "groups", "sources", "hierarchies", "grains"))]
    for section in sections:
        for on_conflict in ("fail", "copy"):
            with pytest.raises(Invalid):
                load(publishing=section, on_conflict=on_conflict)


def test_a_tasks_export_holds_what_it_needs_to_run_elsewhere_and_no_more(solution):
    connections = [{"name": "drop", "url": (solution.folder / "in").as_uri()}, {"name": "x", "url": "sqlite:///x.db"}]
    usage = appended(groups=["A"])
    usage["source"] |= {"connection": "drop", "path": "*.csv"}
    task = define(
        usage,
        file_source("unrelated"),
        script("total", "select sum(amount) from usage_by_account", "B"),
        groups=["A", "B", "C"],
        connections=connections,
        tasks=[{"name": "T", "publish": ["A", "B"]}],
        **by_account("usage"),
    )
    own = exported(task)
    assert [entry["name"] for entry in own["connections"]] == ["drop"]
    assert own["publishing"]["groups"] == ["A", "B"]
    assert [entry["name"] for entry in own["publishing"]["sources"]] == ["total", "usage"]
    write(solution, "in/1.csv", "account,amount\na,4\n")
    elsewhere = import_document({**own, "solution": "Elsewhere"}, by=COMMAND_LINE).solution
    succeeds(Stream.objects.get(solution=elsewhere))
    assert query(elsewhere, "from total") == [(4,)]


def test_conflicts_fail_or_make_copies_that_refer_to_each_other(solution):
    total = script("total", "select sum(amount) as amount from usage_by_account;", "A")
    define(appended(groups=["A"]), total, groups=["A"], tasks=[{"name": "T", "publish": ["A"]}], **by_account("usage"))
    with pytest.raises(Invalid, match='"usage" already exists'):
        import_document(exported(), by=COMMAND_LINE)
    import_document(exported(), by=COMMAND_LINE, on_conflict="copy")
    assert Grain.objects.get(name="usage_by_account (2)").source.name == "usage (2)"
    write(solution, "usage/1.csv", "account,amount\na,4\n")
    succeeds(Stream.objects.get(name="T (2)"))
    assert query(solution, 'from "total (2)"') == [(4,)]


def test_sources_and_their_task_can_change_order_in_one_import(solution):
    define(file_source("usage"), script("total", "from usage", "A"), groups=["A", "B"])
    moved = file_source("usage", groups=["B"])
    with pytest.raises(Invalid, match="stale"):
        define(moved, tasks=[])
    define(moved, tasks=[{"name": "Publish", "publish": ["A"]}])
