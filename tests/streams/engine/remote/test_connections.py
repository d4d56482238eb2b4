import json
import subprocess
import sys
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streams.engine.connections import KINDS, check, probe, split_secrets
from streams.engine.contract import Connection, StepFailure
from streams.engine.redaction import redact
from tests.streams.engine.support import chain

passwords = st.text(st.characters(codec="utf-8", exclude_categories=["Cc", "Z"]) | st.sampled_from("@:/?#%&+ '\"\\"))
seeded = settings(derandomize=True, deadline=None, max_examples=150)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.label)
def test_each_kinds_example_can_be_saved_and_its_options_are_described(kind):
    assert check(kind.example, {}, kind.secret_names) == []
    assert all(field.description for field in kind.options.model_fields.values())


@pytest.mark.parametrize(
    ("pasted", "url", "secrets"),
    [
        (
            " postgresql://ann:p%40ss@db:5433/crm?sslmode=require\n",
            "postgresql://ann@db:5433/crm?sslmode=require",
            "p@ss",
        ),
        ("postgres:///crm?host=/run/pg&password=a%26b", "postgres:///crm?host=/run/pg", "a&b"),
        ("mariadb://ann:p@ss:x@[::1]/crm", "mariadb://ann@[::1]/crm", "p@ss:x"),
        ("sftp://ann:pw@drop/~/in", "sftp://ann@drop/~/in", "pw"),
        ("https://:key@api.example.com/v1", "https://api.example.com/v1", "key"),
        ("s3://id:a%2Fb@bucket/in", "s3://bucket/in", {"access_key_id": "id", "secret_access_key": "a/b"}),
        ("sqlite:///a@b.db", "sqlite:///a@b.db", {}),
    ],
)
def test_secrets_pasted_with_a_url_are_taken_out(pasted, url, secrets):
    secrets = {"password": secrets} if isinstance(secrets, str) else secrets
    assert split_secrets(pasted) == (url, secrets)
    assert check(url, {}, secrets) == []


@seeded
@given(passwords, st.sampled_from(["postgresql", "sftp", "https", "s3"]))
def test_V8_a_password_pasted_without_encoding_is_never_stored_or_repeated(punctuation, scheme):
    url, _ = split_secrets(f"{scheme}://ann:12{punctuation}xyzzy@host/place")
    faults = check(url, {}, ())
    assert faults or "xyzzy" not in url
    assert "xyzzy" not in str(faults)


@pytest.mark.parametrize(
    ("url", "options", "place", "words"),
    [
        ("ftp://host", {}, "url", "Start the URL with"),
        ("/srv/drop", {}, "url", "Start the URL with"),
        ("file://srv/drop", {}, "url", "three slashes"),
        ("sqlite:///", {}, "url", "three slashes"),
        ("https://api.example.com/v1?api_key=1", {}, "url", "nothing after"),
        ("https:///v1", {}, "url", "host is missing"),
        ("https://a..b/v1", {}, "url", "malformed"),
        ("mysql://db:port/crm", {}, "url", "port"),
        ("postgresql://db/crm?sslpassword=1", {}, "url", "as a secret"),
        ("sftp://drop/in", {}, "url", "user is missing"),
        ("s3://minio:9000/bucket", {}, "url", '"endpoint"'),
        ("s3://bucket", {"endpoint": "https://a:b@s3.example.com"}, "options.endpoint", "without user"),
        ("s3://bucket", {"password": "x"}, "options.password", "Unknown key"),
        ("sftp://ann@drop", {"host_key": "yes"}, "options.host_key", "fingerprint"),
        ("sftp://ann@drop", {"timeout_seconds": 0}, "options.timeout_seconds", "greater than 0"),
        ("https://example.com", {"auth": "header"}, "options", "go together"),
        ("https://example.com", {"headers": {"Authorization": "Bearer x"}}, "options", "shown and exported"),
        ("https://example.com", {"headers": {"X-A": "1\r\nX-B: 2"}}, "options", "one line"),
        ("https://example.com", {"headers": {"Content-Length": "0"}}, "options", "sets itself"),
    ],
)
def test_a_fault_has_its_place_and_cause(url, options, place, words):
    [fault] = check(url, options, ())
    assert (fault.place, words in fault.message) == (place, True)


def test_an_unknown_secret_is_refused_naming_the_known_ones():
    [fault] = check("https://example.com", {}, ["api_key"])
    assert (fault.place, "token, password" in fault.message) == ("secrets.api_key", True)


@seeded
@given(passwords.map(lambda text: f"x{text}y"))
def test_V8_a_password_is_masked_however_it_is_spelled(password):
    spellings = [password, quote(password), quote_plus(password), json.dumps(password)[1:-1], repr(password)[1:-1]]
    spellings.append(json.dumps(password, ensure_ascii=False)[1:-1])
    assert {redact(f"<{spelling}>", {"password": password}) for spelling in spellings} == {"<[secret]>"}


def test_V8_longer_secrets_and_single_lines_of_a_key_are_masked_whole():
    key = "-----BEGIN KEY-----\nb3BlbnNzaC1rZXktdjEAAAAA\nab\n"
    text = "p/w p%2fw-2 b3BlbnNzaC1rZXktdjEAAAAA table"
    assert redact(text, ["p/w", "p/w-2", key, ""]) == "[secret] [secret] [secret] table"


def test_a_missing_folder_is_not_taken_for_an_empty_one(engine):
    connection = Connection("drop", (engine.home / "not mounted").as_uri())
    engine.configure(connections={"drop": connection})
    with pytest.raises(StepFailure, match="Create or mount it"):
        probe(connection, engine.context)
    with pytest.raises(StepFailure, match="Create or mount it"):
        engine.run(chain({"path": "*.csv", "connection": "drop", "read": "new"}, target="{run}.csv"))


@pytest.mark.parametrize(
    ("source", "url", "message"),
    [({"path": "a.csv"}, "http://127.0.0.1", "holds no files"), ({"kind": "http"}, "sqlite:///a.db", "kind HTTP")],
)
def test_a_connection_of_another_kind_is_named(engine, source, url, message):
    engine.configure(connections={"crm": Connection("crm", url)})
    with pytest.raises(StepFailure, match=f'"crm".*{message}'):
        engine.run(chain({**source, "connection": "crm"}))


def test_a_missing_extra_gives_the_command_that_installs_it(engine, monkeypatch):
    monkeypatch.setitem(sys.modules, "paramiko", None)
    with pytest.raises(StepFailure, match=r"-m pip install 'paramiko>=[\d.]+'$"):
        probe(Connection("drop", "sftp://ann@127.0.0.1"), engine.context)


def test_workers_and_forms_load_no_client_library():
    script = """
import sys, streams.engine.redaction
assert "pydantic" not in sys.modules
import streams.engine.connections, streams.engine.sources.http, streams.engine.targets.http
print(*{"httpx", "botocore", "paramiko", "duckdb", "pyarrow", "django"} & set(sys.modules), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == ""
