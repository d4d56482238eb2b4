"""Pipeline streams, with what the service keeps for them between runs."""

from copy import deepcopy
from datetime import date
from decimal import Decimal
from shutil import copytree

import pytest

from streams.definitions.access import COMMAND_LINE
from streams.definitions.models import Job
from streams.definitions.streams import change_stream
from streams.runs import staging
from streams.runs.models import Stage
from tests.support import add_stream, load, pipeline, restart_to_end, rows, run_to_end, shared_data, succeeds, write

NEW_FILES = {"path": "inbox/*.csv", "read": "new", "columns": {"id": "integer"}}


@pytest.fixture
def collect(solution):
    return add_stream(solution, "Collect", pipeline(NEW_FILES, target="out/{run}.csv"))


def deliver(solution, name, ids):
    write(solution, f"inbox/{name}.csv", "id,note\n" + "".join(f"{each},x\n" for each in ids))


def ids(solution):
    return sorted(int(row["id"]) for row in rows(solution, "out/*.csv"))


def renamed(definition, new):
    definition = deepcopy(definition)
    definition["sources"][0]["id"] = definition["links"][0]["from"] = new
    return definition


def test_a_run_with_rejects_never_shows_as_a_plain_success(solution, collect):
    deliver(solution, "a", [*range(98), "x", "y"])
    run = succeeds(collect)
    assert run.outcome == "succeeded, 2 rejected"
    assert run.current_steps()[0].counts == {"read": 100, "rejected": 2, "written": 98}
    assert not Stage.objects.exists()


def test_too_many_rejects_commit_nothing_until_a_restart_accepts_them(solution, collect):
    deliver(solution, "a", [1, "x", "y"])
    run = run_to_end(collect)
    [group] = run.current_steps()[0].trouble["rejects"]
    assert (run.status, group["count"], ids(solution)) == ("failed", 2, [])
    assert restart_to_end(run).status == "failed"
    assert restart_to_end(run, accept_rejects=True).outcome == "succeeded, 2 rejected"
    assert ids(solution) == [1]


def test_with_no_file_a_source_of_new_files_succeeds_and_says_so(collect):
    assert "no file found" in succeeds(collect).events.get(kind="no_file").message


def test_d2_a_file_is_loaded_once_under_any_name(solution, collect):
    deliver(solution, "a", [1])
    succeeds(collect)
    deliver(solution, "again", [1])
    deliver(solution, "b", [2])
    succeeds(collect)
    assert ids(solution) == [1, 2]


@pytest.mark.parametrize(("choice", "expected"), [("read", [1, 2]), ("skip", [1])])
def test_a_known_name_with_new_content_waits_for_an_operators_choice(solution, collect, choice, expected):
    deliver(solution, "a", [1])
    succeeds(collect)
    deliver(solution, "a", [2])
    run = run_to_end(collect)
    assert "inbox/a.csv" in run.detail
    assert restart_to_end(run, changed_files=choice).status == "succeeded"
    succeeds(collect)
    assert ids(solution) == expected


def test_the_ledger_survives_renaming_and_replacing_the_source(solution, collect):
    deliver(solution, "a", [1])
    succeeds(collect)
    definition = collect.definition
    for edit in (renamed(definition, "usage"), {}, renamed(definition, "calls")):
        change_stream(collect, edit, by=COMMAND_LINE)
        if edit:
            succeeds(collect)
    assert ids(solution) == [1]


def test_a_running_step_keeps_its_definition_and_its_memory_follows_a_rename(solution, monkeypatch):
    once = {"id": "once", "kind": "deduplicate", "key": ["id"], "remember_days": 5}
    stream = add_stream(solution, "Collect", pipeline(NEW_FILES, once, target="out/{run}.csv"))
    edited = pipeline(NEW_FILES, {**once, "id": "unique"}, target="out/new-{run}.csv")
    monkeypatch.setattr(staging.preparing, "_effects", [lambda *_: change_stream(stream, edited, by=COMMAND_LINE)])
    deliver(solution, "a", [1])
    first = succeeds(stream)
    deliver(solution, "b", [1, 2])
    succeeds(stream)
    assert (solution.folder / f"out/{first.pk}.csv").exists()
    assert ids(solution) == [1, 2]


def test_keys_are_remembered_for_their_days(solution):
    once = {"kind": "deduplicate", "key": ["id"], "remember_days": 5}
    stream = add_stream(solution, "Collect", pipeline(NEW_FILES, once, target="out/{run}.csv"))
    for day in (1, 6, 7):
        deliver(solution, day, [0, day])
        succeeds(stream, date(2026, 3, day))
    assert ids(solution) == [0, 0, 1, 6, 7]


def test_a_group_over_the_jaffle_shop_gives_its_totals(solution):
    copytree(shared_data("jaffle-shop"), solution.folder / "shop")
    payments = {"path": "shop/raw_payments.csv", "columns": {"amount": "decimal(12,0)"}}
    dollars = {"kind": "map", "set": {"dollars": "amount / 100"}, "keep": ["order_id", "payment_method", "dollars"]}
    paid = pipeline(
        payments, dollars, {"kind": "lookup", "reference": "keyed", "on": ["order_id"]}, target="paid.parquet"
    )
    paid["sources"].append({"id": "orders", "kind": "file", "path": "shop/raw_orders.csv"})
    paid["processes"].append({"id": "keyed", "kind": "map", "rename": {"id": "order_id"}})
    paid["links"] += [{"from": "orders", "to": "keyed"}, {"from": "keyed", "to": "lookup"}]
    sums = {
        by: pipeline(
            "paid.parquet", {"kind": "aggregate", "by": [by], "set": {"total": "sum(dollars)"}}, target=f"{by}.csv"
        )
        for by in ("payment_method", "user_id")
    }
    streams = {"paid": paid, **sums}
    load(
        streams=[{"name": name, **definition} for name, definition in streams.items()],
        groups=[{"name": "Shop", "streams": list(streams)}],
    )
    succeeds(Job.objects.get(name="Shop"))
    by_method, by_user = ({row[by]: Decimal(row["total"]) for row in rows(solution, f"{by}.csv")} for by in sums)
    assert by_method == {"credit_card": 871, "bank_transfer": 411, "gift_card": 205, "coupon": 185}
    assert (len(by_user), sum(by_user.values()), max(by_user, key=by_user.get), by_user["51"]) == (62, 1672, "51", 99)
