import json

import pytest
from django.contrib.auth.models import Permission

from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.connections import opened
from streams.definitions.models import Activity, Connection, Role
from streams.engine.connections import KINDS
from tests.console import browsing, content, count_queries, offered, read, said, text_of, use
from tests.servers import postgres, sftp
from tests.servers.http import Answer, WebService
from tests.support import add_stream, pipeline


@pytest.fixture
def definer(member):
    actor = member(Role.EDITOR, "definer")
    actor.user.user_permissions.add(Permission.objects.get(codename="define_connections"))
    return browsing(actor)


def submit(client, url, name="crm", options=None, connection=None, **secrets):
    page = url_of(connection, "edit") if connection else list_url(Connection, "add", kind=url.partition(":")[0])
    return client.post(page, {"name": name, "url": url, "options": json.dumps(options or {}), **secrets})


def save(client, url, name="crm", **fields):
    response = submit(client, url, name, **fields)
    assert f'Saved "{name}"' in said(response)
    client.get(response.url)
    return Connection.objects.get(name=name)


def test_every_kind_is_offered_added_and_listed_in_as_many_queries(definer):
    counts = set()
    for kind in KINDS:
        assert kind.label in read(definer, list_url(Connection, "add"))
        connection = save(definer, kind.example, kind.label)
        assert kind.example in content(definer.get(url_of(connection, "edit")))
        assert f"Kind {kind.label} URL {kind.example}" in read(definer, url_of(connection))
        counts.add(count_queries(definer, list_url(Connection)))
    assert len(counts) == 1


def test_a_secret_is_kept_replaced_moved_to_a_variable_or_removed(definer, monkeypatch):
    monkeypatch.setenv("CRM_PASSWORD", "from outside")
    url = "postgresql://ann@db.test/crm"
    connection = save(definer, url, password=" one ", options={"timeout_seconds": "5"})
    assert (opened(connection).secrets, connection.options) == ({"password": " one "}, {"timeout_seconds": 5})
    steps = [
        (url, {}, " one "),
        (url, {"password_variable": "CRM_PASSWORD"}, "from outside"),
        (url.replace("ann", "ann:two"), {}, "two"),
        (url, {"password_remove": "on"}, None),
        (url, {"password_variable": "CRM_PASSWORD"}, "from outside"),
        (url, {}, None),
    ]
    for typed, fields, secret in steps:
        connection = save(definer, typed, connection=connection, **fields)
        assert (connection.url, opened(connection).secrets.get("password")) == (url, secret)


def test_no_page_shows_a_secret_and_a_refused_form_asks_for_it_again(definer):
    secrets = {"password": "hunter2", "private_key": "hunter3\r\nkey"}
    refused = submit(definer, "sftp://host.test/in", options={"host_key": "x"}, **secrets)
    assert "The user is missing" in (page := text_of(refused))
    assert (page.count("Enter it again"), page.count("Give a public key")) == (2, 1)
    connection = save(definer, "sftp://ann@host.test/in", **secrets)
    assert opened(connection).secrets == {"password": "hunter2", "private_key": "hunter3\nkey"}
    pages = [list_url(Connection), url_of(connection), url_of(connection, "edit"), url_of(Activity.objects.first())]
    shown = content(refused) + "".join(content(definer.get(page)) for page in pages)
    assert not [secret for secret in ("hunter", *connection.sealed_secrets.values()) if secret in shown]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"token": "a", "token_variable": "A"}, "not both"),
        ({"token_variable": "$A"}, "letters, digits and underscores"),
        ({"token_variable": "HEADRACE_SECRET_KEY"}, "is not handed out"),
        ({"options": {"retries": "many"}}, "retries"),
        ({"url": "sqlite:///a.db"}, "starts with https://"),
    ],
)
def test_a_wrong_form_changes_nothing(definer, fields, reason):
    connection = save(definer, "https://crm.test")
    assert reason in text_of(submit(definer, **{"url": "https://other.test", **fields}, connection=connection))
    assert Connection.objects.get().url == "https://crm.test"


def test_a_connection_in_use_is_neither_renamed_nor_deleted(definer, solution):
    connection = save(definer, "file:///srv/drop")
    stream = add_stream(solution, "Copy", pipeline({"path": "a.csv", "connection": "crm"}, target="b.csv"))
    assert 'Used by The stream "Copy"' in read(definer, url_of(connection))
    assert "cannot be renamed" in text_of(submit(definer, connection.url, "other", connection=connection))
    assert "cannot be deleted" in said(use(definer, connection, "delete"))
    use(definer, stream, "delete"), use(definer, connection, "delete")
    assert not Connection.objects.exists()


def test_defining_needs_the_permission_and_testing_the_operator_role(definer, member):
    connection = save(definer, "file:///srv/drop")
    editor, viewer, outsider = (browsing(member(role)) for role in (Role.EDITOR, Role.VIEWER, None))
    assert offered(definer, connection) == {"Test connection", "Edit", "Delete"}
    assert (offered(editor, connection), offered(viewer, connection)) == ({"Test connection"}, set())
    assert submit(editor, "file:///srv/other", "other").status_code == 403
    assert submit(editor, "file:///srv/other", connection=connection).status_code == 403
    assert use(editor, connection, "delete").status_code == use(viewer, connection, "test").status_code == 403
    assert outsider.get(url_of(connection)).status_code == 404
    assert list(Connection.objects.values_list("url", flat=True)) == ["file:///srv/drop"]


def test_a_database_is_tested(definer):
    connection = save(definer, postgres.shared_server())
    assert '"crm": Connected to PostgreSQL' in said(use(definer, connection, "test"))


def test_testing_a_server_shows_the_key_to_pin(definer):
    connection = save(definer, sftp.server().connection("/").url)
    assert "SHA256:" in said(use(definer, connection, "test"))


def test_a_refusing_service_is_reported_without_the_secret(definer):
    with WebService(lambda request: Answer(status=401, body=b"Unknown token hunter2")) as service:
        answer = said(use(definer, save(definer, service.connection().url, token="hunter2"), "test"))
    assert service.requests[0].headers["Authorization"] == "Bearer hunter2"
    assert "401" in answer
    assert "hunter2" not in answer
