import pytest

from streams.definitions.models import Role
from tests.api.support import Api
from tests.support import add_stream, pipeline, write


@pytest.fixture
def at(solution):
    return f"solutions/{solution.pk}/"


def test_files_are_uploaded_listed_downloaded_and_deleted(api, at, member):
    operator = Api(member(Role.OPERATOR))
    for name in ("b.csv", "a.csv", "C.csv"):
        assert operator.put(f"{at}file/?path=inbox/{name}", b"id\n\xff", 201)["size"] == 4
    assert api.names(f"{at}files/?path=inbox&page_size=2") == ["C.csv", "a.csv", "b.csv"]
    assert "already exists" in operator.put(f"{at}file/?path=inbox/a.csv", b"new", 409)["detail"]
    operator.put(f"{at}file/?path=inbox/a.csv&replace=1", b"new", 403)
    assert api.send("GET", f"{at}file/?path=inbox/a.csv").getvalue() == b"id\n\xff"
    api.delete(f"{at}file/?path=inbox/a.csv", 204)
    api.get(f"{at}file/?path=inbox/a.csv", 404)
    assert api.post(f"{at}folders/", {"path": "out"})["is_folder"]


def test_an_upload_past_the_limit_is_refused_and_leaves_nothing(api, at, solution, settings):
    settings.MOST_UPLOAD_BYTES = 1_000_000
    assert "at most 1 MB" in api.put(f"{at}file/?path=inbox/a.csv", b"x" * 1_000_001, 400)["detail"]
    assert list(solution.folder.iterdir()) == []


def test_records_are_previewed_and_columns_proposed(api, at, solution):
    write(solution, "a.csv", "id,amount\n007,1.50\n008,x\n")
    add_stream(solution, "Copy", pipeline({"path": "a.csv", "columns": {"amount": "decimal(9,2)"}}, target="b.csv"))
    assert len(api.get(f"{at}file/preview/?path=a.csv")["records"]) == 2
    preview = api.post(f"{at}preview/", {"stream": "Copy", "element": "in"})
    assert preview["records"] == [{"id": "007", "amount": "1.50"}]
    assert [(reject["line"], reject["field"]) for reject in preview["rejects"]] == [(3, "amount")]
    proposed = api.post(f"{at}propose-columns/", {"source": {"kind": "file", "path": "a.csv"}})
    assert proposed == {"columns": {"id": "text", "amount": "text"}}
