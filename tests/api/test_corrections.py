import pytest

from tests.support import add_stream, pipeline, rows, succeeds, work, write

SOURCE = {"path": "inbox/*.csv", "read": "new", "columns": {"amount": "decimal(30,2)"}}


@pytest.fixture
def ids(api, solution):
    write(solution, "inbox/a.csv", "account,amount\n001,1.00\n002,2 each\n003,3 each\n004,4,too many\n")
    succeeds(add_stream(solution, "Rate", pipeline(SOURCE, target="out/{run}.csv", max_rejects=9)))
    return [entry["id"] for entry in sorted(api.all("corrections/?name=Rate"), key=lambda entry: entry["line"])]


def delivered(solution):
    return {row["account"]: row["amount"] for row in rows(solution, "out/*")}


def test_v2_a_json_number_keeps_every_digit(api, ids, solution):
    edited = api.patch(f"corrections/{ids[0]}/", '{"record": {"amount": 12345678901234567.89}}')
    assert edited["record"] == {"account": "002", "amount": "12345678901234567.89"}
    assert edited["original"]["amount"] == "2 each"
    api.post("corrections/set/", f'{{"ids": [{ids[1]}], "field": "amount", "value": 98765432109876543210.10}}')
    api.patch(f"corrections/{ids[2]}/", {"record": {"raw": "004,4"}})
    assert api.post("corrections/reprocess/", {"ids": ids}, 201)["status"] == "queued"
    assert "locked" in api.patch(f"corrections/{ids[0]}/", {"record": {"amount": 1}}, 409)["detail"]
    work()
    assert delivered(solution) == {
        "001": "1.00",
        "002": "12345678901234567.89",
        "003": "98765432109876543210.10",
        "004": "4.00",
    }
    assert api.all("corrections/") == []
    assert len(api.all("corrections/?status=resolved")) == 3
    assert [change["action"] for change in api.all(f"corrections/{ids[0]}/history/")] == ["edited", "delivered"]


def test_a_field_is_set_by_an_expression_after_a_preview(api, ids):
    assignment = {"ids": ids[:2], "field": "amount", "expression": "replace(amount, ' each', '')"}
    values = api.post("corrections/set/preview/", assignment)["values"]
    assert [(each["before"], each["after"]) for each in values] == [("2 each", "2"), ("3 each", "3")]
    assert len(api.all("corrections/?search=each")) == 2
    assert api.post("corrections/set/", assignment) == {"count": 2}
    assert api.get(f"corrections/{ids[1]}/")["record"]["amount"] == "3"


def test_records_are_counted_downloaded_discarded_and_reopened(api, ids):
    assert [each["count"] for each in api.get("corrections/errors/")["errors"]] == [2, 1]
    assert api.send("GET", "corrections/workbook/?name=Rate").getvalue().startswith(b"PK")
    assert api.post("corrections/discard/", {"ids": ids[:2], "note": "Test traffic."}) == {"count": 2}
    assert api.one("corrections/")["id"] == ids[2]
    assert api.post("corrections/reopen/", {"ids": ids[:1]}) == {"count": 1}


def test_a_wrong_edit_changes_nothing(api, ids):
    path = f"corrections/{ids[0]}/"
    entry = api.get(path)
    assert list(api.faults("PATCH", path, {"record": {"amount": "2", "amuont": "2"}})) == ["record.amuont"]
    assert list(api.faults("PATCH", path, {"record": {"amount": [2]}})) == ["record.amount"]
    assert list(api.faults("POST", "corrections/set/", {"ids": ids[:1], "field": "amount"})) == [""]
    api.patch(path, {"record": {"amount": "2"}, "revision": "earlier"}, 409)
    assert api.get(path) == entry
