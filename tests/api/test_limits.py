"""Bodies and documents past their limits, and as people really save them."""

import json

import pytest

from streams.definitions.models import Stream
from tests.support import document, pipeline

ONE = document(streams=[{"name": "Café", **pipeline("in.csv", target="out.csv")}])
FILTER = {"kind": "filter", "where": "true"}


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: " " * 20_000_001, "at most 20 MB"),
        (lambda: '{"streams": ' + "[" * 21 + "]" * 21 + "}", "20 levels"),
        (lambda: "[" * 100_000, "20 levels"),
        (lambda: document(streams=[0] * 1_000_000), "1,000,000 values"),
        (lambda: document(streams=[{"name": str(number)} for number in range(5_001)]), "5,000 entries"),
        (lambda: document(streams=[{"name": "a", "processes": [FILTER] * 1_001}]), "1,000"),
        (lambda: document(streams=[{"name": "a", "links": [{"from": "a", "to": "b"}] * 5_001}]), "5,000"),
        (lambda: document(streams=[{"name": "a" * 201}]), "200 characters"),
        (lambda: document(streams=[{"name": "a", "command": ["\0"]}]), "NUL"),
        (lambda: '{"format": "headrace/1", "streams": [], "streams": []}', "stands twice"),
        (lambda: '{"streams": [{"retries": NaN}]}', "not a finite number"),
        (lambda: '{"streams": [{"retries": ' + "9" * 5_000 + "}]}", "not JSON"),
        (lambda: '{"streams": [],\n}', "line 2"),
        (lambda: json.dumps(ONE, ensure_ascii=False).encode("cp1252"), "Save it as UTF-8"),
        (lambda: [ONE], "JSON object"),
    ],
)
def test_a_refusal_is_short_and_names_the_cause(api, make, reason):
    detail = api.post("import/", make(), 400)["detail"]
    assert reason in detail
    assert len(detail) < 300
    assert not Stream.objects.exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_document_is_the_same_however_an_editor_saved_it(api, encoding):
    api.post("import/", json.dumps(ONE, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode(encoding))
    assert api.names("streams/") == ["Café"]


@pytest.mark.parametrize("query", ["dryrun=1", "dry_run=maybe", "dry_run=1&dry_run=0", "on_conflict=merge"])
def test_a_mistyped_parameter_imports_nothing(api, query):
    assert list(api.faults("POST", f"import/?{query}", ONE)) == [query.partition("=")[0]]
    assert not Stream.objects.exists()
