"""Requests that schemathesis makes from the OpenAPI schema. FUZZ_EXAMPLES and FUZZ_SEED give a longer search."""

import os
import socket

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode

from tests.access import world
from tests.api.support import superuser_api

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 2))
SEED = int(os.environ.get("FUZZ_SEED", 7))


@pytest.fixture
def application(db, home, monkeypatch):
    """In this process and this test's transaction, and with no way to any host that a request may name."""
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *_, **__: pytest.fail(f"A request looked up {host!r}."))
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield WSGIHandler()
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


def aim(case, things):
    """At things that exist, or hardly any request would get past a 404."""
    if "id" in case.path_parameters:
        case.path_parameters["id"] = things[case.path.split("/")[2]].pk
    if isinstance(case.body, dict):
        real = {"ids": [things["corrections"].pk], "solution": things["solutions"].name}
        case.body |= {key: value for key, value in real.items() if key in case.body}


def test_no_request_gives_a_server_error(application):
    things, headers = world.build("quince"), {"Authorization": f"Token {superuser_api().token}"}
    errors, statuses = {}, set()

    def send(case):
        aim(case, things)
        with transaction.atomic():
            reply = case.call(headers=headers)
            transaction.set_rollback(True)
        statuses.add(reply.status_code)
        if reply.status_code >= 500:
            errors[case.operation.label] = (case.path_parameters, case.query, case.body)

    search = settings(
        max_examples=EXAMPLES, deadline=None, database=None, phases=[Phase.generate], suppress_health_check=HealthCheck
    )
    for found in schemathesis.openapi.from_wsgi("/api/schema/", application).get_all_operations():
        cases = found.ok().as_strategy(GenerationMode.POSITIVE)
        if EXAMPLES > 2:
            cases |= found.ok().as_strategy(GenerationMode.NEGATIVE)
        seed(SEED)(search(given(cases)(lambda case: send(case))))()
    assert not errors, "\n".join(f"{label}: {request!a}" for label, request in errors.items())
    assert statuses >= {200, 201, 204, 400, 409}
