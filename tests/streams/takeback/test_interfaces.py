"""The same operations in the admin, over REST and on the command line."""

import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from streams.definitions.admin.pages import url_of
from streams.definitions.models import Role
from streams.runs import operations as runs
from streams.runs.models import LedgerLine, Run
from streams.takeback.models import Trace
from tests.api.support import Api
from tests.console import browsing, content, read, said, text_of, use
from tests.streams.corrections.support import deliver, delivered
from tests.streams.takeback.support import ask, cursor_stream, ledger, loads, reader, step_of, take_back, usage
from tests.streams.takeback.test_cursors import MERGING, arrive
from tests.support import finish, succeeds, work


@pytest.fixture
def wrong(solution):
    """A run that read a good file and a wrong one, and whose output another stream has read."""
    deliver(solution, "a,1", name="good")
    run = loads(usage(solution), "<b>wrong", "b,200")
    succeeds(reader(solution))
    return run


@pytest.fixture
def operator(member):
    return member(Role.OPERATOR)


def command(*arguments):
    call_command(*map(str, arguments), stdout=(out := StringIO()))
    return out.getvalue()


def both_outputs(solution):
    return delivered(solution) + delivered(solution, "onward/*.csv")


def test_the_page_previews_and_takes_back_what_is_ticked(solution, wrong, operator, member):
    client, page, later = browsing(operator), url_of(step_of(wrong), "take_back"), Trace.objects.last().step_id
    assert page in content(client.get(url_of(wrong)))
    assert browsing(member(Role.VIEWER)).get(page).status_code == 403
    assert "in/<b>wrong.csv in/good.csv" in (shown := read(client, page))
    assert f'It read "out/{wrong.pk}.csv"' in shown
    choices = {"wrong": 0, "later": later, "reload": "on", "reason": "Test data"}
    assert "More later runs depend on it" in text_of(client.post(page, choices))
    assert "This field is required" in text_of(client.post(page, {**choices, "shown": later, "reason": ""}))
    assert "Taking back" in said(client.post(page, {**choices, "shown": later}))
    work()
    assert both_outputs(solution) == ["a,1", "a,1"]
    assert "Taken back by operator" in read(client, url_of(wrong))
    assert "taken back, and not in the totals" in read(client, url_of(wrong.job.stream, "audit"))
    assert "was taken back in run" in said(client.get(page))


def test_home_shows_a_failed_take_back_and_a_doubtful_result_until_they_are_dealt_with(solution, wrong, operator):
    client, left = browsing(operator), Trace.objects.last().step
    undoing = ask(wrong, wrong=["in/<b>wrong.csv"], later=[], accept_irreversible=True)
    (solution.folder / "in/good.csv").unlink()
    finish(undoing)
    assert "Usage, reload failed" in read(client, "/admin/")
    assert f'"Reader" in run {left.run_id} in doubt' in read(client, "/admin/")
    runs.dismiss(Run.objects.first(), "Gone for good", by=operator)
    use(client, left, "accept_doubt")
    assert "Nothing needs a person" in read(client, "/admin/")


def test_the_ledger_tab_lists_files_and_has_one_read_again(solution, wrong, operator):
    client, tab = browsing(operator), url_of(wrong.job.stream, "ledger")
    take_back(wrong, wrong="all", later="all")
    assert "in/good.csv taken back" in read(client, tab)
    assert "wrong.csv" not in read(client, f"{tab}?q=GOOD")
    use(client, LedgerLine.objects.get(name="in/good.csv"), "read_again")
    assert "in/good.csv to be read" in read(client, tab)


def test_rest_previews_takes_back_and_reads_again(solution, wrong, operator, member):
    api, path = Api(operator), f"runs/{wrong.pk}/take-back/"
    Api(member(Role.VIEWER)).post(path, {"reason": "Test data"}, 403)
    Api(member(None)).post(f"{path}preview/", status=404)
    preview = api.post(f"{path}preview/", {"wrong": ["in/<b>wrong.csv"]})
    assert [each["wrong"] for each in preview["deliveries"]] == [True, False]
    assert [(each["name"], each["reloads"]) for each in preview["later"]] == [("Reader", True)]
    assert list(api.faults("POST", path, {"reason": "Test data"})) == ["wrong"]
    assert list(api.faults("POST", path, {"reason": "Test data", "wrong": "all", "later": [0]})) == ["later"]
    run = api.post(path, {"reason": "Test data", "wrong": "all", "later": [preview["later"][0]["step"]]}, 201)
    work()
    assert api.get(f"runs/{wrong.pk}/")["steps"][0]["taken_back_in"] == run["id"]
    api.post(path, {"reason": "Again"}, 409)
    line = api.one(f"ledger/?stream={wrong.job_id}&state=taken_back&name=in/good.csv")
    assert api.post(f"ledger/{line['id']}/read-again/")["state"] == "approved"
    assert api.post(f"ledger/{line['id']}/skip/")["state"] == "taken_back"


def test_the_command_previews_and_then_does_all_of_it_without_a_worker(solution, wrong):
    chosen = ("take_back", "Billing", wrong.pk, "--wrong", "in/<b>wrong.csv")
    assert "Is read again: in/good.csv" in command(*chosen, "--dry-run")
    assert len(json.loads(command(*chosen, "--dry-run", "--json"))["later"]) == 1
    with pytest.raises(CommandError, match="Give --later all"):
        command(*chosen, "--reason", "Test data")
    command(*chosen, "--reason", "Test data", "--later", "all")
    assert both_outputs(solution) == ["a,1", "a,1"]
    assert "to be read" in command("ledger", "Billing", "Usage", "--read-again", "in/<b>wrong.csv")
    assert ledger()["in/<b>wrong.csv"] == "approved"


def test_a_cursor_is_shown_and_set_in_all_three(solution, crm, operator):
    stream, client, api = cursor_stream(solution, crm, MERGING), browsing(operator), Api(operator)
    arrive(crm, stream, 1, 2, 3, 4)
    tab = url_of(stream, "ledger")
    assert "Set back Column id Stands at 4" in read(client, tab)
    assert "rows would be lost" in text_of(client.post(f"{tab}cursor/?source=in", {"value": "5"}))
    assert "The cursor is set" in said(client.post(f"{tab}cursor/?source=in", {"value": "3"}))
    assert api.get(f"streams/{stream.pk}/cursors/")["cursors"][0]["value"] == "3"
    assert api.post(f"streams/{stream.pk}/cursors/", {"value": "2"})["cursors"][0]["value"] == "2"
    assert command("ledger", "Billing", "Calls", "--cursor", "1") == 'The cursor of "in" stands at 1.\n'
