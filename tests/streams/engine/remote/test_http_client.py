import email.utils
import gzip
import socket
import time
from base64 import b64encode
from contextlib import closing, suppress
from dataclasses import replace
from threading import Thread
from urllib.parse import quote

import httpx
import pytest

from streams.engine.connections import probe
from streams.engine.contract import Connection, StepFailure
from streams.engine.http.client import Service
from tests.servers.http import HANG_UP, Answer, WebService
from tests.servers.support import server_certificate, silent_port
from tests.streams.engine.support import chain

TOKEN = {"token": "t0k/en+="}


def get(connection):
    with closing(Service(connection)) as service:
        return service.get(service.url("usage"))


def redirect(to, **headers):
    return Answer(status=302, headers={"Location": to, **headers})


def test_bearer_header_and_basic_auth(api):
    get(api.connection(secrets={"token": "abc\n"}, headers={"Accept": "application/vnd.x"}))
    get(api.connection(secrets=TOKEN, header="X-API-Key"))
    get(Connection("api", api.url.replace("//", "//ann%40x@"), {}, {"password": "p:ä"}))
    get(api.connection(secrets={"password": "key"}))
    basic = [f"Basic {b64encode(pair.encode()).decode()}" for pair in ("ann@x:p:ä", "key:")]
    assert [request.headers["Authorization"] for request in api.requests] == ["Bearer abc", None, *basic]
    assert api.requests[0].headers.get_all("Accept") == ["application/vnd.x"]
    assert api.requests[1].headers["X-API-Key"] == TOKEN["token"]


@pytest.mark.parametrize(
    ("secrets", "message"), [({}, 'needs the secret "token"'), ({"token": "a\r\nX-Role: admin"}, "one line of ASCII")]
)
def test_an_unusable_token_sends_nothing(api, secrets, message):
    with pytest.raises(StepFailure, match=message):
        get(api.connection(auth="bearer", secrets=secrets))
    assert api.requests == []


def test_a_redirect_on_the_same_host_keeps_the_credentials(api):
    api.answer_in_turn(redirect(api.url.replace("//", "//other:pw@") + "/v2/usage"), "moved")
    assert get(api.connection(secrets=TOKEN)).body == b"moved"
    assert api.requests[1].headers["Authorization"] == f"Bearer {TOKEN['token']}"


def test_a_redirect_to_another_host_is_not_followed(api, elsewhere):
    api.answer_in_turn(redirect(elsewhere.url))
    with pytest.raises(StepFailure, match=f"another host, {elsewhere.url}.*other_hosts"):
        get(api.connection(secrets=TOKEN))
    assert elsewhere.requests == []


def test_a_next_link_to_another_host_is_not_followed(api, elsewhere, engine):
    api.answer_in_turn({"data": [], "next": elsewhere.url})
    engine.configure(connections={"api": api.connection(secrets=TOKEN)})
    source = {"kind": "http", "connection": "api", "records": "data", "paging": {"by": "next_link", "field": "next"}}
    with pytest.raises(StepFailure, match="another host"):
        engine.run(chain(source))
    assert elsewhere.requests == []


@pytest.mark.parametrize("auth", [{}, {"header": "X-API-Key"}])
def test_an_allowed_other_host_gets_no_credentials(api, elsewhere, auth):
    api.answer_in_turn(redirect(elsewhere.url, **{"Set-Cookie": "session=1"}))
    get(api.connection(secrets=TOKEN, other_hosts=[elsewhere.url], headers={"X-Tenant": "7"}, **auth))
    assert set(elsewhere.requests[0].headers) == {"Host", "Accept", "Accept-Encoding", "User-Agent"}


def test_a_link_never_drops_from_https_to_http():
    with closing(Service(Connection("api", "https://127.0.0.1/v1"))) as service:
        assert service.link(service.url(""), "http://127.0.0.1/v1?p=2") == httpx.URL("https://127.0.0.1/v1?p=2")


def test_endless_redirects_end(api):
    api.answer_in_turn(redirect("/v1/usage"))
    with pytest.raises(StepFailure, match="redirects more than 10 times"):
        get(api.connection())


def test_only_the_connections_own_proxy_is_used(api, elsewhere, monkeypatch):
    monkeypatch.setenv("http_proxy", elsewhere.url)
    monkeypatch.setenv("no_proxy", "")
    get(api.connection())
    get(api.connection(proxy=elsewhere.url))
    assert [request.path for request in api.requests + elsewhere.requests] == ["/v1/usage", f"{api.url}/v1/usage"]


def test_retry_after_is_honoured_as_seconds_or_as_a_date(api, waits):
    later = email.utils.formatdate(time.time() + 120, usegmt=True)
    api.answer_in_turn(Answer(b"", 429, {"Retry-After": 7}), Answer(b"", 503, {"Retry-After": later}), "ok")
    assert get(api.connection()).body == b"ok"
    assert waits == [7, pytest.approx(120, abs=10)]


def test_faults_are_retried_with_growing_waits_and_then_named(api, waits, notes):
    cut_short = Answer(b"[", headers={"Content-Length": 9, "Connection": "close"})
    api.answer_in_turn(HANG_UP, cut_short, Answer(b"", 500, {"Retry-After": "soon"}), Answer("no upstream", 502))
    with pytest.raises(StepFailure, match=r"502 Bad Gateway: no upstream\. It was tried 4 times"):
        get(api.connection(retries=3))
    assert 0 < waits[0] < waits[1] < waits[2]
    assert len(notes) == 3


def test_a_very_long_retry_after_fails_instead_of_holding_a_worker(api, waits):
    api.answer_in_turn(Answer(b"", 429, {"Retry-After": 86400}))
    with pytest.raises(StepFailure, match="wait of 86,400 s"):
        get(api.connection())
    assert waits == []


def test_R5_a_silent_server_fails_the_step_in_time():
    with silent_port() as port, pytest.raises(StepFailure, match=r"did not answer within 0\.1 s"):
        get(Connection("api", f"http://127.0.0.1:{port}", {"timeout_seconds": 0.1, "retries": 0}))


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 200 OK\r\nX-Slow:"])
def test_R5_a_reply_that_trickles_for_ever_fails_too(start):
    def trickle():
        with suppress(OSError), listener.accept()[0] as link:
            link.send(start)
            while link.send(b" "):
                time.sleep(0.005)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=trickle, daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(StepFailure, match="did not answer"):
            get(Connection("api", url, {"timeout_seconds": 0.05, "retries": 0}))


@pytest.mark.parametrize(("layers", "message"), [(1, "is over 1 MB"), (2, "compressed more than once")])
def test_a_reply_is_limited_by_its_unpacked_size(api, monkeypatch, layers, message):
    monkeypatch.setattr("streams.engine.http.client.MOST_REPLY_BYTES", 1 << 20)
    body = gzip.compress(bytes(2 << 20))
    encoding = {"Content-Encoding": ", ".join(["gzip"] * layers)}
    api.answer_in_turn(Answer(gzip.compress(body) if layers == 2 else body, headers=encoding))
    with pytest.raises(StepFailure, match=message):
        get(api.connection())


def test_V8_a_service_that_echoes_the_credentials_does_not_leak_them(api, waits, notes):
    password = "p@ss/w:rd &1"
    api.answer = lambda request: Answer(f"{request.headers['Authorization']} {quote(password)} {password}", 500)
    with pytest.raises(StepFailure, match=r"Basic \[secret\] \[secret\] \[secret\]\.") as caught:
        get(api.connection(secrets={"password": password}, retries=1))
    assert "w:rd" not in f"{caught.value} {notes}"


def test_a_private_certificate_is_refused_until_its_authority_is_given(tmp_path, waits):
    tls, authority = server_certificate(tmp_path)
    with WebService(tls=tls) as api:
        with pytest.raises(StepFailure, match="ca_file"):
            get(api.connection(secrets=TOKEN))
        assert (api.requests, waits) == ([], [])
        assert get(api.connection(ca_file=str(authority))).status == 200


def test_testing_a_connection_says_how_much_it_proves(api, engine):
    api.answer_in_turn(Answer(), Answer(status=404), Answer(status=401), Answer(status=503))
    connection = replace(api.connection(), secrets=TOKEN)
    assert probe(connection, engine.context) == f"{api.url}/v1 answered 200 OK."
    assert "does not prove the credentials" in probe(connection, engine.context)
    for message in ("401 Unauthorized.*credentials", "503.*tried once"):
        with pytest.raises(StepFailure, match=message):
            probe(connection, engine.context)
