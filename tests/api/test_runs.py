import json
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from streams.definitions.models import Role
from streams.runs.models import Run
from tests.api.support import Api
from tests.support import add_group, add_stream, pipeline, rows, shell, succeeds, work, write

USAGE = {"path": "inbox/*.csv", "read": "new", "columns": {"quantity": "integer"}}
KEY = {"Idempotency-Key": "march"}


@pytest.fixture
def start(solution):
    return f"streams/{add_stream(solution, 'Ping', shell('echo ping')).pk}/start/"


def test_a_failed_group_is_restarted_at_its_failed_step(api, solution):
    group = add_group(solution, "Nightly", First=shell("echo one"), Second=shell("test -e ready"))
    run = api.post(f"groups/{group.pk}/start/", {"business_date": "2026-03-01"}, 201)
    assert (run["status"], run["business_date"]) == ("queued", "2026-03-01")
    assert "already queued" in api.post(f"groups/{group.pk}/start/", status=409)["detail"]
    work()
    path = f"runs/{run['id']}/"
    assert [(step["name"], step["status"]) for step in api.get(path)["steps"]] == [
        ("First", "succeeded"),
        ("Second", "failed"),
    ]
    write(solution, "ready", "")
    assert "attempt 1" in api.post(path + "restart/", {"attempt": 0}, 409)["detail"]
    assert api.post(path + "restart/")["attempt"] == 2
    work()
    assert api.one(f"runs/?status=succeeded&stream={group.streams()[1].pk}")["id"] == run["id"]
    assert [event["message"].strip() for event in api.all(path + "log/?page_size=2") if event["kind"] == "output"] == [
        "one"
    ]
    assert {event["attempt"] for event in api.all(f"groups/{group.pk}/log/?level=error")} == {1}
    assert b"attempt 1: one" in b"".join(api.send("GET", path + "log/text/").streaming_content)


def test_each_control_is_refused_in_the_wrong_state(api, solution):
    start = f"streams/{add_stream(solution, 'Fail', shell('false')).pk}/start/"
    path = f"runs/{api.post(start)['id']}/"
    for control in ("stop", "interrupt", "restart", "dismiss"):
        assert "This one is queued" in api.post(f"{path}{control}/", status=409)["detail"]
    assert api.post(path + "cancel/")["status"] == "cancelled"
    path = f"runs/{api.post(start)['id']}/"
    work()
    assert api.post(path + "dismiss/", {"note": "Sent by hand."})["dismissed"]


@pytest.mark.parametrize(("control", "status"), [("stop", "stopping"), ("interrupt", "failed")])
def test_a_running_run_is_stopped_or_interrupted(api, start, control, status):
    run = api.post(start)
    Run.objects.update(status="running", token="0" * 32)
    assert api.post(f"runs/{run['id']}/{control}/")["status"] == status


def test_a_restart_decides_on_rejects_and_on_changed_files(api, solution):
    stream = add_stream(solution, "Rate", pipeline(USAGE, target="out/{run}.csv", max_rejects=0))
    for content, trouble, decision in (
        ("quantity\n1\nx\n", "rejects", {"accept_rejects": True}),
        ("quantity\n2\n", "changed_files", {"changed_files": {"inbox/a.csv": "read"}}),
    ):
        write(solution, "inbox/a.csv", content)
        path = f"runs/{api.post(f'streams/{stream.pk}/start/')['id']}/"
        work()
        assert trouble in api.get(path)["steps"][0]["trouble"]
        api.post(path + "restart/", decision)
        work()
    assert sorted(row["quantity"] for row in rows(solution, "out/*")) == ["1", "2"]
    first = api.all(f"streams/{stream.pk}/audit/")[-1]
    assert [(line["element"], line["entered"], line["rejected"]) for line in first["elements"]] == [
        ("in", 2, 1),
        ("out", 1, 0),
    ]
    assert api.one(f"runs/{first['run']}/audit/") == first
    assert sum(day["written"] for day in api.get(f"streams/{stream.pk}/audit/days/")["days"]) == 2


def test_a_period_runs_each_of_its_dates(api, start):
    period = {"first": "2026-01-31", "last": "2026-03-31", "every": "month"}
    dates = ["2026-01-31", "2026-02-28", "2026-03-31"]
    assert api.post("periods/preview/", period) == {"dates": dates}
    run = api.post(start.replace("start", "period"), period)
    api.post(f"runs/{run['id']}/cancel/")
    api.post(f"runs/{run['id']}/catch-up/")
    work()
    assert [run["business_date"] for run in api.all("runs/?status=succeeded")] == dates[:0:-1]


@pytest.mark.parametrize("day", [20260301, "1 March", "0001-01-01"])
def test_a_business_date_is_never_guessed(api, start, day):
    assert list(api.faults("POST", start, {"business_date": day})) == ["business_date"]


def test_a_retried_start_gives_its_run_even_after_that_has_ended(api, start):
    first = api.post(start, **KEY)
    work()
    again = api.send("POST", start, **KEY)
    assert (again.status_code, again["Idempotent-Replayed"]) == (201, "true")
    assert (again.json()["id"], again.json()["status"]) == (first["id"], "succeeded")
    assert Run.objects.count() == 1


def test_a_key_is_good_for_one_request_of_one_user(api, start, member, solution):
    api.post(start, **KEY)
    work()
    other = f"streams/{add_stream(solution, 'Other', shell('true')).pk}/start/"
    assert "another request" in api.post(start, {"business_date": "2026-03-01"}, 409, **KEY)["detail"]
    assert "another request" in api.post(other, status=409, **KEY)["detail"]
    assert Api(member(Role.OPERATOR)).post(start, **KEY)["started_by"] == "operator"


def test_a_refused_start_leaves_its_key_unused(api, start):
    first = api.post(start)
    api.post(start, status=409, **KEY)
    work()
    assert api.post(start, **KEY)["id"] != first["id"]


@pytest.mark.django_db(transaction=True)
def test_retries_at_the_same_time_start_one_run(api, start):
    callers, together = [Api(api.user) for _ in range(6)], Barrier(6)

    def retry(caller):
        try:
            together.wait()
            return caller.post(start, **KEY)["id"]
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as threads:
        assert set(threads.map(retry, callers)) == {Run.objects.get().pk}


def test_a_pool_with_no_worker_shows_what_waits(api, solution):
    stream = add_stream(solution, "Heavy", shell("true", pool="big"))
    assert "no live worker" in api.post(f"streams/{stream.pk}/start/")["detail"]
    assert api.one("pools/?name=big") == {
        "name": "big",
        "slots": 0,
        "streams": 1,
        "running": 0,
        "waiting": 1,
        "workers": [],
    }


def test_metrics_count_only_what_the_user_may_see(api, solution, member):
    write(solution, "inbox/a.csv", "quantity\n1\nx\n")
    succeeds(add_stream(solution, 'Rate "all"', pipeline(USAGE, target="out/{run}.csv", max_rejects=1)))
    failing = add_stream(solution, "Fail", shell("false"))
    api.put(f"streams/{failing.pk}/schedule/", {"unit": "day"})
    api.post(f"streams/{failing.pk}/start/")
    work()
    api.post(f"streams/{add_stream(solution, 'Wait', shell('true')).pk}/start/")

    def samples(caller):
        lines = caller.send("GET", "/metrics").content.decode().splitlines()
        return {name: float(value) for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}

    seen = samples(Api(member(Role.VIEWER)))
    for status, count in {"succeeded": 1, "failed": 1, "queued": 1, "stopped": 0}.items():
        assert seen[f'headrace_runs{{solution="Billing",status="{status}"}}'] == count
    assert seen['headrace_held_schedules{solution="Billing"}'] == 1
    assert seen['headrace_open_corrections{solution="Billing"}'] == 1
    assert seen[r'headrace_last_success_duration_seconds{solution="Billing",name="Rate \"all\""}'] > 0
    assert seen['headrace_queue_age_seconds{pool="default"}'] > 0
    outside = samples(Api(member(None)))
    assert "Billing" not in json.dumps(outside)
    assert not any(outside.values())


@pytest.mark.parametrize("path", ["runs/", "activity/"])
def test_since_takes_any_offset(api, start, path):
    api.post(start)
    assert api.all(f"{path}?since=2020-01-01T00:00:00-16:23")
    assert api.all(f"{path}?since=9000-01-01T00:00:00-16:23") == []
    assert list(api.faults("GET", f"{path}?since=9999-12-31T23:00:00-16:23")) == ["since"]
