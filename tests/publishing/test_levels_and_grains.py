from datetime import date
from decimal import Decimal

import pytest

from publishing.models import Content, Grain, Hierarchy
from publishing.operations.grains import delete_grain
from publishing.operations.hierarchies import delete_hierarchy, hierarchy_entry, save_hierarchy
from publishing.operations.sources import delete_source
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Invalid, Refused
from tests.publishing.support import (
    USAGE,
    appended,
    by_account,
    define,
    edit,
    fails,
    file_source,
    query,
    script,
    tables,
)
from tests.publishing.support import source as source_named
from tests.support import log_of, succeeds, write

CUSTOMERS = {
    "name": "Customers",
    "levels": [
        {"name": "region", "source": "accounts", "key": ["region"]},
        {"name": "country", "source": "accounts", "key": ["country"]},
        {"name": "customer", "source": "accounts", "key": ["account"], "attributes": ["name"]},
    ],
}


def grain(*levels, measures=None):
    measures = measures or {"amount": "sum(amount)"}
    return {"name": f"by_{levels[0]}", "source": "usage", "levels": list(levels), "measures": measures}


def findings(table):
    return " ".join(Content.objects.get(table__name=table).findings)


def test_conflicts_and_missing_members_are_reported_and_every_measure_counts_once(solution):
    write(
        solution,
        "accounts/a.csv",
        "account,name,country,region\n1,Ada,DE,EU\n1,Ada,DE,EU\n2,Bo,FR,EU\n2,Beau,FR,EU\n3,Cy,DE,EU\n3,Cy,US,NA\n"
        ",Nobody,DE,EU\n",
    )
    write(solution, "usage/u.csv", "account,amount\n1,1\n1,2\n2,10\n3,100\n9,1000\n,10000\n")
    grains = [grain("customer"), grain("country"), grain("region")]
    run = succeeds(
        define(file_source("accounts"), file_source("usage", columns=USAGE), hierarchies=[CUSTOMERS], grains=grains)
    )

    assert query(solution, "from customer") == [("1", "DE", "Ada"), ("2", "FR", None), ("3", None, "Cy")]
    assert dict(query(solution, "from by_customer")) == {"1": 3, "2": 10, "3": 100, "9": 1000, None: 10000}
    assert dict(query(solution, "from by_country")) == {"DE": 3, "FR": 10, None: 11100}
    assert dict(query(solution, "from by_region")) == {"EU": 13, None: 11100}
    assert 'account "2" has "Beau" and "Bo"' in findings("customer")
    assert 'account "3" has "DE" and "US"' in findings("customer")
    assert "1 row without a key" in findings("customer")
    assert '2 keys with no member in the level "customer": account "9"; account empty' in findings("by_customer")
    assert 'account "9"' in findings("by_region")
    assert run.events.filter(level="warning", message__contains='account "9"').exists()


def test_a_number_does_not_match_two_members_that_are_spelt_differently(solution):
    write(solution, "accounts/a.csv", "account,name,country,region\n7,Ada,DE,EU\n007,Bond,UK,EU\n")
    write(solution, "usage/u.csv", "account,amount\n7,5\n")
    usage = file_source("usage", columns={**USAGE, "account": "integer"})
    succeeds(define(file_source("accounts"), usage, hierarchies=[CUSTOMERS], grains=[grain("country")]))
    assert query(solution, "from by_country") == [("DE", 5)]


def test_measures_stay_exact(solution):
    write(solution, "usage/u.csv", "account,amount,units\na,0.01,9007199254740993\na,0.02,9007199254740993\n")
    model = by_account("usage")
    model["grains"][0]["measures"] = {"units": "sum(units)", "mean": "round(avg(amount), 2)"}
    succeeds(define(file_source("usage", columns={**USAGE, "units": "integer"}), **model))
    assert query(solution, "from usage_by_account") == [("a", Decimal(18014398509481986), Decimal("0.02"))]


def test_snapshots_are_totalled_apart_and_a_member_has_its_latest_attributes(solution):
    task = define(file_source("usage", columns=USAGE, mode="snapshot"), **by_account("usage", attributes=["name"]))
    for day, name in ((2, "New"), (1, "Old")):
        write(solution, "usage/u.csv", f"account,name,amount\na,{name},5\n")
        succeeds(task, date(2026, 3, day))
    assert query(solution, "from account") == [("a", "New")]
    assert query(solution, "from usage_by_account order by 1") == [(date(2026, 3, day), "a", 5) for day in (1, 2)]


def test_a_grain_follows_a_level_that_a_later_group_publishes(solution):
    write(solution, "usage/u.csv", "account,amount\n1,5\n")
    accounts = write(solution, "accounts/a.csv", "account,name,country,region\n2,Bo,DE,EU\n")
    sources = [file_source("accounts", groups=["Later"]), appended()]
    task = define(*sources, groups=["Later"], hierarchies=[CUSTOMERS], grains=[grain("country"), grain("customer")])
    succeeds(task)
    assert 'account "1"' in findings("by_customer")
    accounts.write_text("account,name,country,region\n1,Ada,FR,EU\n")
    succeeds(task)
    assert query(solution, "from by_country") == [("FR", 5)]
    assert findings("by_customer") == findings("by_country") == ""


def test_a_changed_grain_is_made_again_although_nothing_new_has_come(solution):
    write(solution, "usage/u.csv", "account,amount\na,5\n")
    model = by_account("usage")
    task = define(appended(), **model)
    succeeds(task)
    assert succeeds(task).steps.get().counts["written"] == 0
    model["grains"][0]["measures"] = {"calls": "count(*)"}
    succeeds(define(**model))
    assert query(solution, "select calls from usage_by_account") == [(1,)]


def test_a_level_can_be_made_from_a_script_and_read_by_another(solution):
    write(solution, "usage/u.csv", "account,amount\na,5\n")
    scripts = [script("a_count", "select count(*) from account"), script("names", "select account from USAGE")]
    succeeds(define(appended(), *scripts, **by_account("names")))
    assert query(solution, "from a_count") == [(1,)]


def test_before_the_first_file_nothing_is_made_and_nothing_fails(solution):
    run = succeeds(define(appended(), script("total", "select sum(amount) from usage"), **by_account("usage")))
    assert '"total" is not made: "usage" has no data yet.' in log_of(run)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"measures": {"amount": "sum(amuont)"}}, "amuont"),
        ({"measures": {"amount": "amount"}}, "aggregate"),
        ({"measures": {"Account": "count(*)"}}, "name of one of the grain's key columns"),
        ({"keys": {"account": ["customer"]}}, 'lacks the key of the level "account" (customer)'),
    ],
)
def test_a_grain_that_does_not_fit_its_source_fails_with_the_cause(solution, change, message):
    write(solution, "usage/u.csv", "account,amount\na,5\n")
    model = by_account("usage")
    model["grains"][0] |= change
    detail = fails(define(appended(), **model)).detail
    assert '"usage_by_account"' in detail
    assert message in detail
    assert not (solution.folder / "warehouse.duckdb").exists()


def test_what_is_in_use_cannot_be_deleted_and_what_is_deleted_leaves_the_warehouse(solution):
    write(solution, "usage/u.csv", "account,amount\na,5\n")
    task = define(appended(), script("total", "select sum(amount) from usage_by_account"), **by_account("usage"))
    succeeds(task)
    with pytest.raises(Refused, match='used by the level "account", the grain "usage_by_account"'):
        delete_source(source_named("usage"), by=COMMAND_LINE)
    with pytest.raises(Refused, match='used by the grain "usage_by_account"'):
        delete_hierarchy(Hierarchy.objects.get(), by=COMMAND_LINE)
    with pytest.raises(Refused, match='used by the script "total"'):
        delete_grain(Grain.objects.get(), by=COMMAND_LINE)
    delete_source(source_named("total"), by=COMMAND_LINE)
    delete_grain(Grain.objects.get(), by=COMMAND_LINE)
    delete_hierarchy(Hierarchy.objects.get(), by=COMMAND_LINE)
    succeeds(task)
    assert tables(solution) == ["usage"]


def test_grains_follow_renames_but_a_table_that_a_script_reads_keeps_its_name(solution):
    define(appended(), script("total", "from usage"), **by_account("usage"))
    hierarchy = Hierarchy.objects.get()
    levels = [{**hierarchy_entry(hierarchy)["levels"][0], "name": "client"}]
    save_hierarchy(hierarchy, "Clients", {"levels": levels}, by=COMMAND_LINE, renames={"account": "client"})
    assert Grain.objects.get().levels.get().level.name == "client"
    with pytest.raises(Refused, match='cannot be renamed while it is used by the script "total"'):
        edit("usage", name="calls")
    with pytest.raises(Refused, match='already has the level "client"'):
        edit("total", name="Client")


def test_a_script_cannot_read_a_grain_that_a_later_groups_level_would_regroup(solution):
    sources = [file_source("accounts", groups=["Later"]), appended(), script("report", "from by_country")]
    with pytest.raises(Invalid, match='"report" in the group "Default" needs "customer", which only the later group'):
        define(*sources, groups=["Later"], hierarchies=[CUSTOMERS], grains=[grain("country")])


@pytest.mark.parametrize(
    ("column", "keys", "warns"),
    [("account_id", {}, False), ("payer", {"account": ["payer"]}, False), ("payer", {}, True)],
)
def test_a_sources_own_id_is_not_silently_taken_for_a_members(solution, column, keys, warns):
    write(solution, "accounts/all.csv", "id\n1\n2\n")
    write(solution, "usage/all.csv", f"id,{column},amount\n1,2,10\n2,2,20\n")
    model = by_account("accounts", key=["id"])
    model["grains"][0]["keys"] = keys
    run = succeeds(define(file_source("accounts"), file_source("usage", columns={"amount": "integer"}), **model))
    assert ("may be the rows' own" in log_of(run)) == warns
    assert warns or query(solution, "from usage_by_account") == [("2", 30)]


def test_an_interval_is_refused_with_its_remedy(solution):
    late = "select 'a' as account, timestamp '2026-03-02' as paid, timestamp '2026-03-01' as due"
    model = by_account("usage")
    model["grains"][0]["measures"] = {"wait": "max(paid - due)"}
    for query_of_usage in (late, f"select *, paid - due as wait from ({late})"):
        assert '"wait" is an interval' in fails(define(script("usage", query_of_usage), **model)).detail
