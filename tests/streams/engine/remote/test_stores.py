"""What a connected folder, a bucket and an SFTP server all promise."""

import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from streams.engine.connections import probe
from streams.engine.contract import StepFailure
from streams.engine.execution import steps
from tests.streams.engine.contracts.harnesses.files import PLACES
from tests.streams.engine.remote.support import names, staged
from tests.streams.engine.support import chain

on_servers = pytest.mark.parametrize("place", ["s3", "sftp"], indirect=True)


@pytest.fixture(params=["folder", "s3", "sftp"])
def place(request, engine):
    (own := engine.home / "drop").mkdir()
    return PLACES[request.param](engine.folder, own)


@pytest.fixture
def store(place, store_at):
    return store_at(place.connection())


def test_a_listing_goes_as_deep_as_asked(place, store):
    for name in ("top.csv", "in/a.csv", "in/2024/b.csv", "in/2024/01/c.csv", "inbox/other.csv"):
        place.put(name, b"x")
    assert names(store, "", 1) == ["top.csv"]
    assert names(store, "in", 1) == ["in/a.csv"]
    assert names(store, "in", 2) == ["in/2024/b.csv", "in/a.csv"]
    assert names(store, "in") == ["in/2024/01/c.csv", "in/2024/b.csv", "in/a.csv"]
    assert names(store, "absent") == []


def test_a_listing_of_over_1000_files_is_complete(place, store):
    wanted = [f"in/{number:04}.csv" for number in range(1010)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: place.put(name, b""), wanted))
    assert names(store, "in", 1) == wanted


def test_a_file_looks_the_same_listed_or_asked_for(place, store):
    name = "in/Zoë's 100% +usage #1 & more?.csv"
    place.put(name, b"abc")
    [listed] = store.walk("in", 1)
    assert store.stat(name) == listed
    assert store.fetch(listed).read_bytes() == b"abc"
    assert store.stat("in/absent.csv") is None


def test_a_stamp_never_hides_a_change_of_the_same_size(place, store):
    place.put("a.csv", b"1")
    before = store.stat("a.csv")
    place.put("b.csv", bytes(1 << 20))  # Lets the clock of a local disk tick.
    place.put("a.csv", b"2")
    assert not before.stamp or store.stat("a.csv").stamp != before.stamp


@on_servers
@pytest.mark.parametrize("change", ["grows", "shrinks", "vanishes"])
def test_D1_a_file_that_changed_since_it_was_listed_is_not_read(place, store, change):
    place.put("a.csv", bytes(100_000))
    listed = store.stat("a.csv")
    place.delete("a.csv")
    if change != "vanishes":
        place.put("a.csv", bytes(200_000 if change == "grows" else 10))
    with pytest.raises(StepFailure, match=r'"a\.csv" changed while it was read'):
        store.fetch(listed)


@pytest.mark.parametrize("size", [0, 1, 32768, 32769, (8 << 20) + 70_000])
def test_a_file_of_any_size_goes_there_and_back(place, store, size):
    content = random.Random(size).randbytes(size)
    staged(store, "out/new/a.bin", content).publish("out/new/a.bin", overwrite=False)
    assert store.fetch(store.stat("out/new/a.bin")).read_bytes() == content


def test_another_machine_publishes_what_was_staged(place, store, store_at):
    place.put("out/a.csv", b"old")
    staged(store, "out/a.csv")
    assert place.get("out/a.csv") == b"old"
    other = store_at(place.connection())
    other.publish("out/a.csv", overwrite=True)
    other.discard("out")
    assert (place.get("out/a.csv"), place.leftovers()) == (b"new", [])


@pytest.mark.parametrize("overwrite", [True, False])
def test_D3_a_collected_file_is_not_delivered_again(place, store, store_at, overwrite):
    staged(store, "out/a.csv").publish("out/a.csv", overwrite=overwrite)
    store.publish("out/a.csv", overwrite=overwrite)
    place.delete("out/a.csv")
    store_at(place.connection()).publish("out/a.csv", overwrite=overwrite)
    assert place.names() == []


@pytest.mark.parametrize("overwrite", [True, False])
def test_two_machines_may_publish_at_once(place, store, store_at, overwrite):
    machines = [staged(store, "out/a.csv"), store_at(place.connection())]
    machines[1].stat("out/a.csv")  # Signs in, so that both start together.
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda machine: machine.publish("out/a.csv", overwrite=overwrite), machines))
    store.discard("out")
    assert (place.get("out/a.csv"), place.leftovers()) == (b"new", [])


def test_a_runs_file_never_overwrites_another_and_follows_once_that_has_gone(place, store):
    staged(store, "out/7.csv")
    place.put("out/7.csv", b"theirs")
    with pytest.raises(StepFailure, match=r'"out/7\.csv" already exists'):
        store.publish("out/7.csv", overwrite=False)
    assert place.get("out/7.csv") == b"theirs"
    place.delete("out/7.csv")
    store.publish("out/7.csv", overwrite=False)
    assert place.get("out/7.csv") == b"new"


def test_discarding_removes_this_stage_and_no_other(place, store, store_at):
    staged(store, "out/deep/a.csv")
    later = staged(store_at(place.connection(), "stage10"), "out/deep/a.csv", b"later")
    for _ in range(2):
        store_at(place.connection()).discard("out")
    later.publish("out/deep/a.csv", overwrite=False)
    store.publish("out/deep/a.csv", overwrite=True)
    later.discard("out")
    assert (place.get("out/deep/a.csv"), place.leftovers()) == (b"later", [])


def test_D3_a_commit_waits_while_its_connection_leads_elsewhere(place, engine):
    engine.write("in.csv", "a\n1\n")
    engine.configure(connections={"drop": (connection := place.connection())})
    work = engine.work(chain("in.csv", target={"path": "out.csv", "connection": "drop"}))
    plans = {"out": steps.stage(work).staged["out"].plan}
    place.put("other/a.csv", b"x")
    edited = replace(work.context, connections={"drop": replace(connection, url=f"{connection.url}/other")})
    with pytest.raises(StepFailure, match="Change it back"):
        steps.commit(work.definition, edited, plans)
    steps.commit(work.definition, work.context, plans)
    assert place.get("out.csv") == b"a\n1\n"


def test_removing_may_be_repeated(place, store):
    place.put("out/a.csv", b"x")
    store.remove("out/a.csv")
    store.remove("out/a.csv")
    assert place.names() == []


@pytest.mark.parametrize("name", ["../a.csv", "in/../../a.csv", "/a.csv"])
def test_a_name_cannot_leave_the_root(store, name):
    for use in (store.stat, store.draft, store.remove, lambda name: names(store, name)):
        with pytest.raises(StepFailure, match="leads out of the"):
            use(name)


def test_a_connection_is_tested_without_a_change(place, engine):
    assert probe(place.connection(), engine.context).endswith(".")
    assert place.names() == []
