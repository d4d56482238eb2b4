import json
from urllib.parse import quote

import pytest

from streams.definitions.access import COMMAND_LINE
from streams.definitions.connections import delete_connection, opened
from streams.definitions.document import export_document
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Activity, Connection, Role, Stream
from streams.engine.contract import StepFailure
from streams.runs.trials import try_connection
from tests.support import load, pipeline

PASSWORD = "p@ss:w/rd#1"
CRM = {"name": "crm", "url": "postgresql://me@db/crm"}
READER = {"name": "Read", **pipeline({"kind": "sql", "connection": "crm", "table": "account"}, target="out.csv")}


@pytest.fixture
def crm(solution):
    load(connections=[{**CRM, "url": f"postgresql://me:{quote(PASSWORD, safe='')}@db/crm"}], streams=[READER])
    return Connection.objects.get()


def test_v8_a_password_in_a_url_is_sealed_and_never_shown(solution, crm):
    assert opened(crm).secrets == {"password": PASSWORD}
    exported = export_document(solution, by=COMMAND_LINE)
    assert exported["connections"] == [CRM]
    stored = json.dumps([exported, *Connection.objects.values(), *Activity.objects.values()], default=str)
    assert "rd#1" not in stored
    assert "rd%231" not in stored


def test_replacing_keeps_stored_secrets(crm):
    load(connections=[{**CRM, "options": {"timeout_seconds": 5}}], on_conflict="replace")
    assert opened(Connection.objects.get()).secrets == {"password": PASSWORD}


def test_a_copied_stream_follows_a_connection_that_had_to_be_copied(crm):
    load(connections=[CRM], streams=[READER], on_conflict="copy")
    load(connections=[{**CRM, "url": "postgresql://me@other/crm"}], streams=[READER], on_conflict="copy")
    used = {stream.name: stream.definition["sources"][0]["connection"] for stream in Stream.objects.all()}
    assert used == {"Read": "crm", "Read (2)": "crm", "Read (3)": "crm (2)"}


def test_a_secret_can_come_from_the_environment_but_not_be_headraces_own(solution, monkeypatch):
    load(connections=[{**CRM, "secrets": {"password": {"env": "CRM_PASSWORD"}}}])
    with pytest.raises(StepFailure, match="CRM_PASSWORD, which is not set"):
        opened(Connection.objects.get())
    monkeypatch.setenv("CRM_PASSWORD", PASSWORD)
    assert opened(Connection.objects.get()).secrets == {"password": PASSWORD}
    with pytest.raises(Invalid, match="Headrace's own"):
        load(connections=[{**CRM, "name": "thief", "secrets": {"password": {"env": "HEADRACE_SECRET_KEY"}}}])


def test_another_secret_key_is_named_as_the_cause(crm, settings):
    settings.SECRET_KEY = "another"
    with pytest.raises(StepFailure, match="stored under another secret key"):
        opened(crm)


def test_a_connection_in_use_cannot_be_deleted(crm):
    with pytest.raises(Refused, match='used by the stream "Read"'):
        delete_connection(crm, by=COMMAND_LINE)


def test_an_editor_needs_the_permission_only_to_change_a_connection(crm, member):
    editor = member(Role.EDITOR)
    load(connections=[CRM], on_conflict="replace", by=editor)
    with pytest.raises(Invalid, match="permission to create and change connections"):
        load(connections=[{**CRM, "url": "postgresql://me@theirs/crm"}], on_conflict="replace", by=editor)


def test_testing_a_connection_says_why_it_fails(solution, tmp_path):
    load(connections=[{"name": "drop", "url": (tmp_path / "drop").as_uri()}])
    with pytest.raises(Refused, match="drop"):
        try_connection(Connection.objects.get(), by=COMMAND_LINE)
    (tmp_path / "drop").mkdir()
    assert try_connection(Connection.objects.get(), by=COMMAND_LINE)
