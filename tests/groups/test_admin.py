"""Create group, Edit, Ungroup and the Streams view."""

import re

import pytest

from groups.admin import streams_view
from groups.models import Group
from groups.operations import edit_group
from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.models import Role, Stream
from streams.definitions.solutions import create_solution
from streams.runs import operations
from streams.runs.schedules.operations import publish_schedule
from tests.console import browsing, content, offered, read, said, text_of, use, use_on_many
from tests.support import add_group, add_stream, run_to_end, shell

DAILY = {"unit": "day", "every": 1}


@pytest.fixture
def editor(member):
    return browsing(member(Role.EDITOR))


@pytest.fixture
def nightly(solution):
    return add_group(solution, "Nightly", Rate=shell("true"), Invoice=shell("true"))


def streams(solution, *names):
    return [add_stream(solution, name, shell("true")) for name in names]


def ids(chosen):
    return [stream.pk for stream in chosen]


def rows_of(client, url):
    return re.findall(r'<th scope="row">.*?<a href=[^>]*>(.*?)</a>', content(client.get(url)))


def test_create_group_starts_from_the_selection_and_keeps_the_order_given(editor, solution, nightly):
    a, b, c, scheduled = streams(solution, "A", "B", "C", "Scheduled")
    publish_schedule(scheduled, DAILY, by=COMMAND_LINE)
    chosen = use_on_many(editor, [a, b, nightly.streams()[0]], "create_group")
    assert '"Rate" is already in the group "Nightly"' in said(chosen)
    page = editor.get(chosen.url)
    assert page.context["form"].chosen() == [a, b]
    assert [entry[1:] for entry in page.context["others"]] == [("C", ""), ("Scheduled", "has a schedule")]
    said(editor.post(chosen.url, {"name": "Monthly", "streams": ids([c, b, a])}))
    assert Group.objects.get(name="Monthly").streams() == [c, b, a]


def test_a_selection_for_a_group_is_two_or_more_of_one_solution(admin_client, solution):
    [own], [other] = streams(solution, "A"), streams(create_solution("Payroll", by=COMMAND_LINE), "B")
    assert "at least two" in said(use_on_many(admin_client, [own], "create_group"))
    assert "one solution" in said(use_on_many(admin_client, [own, other], "create_group"))


def test_another_solutions_stream_cannot_be_named_into_a_group(editor, solution):
    chosen = streams(solution, "A", "B") + streams(create_solution("Payroll", by=COMMAND_LINE), "Salaries")
    page = text_of(editor.post(url_of(solution, "create_group"), {"name": "G", "streams": ids(chosen)}))
    assert "is not in this solution" in page
    assert "Salaries" not in page
    assert not Group.objects.exists()


def test_a_refused_group_keeps_its_name_and_order(editor, solution):
    a, b = streams(solution, "A", "B")
    response = editor.post(url_of(solution, "create_group"), {"name": "A", "streams": ids([b, a])})
    assert 'already has a stream named "A"' in text_of(response)
    assert response.context["form"].chosen() == [b, a]


def test_an_operator_cannot_arrange_groups(member, solution, nightly):
    operator = browsing(member(Role.OPERATOR))
    data = {"name": "New", "streams": ids(nightly.streams())}
    for url in (url_of(solution, "create_group"), url_of(nightly, "edit"), url_of(nightly, "do/ungroup")):
        assert operator.post(url, data).status_code == 403


def test_a_scheduled_group_can_be_renamed_but_not_reordered(editor, nightly):
    publish_schedule(nightly, DAILY, by=COMMAND_LINE)
    order, url = nightly.streams(), url_of(nightly, "edit")
    assert "Cancel the schedule to change them. Cancel schedule" in read(editor, url)
    refused = editor.post(url, {"name": "Daily", "streams": ids(order[::-1])})
    assert refused.context["form"].chosen() == order
    assert Group.objects.get().name == "Nightly"
    said(editor.post(url, {"name": "Daily", "streams": ids(order)}))
    assert Group.objects.get().name == "Daily"


def test_edit_does_not_undo_a_colleagues_change_unasked(editor, solution, nightly):
    order, url = nightly.streams(), url_of(nightly, "edit")
    data = {"name": "Daily", "streams": ids(order), "based_on": editor.get(url).context["form"]["based_on"].value()}
    edit_group(nightly, "Nightly", [*order, *streams(solution, "Archive")], by=COMMAND_LINE)
    warned = editor.post(url, data)
    assert "meanwhile, to: Rate, Invoice, Archive" in text_of(warned)
    assert len(nightly.streams()) == 3
    said(editor.post(url, {**data, "based_on": warned.context["form"]["based_on"].value()}))
    assert nightly.streams() == order


def test_ungroup_asks_first_and_not_during_a_run(editor, solution, nightly):
    assert {"Start", "Schedule", "Edit", "Ungroup"} <= offered(editor, nightly)
    assert "schedule" not in read(editor, url_of(nightly, "ask/ungroup"))
    publish_schedule(nightly, DAILY, by=COMMAND_LINE)
    assert "Its schedule is deleted too" in read(editor, url_of(nightly, "ask/ungroup"))
    run = operations.start(nightly, by=COMMAND_LINE)
    assert "Ungroup" not in offered(editor, nightly)
    assert "already queued" in said(use(editor, nightly, "ungroup"))
    operations.cancel(run, by=COMMAND_LINE)
    said(use(editor, nightly, "ungroup"))
    assert rows_of(editor, url_of(solution)) == ["Invoice", "Rate"]


def test_a_grouped_stream_is_not_deleted_singly_or_in_bulk(editor, solution, nightly):
    grouped = nightly.streams()[0]
    assert "Delete" not in offered(editor, grouped)
    assert 'in the group "Nightly"' in said(use(editor, grouped, "delete"))
    said(use_on_many(editor, [grouped, *streams(solution, "Loose")], "delete", confirmed="yes"))
    assert list(Stream.objects.values_list("name", flat=True)) == ["Invoice", "Rate"]


def test_the_streams_view_has_groups_in_order_and_then_the_rest(editor, solution, nightly, monkeypatch):
    streams(solution, "Archive")
    run_to_end(nightly)
    url = url_of(solution)
    assert rows_of(editor, url) == ["Nightly", "Rate", "Invoice", "Archive"]
    assert re.search("2 Invoice command succeeded .* Ungrouped streams Archive command never run", read(editor, url))
    assert rows_of(editor, f"{url}?q=INVO") == ["Nightly", "Invoice"]
    monkeypatch.setattr(streams_view, "ROWS", 2)
    assert rows_of(editor, f"{url}?p=2") == ["Nightly", "Invoice", "Archive"]


def test_a_group_is_created_from_the_list_of_groups(editor, solution):
    streams = [add_stream(solution, name, shell("true")) for name in "AB"]
    assert list_url(Group, "add") in editor.get(list_url(Group)).text
    said(editor.post(list_url(Group, "add"), {"name": "Both", "streams": [stream.pk for stream in streams]}))
    assert list(Group.objects.get().streams()) == streams
