from dataclasses import replace
from functools import partial

import pytest

from streams.engine.contract import Connection, StepFailure
from streams.engine.execution import steps
from streams.engine.pipeline import check
from tests.servers.http import HANG_UP, Answer
from tests.servers.support import free_port
from tests.streams.engine.support import chain


def definition(read="new", **options):
    source = {"path": "in*.csv", "read": read, "columns": {"id": "integer"}}
    return chain(source, target={"kind": "http", "connection": "api", "path": "charges", "batch_size": 2, **options})


@pytest.fixture(autouse=True)
def five_records(engine, api):
    engine.write("in.csv", "id\n1\n2\n3\n4\n5\n")
    engine.configure(connections={"api": api.connection(retries=1)})


def staged(engine):
    """Gives a function that commits in a context."""
    plan = steps.stage(engine.work(definition())).staged["out"].plan
    return partial(steps.commit, definition(), plans={"out": plan})


def sent(api):
    return [[record["id"] for record in request.json()] for request in api.requests]


def keys(api):
    return [request.headers["Idempotency-Key"] for request in api.requests]


def test_batches_go_in_order_and_no_two_share_a_key(engine, api):
    engine.run(definition())
    engine.run(definition("all", repeat=True))
    assert sent(api) == [[1, 2], [3, 4], [5]] * 2
    assert len(set(keys(api))) == 6


def test_the_body_may_be_an_object_and_the_key_have_another_header(engine, api):
    engine.run(definition(records="data.items", key_header="X-Request-Id", path="runs/{run}", batch_size=9))
    [request] = api.requests
    assert request.json() == {"data": {"items": [{"id": id} for id in range(1, 6)]}}
    assert (request.path, request.headers["Content-Type"]) == ("/v1/runs/1", "application/json")
    assert request.headers["X-Request-Id"]


@pytest.mark.parametrize("trouble", [HANG_UP, Answer(status=503), Answer(status=307, headers={"Location": "/v1/new"})])
def test_a_batch_sent_again_has_the_same_key(engine, api, waits, trouble):
    api.answer_in_turn(trouble, Answer(status=201))
    engine.run(definition())
    assert sent(api) == [[1, 2], [1, 2], [3, 4], [5]]
    assert keys(api)[0] == keys(api)[1]


def test_D3_a_broken_commit_goes_on_at_the_batch_that_failed(engine, api):
    api.answer_in_turn(Answer(), Answer({"error": "no such account"}, 422), Answer())
    commit = staged(engine)
    with pytest.raises(StepFailure, match=r"Batch 2 of 3 .*422.*no such account"):
        commit(engine.context)
    commit(engine.context)
    assert sent(api) == [[1, 2], [3, 4], [3, 4], [5]]
    assert keys(api)[1] == keys(api)[2]


def test_output_too_large_for_the_plan_is_sent_only_by_its_own_machine(engine, api, monkeypatch):
    monkeypatch.setattr("streams.engine.http.sending.MOST_PLAN_BYTES", 1)
    commit = staged(engine)
    with pytest.raises(StepFailure, match="only the machine that staged them"):
        commit(replace(engine.context, scratch=engine.home / "another machine"))
    commit(engine.context)
    assert sent(api) == [[1, 2], [3, 4], [5]]


@pytest.mark.parametrize("status", [207, 301, 302, 303, 409])
def test_an_answer_that_does_not_accept_the_whole_batch_is_no_delivery(engine, api, status):
    api.answer_in_turn(Answer(status=status, headers={"Location": "/v1/login"}), Answer())
    with pytest.raises(StepFailure, match=f"Batch 1 of 3 was not accepted.*{status}"):
        engine.run(definition())
    assert len(api.requests) == 1


def test_records_never_follow_a_redirect_to_another_host(engine, api, elsewhere):
    engine.configure(connections={"api": api.connection(other_hosts=[elsewhere.url])})
    api.answer_in_turn(Answer(status=307, headers={"Location": elsewhere.url}))
    with pytest.raises(StepFailure, match="another host"):
        engine.run(definition())
    assert elsewhere.requests == []


def test_a_service_that_is_down_fails_the_step_before_the_commit(engine):
    engine.configure(connections={"api": Connection("api", f"http://127.0.0.1:{free_port()}")})
    with pytest.raises(StepFailure, match="cannot be reached"):
        staged(engine)


def test_a_batch_past_the_size_limit_fails_before_the_commit(engine, monkeypatch):
    monkeypatch.setattr("streams.engine.http.sending.MOST_BODY_BYTES", 15)
    with pytest.raises(StepFailure, match='Lower "batch_size"'):
        staged(engine)


def test_whole_records_are_refused_with_the_remedy():
    [fault] = check(definition("all")).faults
    assert "`read: new`" in fault.message
    assert "`repeat: true`" in fault.message
