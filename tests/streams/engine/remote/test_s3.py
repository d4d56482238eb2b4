import time
from dataclasses import replace

import pytest

from streams.engine.connections import probe
from streams.engine.contract import Connection, StepFailure
from tests.servers import s3
from tests.servers.http import Answer
from tests.servers.support import silent_port
from tests.streams.engine.remote.support import names, staged

pytest.importorskip("botocore")
s3_client = pytest.importorskip("streams.engine.stores.s3_client")

EMPTY_LISTING = "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"


class Crash(BaseException):
    pass


@pytest.fixture
def place():
    return s3.server().place()


def before_request(store, operation, action):
    def act(**_):
        action()

    store._client.meta.events.register(f"before-send.s3.{operation}", act)


def crash():
    raise Crash


def crashed_before(operation, store):
    staged(store, "a.csv")
    before_request(store, operation, crash)
    with pytest.raises(Crash):
        store.publish("a.csv", overwrite=False)


def abort_uploads(place):
    for upload in place.uploads():
        place.server.client.abort_multipart_upload(Bucket=s3.BUCKET, Key=upload["Key"], UploadId=upload["UploadId"])


def test_D3_a_crash_just_before_the_file_appears_is_made_good(place, store_at):
    crashed_before("CompleteMultipartUpload", store_at(place.connection()))
    store_at(place.connection()).publish("a.csv", overwrite=False)
    assert (place.get("a.csv"), place.leftovers()) == (b"new", [])


@pytest.mark.parametrize("collected", [True, False])
def test_D3_a_crash_just_after_the_file_appears_delivers_it_once(place, store_at, collected):
    crashed_before("DeleteObject", store_at(place.connection()))
    if collected:
        place.delete("a.csv")
    store_at(place.connection()).publish("a.csv", overwrite=False)
    assert place.names() == ([] if collected else ["a.csv"])


def test_an_upload_that_the_bucket_removed_is_not_taken_for_delivered(place, store_at):
    store = staged(store_at(place.connection()), "a.csv")
    abort_uploads(place)
    with pytest.raises(StepFailure, match="may not have been delivered"):
        store.publish("a.csv", overwrite=True)


def test_an_upload_that_expired_during_a_blocked_commit_is_not_taken_for_delivered(place, store_at, monkeypatch):
    crashed_before("CompleteMultipartUpload", store_at(place.connection()))
    abort_uploads(place)
    monkeypatch.setattr("streams.engine.stores.s3.UPLOAD_LASTS_SECONDS", 0)
    with pytest.raises(StepFailure, match="may not have been delivered"):
        store_at(place.connection()).publish("a.csv", overwrite=False)


def test_a_file_that_arrives_at_the_last_moment_is_not_overwritten(place, store_at):
    store = staged(store_at(place.connection()), "a.csv")
    before_request(store, "CompleteMultipartUpload", lambda: place.put("a.csv", b"theirs"))
    with pytest.raises(StepFailure, match="already exists"):
        store.publish("a.csv", overwrite=False)
    assert place.get("a.csv") == b"theirs"


def test_a_broken_upload_is_cleared_up(place, store_at):
    store = store_at(place.connection())
    before_request(store, "UploadPart", crash)
    with pytest.raises(Crash):
        staged(store, "out/a.csv")
    assert place.uploads()
    store_at(place.connection()).discard("out")
    assert place.leftovers() == []


def test_a_folder_made_in_a_console_is_no_file(place, store_at):
    place.put("in/", b"")
    place.put("in/a.csv", b"x")
    assert names(store_at(place.connection())) == ["in/a.csv"]


def test_V8_a_wrong_key_is_named_but_not_shown(place, engine):
    wrong = replace(place.connection(), secrets={**s3.SECRETS, "secret_access_key": "wr0ng/k+y"})
    with pytest.raises(StepFailure, match=r'"drop".*SignatureDoesNotMatch.*secret_access_key') as caught:
        probe(wrong, engine.context)
    assert "wr0ng" not in str(caught.value)


def test_half_a_pair_of_keys_is_refused(place, engine):
    with pytest.raises(StepFailure, match="Give both"):
        probe(replace(place.connection(), secrets={"access_key_id": "only"}), engine.context)


def test_a_missing_bucket_is_not_taken_for_an_empty_one(place, store_at):
    store = store_at(replace(place.connection(), url="s3://absent/in"))
    for use in (lambda: names(store), lambda: store.stat("a.csv"), lambda: store.publish("a.csv", overwrite=True)):
        with pytest.raises(StepFailure, match="NoSuchBucket"):
            use()


def test_the_machines_own_aws_settings_are_never_used(api, elsewhere, engine, monkeypatch):
    api.answer_in_turn(Answer(EMPTY_LISTING))
    for name in ("AWS_ENDPOINT_URL", "AWS_EC2_METADATA_SERVICE_ENDPOINT", "http_proxy"):
        monkeypatch.setenv(name, elsewhere.url)
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_PROFILE"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("AWS_DEFAULTS_MODE", "auto")  # This one makes botocore ask the instance for its region.
    monkeypatch.setenv("no_proxy", "")
    s3_client._session.cache_clear()
    probe(Connection("drop", "s3://bucket", {"endpoint": api.url}), engine.context)
    assert [request.headers["Authorization"] for request in api.requests] == [None]
    assert elsewhere.requests == []


def test_a_busy_service_is_asked_again(api, engine, monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda seconds: None)
    api.answer_in_turn(Answer("<Error><Code>SlowDown</Code></Error>", 503), Answer(EMPTY_LISTING))
    assert "no files" in probe(Connection("drop", "s3://bucket", {"endpoint": api.url}, s3.SECRETS), engine.context)


def test_R5_a_silent_server_fails_the_step_in_time(engine, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    with silent_port() as port:
        options = {"endpoint": f"http://127.0.0.1:{port}", "timeout_seconds": 0.1}
        with pytest.raises(StepFailure, match=r"did not answer within 0\.1 s"):
            probe(Connection("drop", "s3://bucket", options, s3.SECRETS), engine.context)
