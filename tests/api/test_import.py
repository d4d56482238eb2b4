import json
import re

import pytest

from streams.definitions.models import Activity, Role, Solution, Stream
from tests.api.support import Api
from tests.installation import PROJECT
from tests.support import document, pipeline, rows, shell, succeeds, write

USAGE = {"path": "inbox/*.csv", "read": "new", "columns": {"quantity": "integer"}}
RATE = {"name": "Rate", **pipeline(USAGE, target="out/{run}.csv", max_rejects=1)}
DAILY = {"unit": "day", "every": 1}
EXAMPLE = json.loads(re.findall(r"```json\n(.*?)```", (PROJECT / "docs/document.md").read_text(), re.DOTALL)[0])


def changes(reply):
    return [(change["action"], change["name"]) for change in reply["changes"]]


def test_every_fault_of_every_section_is_listed_in_order_and_nothing_is_imported(api):
    wrong = document(
        "New",
        connections=[{"name": "crm", "url": "nonsense"}],
        streams=[RATE, {"name": "Tar", "command": "tar c"}, {**RATE, "name": "B", "schedule": {"unit": "year"}}, RATE],
        groups=[{"name": "Nightly", "streams": ["Rate", "Missing"]}],
        colour="red",
    )
    assert list(api.faults("POST", "import/", wrong)) == [
        "colour",
        "streams[1].command",
        "streams[2].schedule.unit",
        "streams[3].name",
        "groups[0].streams[1]",
        "connections[0].url",
    ]
    assert api.names("solutions/") == ["Billing"]
    assert not Stream.objects.exists()


def test_a_dry_run_gives_the_changes_of_the_import_and_leaves_no_trace(api, home):
    before = Activity.objects.count()
    tried = api.post("import/?dry_run=1", {**EXAMPLE, "solution": "New"})
    assert (tried["solution"], Solution.objects.count(), Activity.objects.count()) == (None, 1, before)
    assert tried["changes"] == api.post("import/", {**EXAMPLE, "solution": "New"})["changes"]
    assert api.names("schedules/?published=false") == ["Nightly"]


def test_a_conflict_is_refused_by_default_and_a_copy_refers_to_copies(api):
    api.post("import/", EXAMPLE)
    assert '"Nightly" already exists' in api.post("import/", EXAMPLE, 409)["detail"]
    api.post("import/?on_conflict=copy", EXAMPLE)
    assert api.one("groups/?name=Nightly (2)")["streams"] == ["Rate usage (2)", "Archive (2)", "Publish (2)"]


def test_replace_keeps_history_ledger_corrections_schedules_and_what_is_unlisted(api, solution):
    api.post("import/", document(streams=[RATE, {"name": "Unlisted", **shell("true")}]))
    write(solution, "inbox/a.csv", "quantity\n1\nx\n")
    succeeds(stream := Stream.objects.get(name="Rate"))
    api.put(f"streams/{stream.pk}/schedule/", DAILY)
    kept = [api.all(path) for path in ("ledger/", "corrections/", "schedules/")]

    def replace(**keys):
        return changes(api.post("import/?on_conflict=replace", document(streams=[{**RATE, **keys}])))

    assert replace(retries=1, schedule=DAILY) == replace(retries=2) == [("change", "Rate")]
    assert [api.all(path) for path in ("ledger/", "corrections/", "schedules/")] == kept
    succeeds(stream)
    assert rows(solution, "out/*") == [{"quantity": "1"}]
    assert [run["steps"][0]["version"] for run in api.all("runs/")] == [3, 1]
    assert api.names("streams/") == ["Rate", "Unlisted"]
    assert ("unpublish", "Rate") in replace(schedule={**DAILY, "every": 2})
    assert api.names("schedules/?published=true") == []


@pytest.mark.parametrize("role", [None, Role.OPERATOR])
def test_a_refused_import_does_not_tell_whether_the_solution_exists(member, role):
    api = Api(member(role))
    known, unknown = (api.post("import/", document(name), 403)["detail"] for name in ("Billing", "Unknown"))
    assert known.replace("Billing", "Unknown") == unknown
