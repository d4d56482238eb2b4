"""What the console's base promises for every page: scope, roles, and writes only through operations."""

import re
from datetime import timedelta

import pytest
from django.contrib import admin
from django.contrib.auth.models import Group, Permission
from django.test import Client

from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin import controls, widgets
from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.models import Activity, Member, Role, Solution, Stream
from streams.definitions.solutions import create_solution
from tests.console import browsing, offered, read, said, text_of, use, use_on_many
from tests.support import add_stream, shell


@pytest.fixture
def stream(solution):
    return add_stream(solution, "Rate", shell("true"))


@pytest.fixture
def foreign(solution):
    return add_stream(create_solution("Payroll", by=COMMAND_LINE), "Salaries", shell("true"))


@pytest.fixture
def editor(member):
    return browsing(member(Role.EDITOR))


def test_another_solutions_object_is_not_found(editor, foreign):
    for url in (url_of(foreign), url_of(foreign, "ask/rename"), url_of(foreign.solution, "members")):
        assert editor.get(url).status_code == 404
    assert use(editor, foreign, "delete").status_code == 404
    use_on_many(editor, [foreign], "delete", confirmed="yes", select_across=1)
    assert Stream.objects.filter(pk=foreign.pk).exists()


def test_lists_searches_and_filters_show_only_the_members_solutions(member, stream, foreign):
    actor = member(Role.VIEWER)
    Member.objects.create(solution=create_solution("Rating", by=COMMAND_LINE), user=actor.user)
    client = browsing(actor)
    assert re.search("Solution .* Billing Rating .* Rate", read(client, list_url(Stream)))
    for query in ({}, {"q": "Sal"}, {"solution__id__exact": foreign.solution_id}):
        for model in (Stream, Solution):
            assert not re.search("Payroll|Salaries", text_of(client.get(list_url(model, **query), follow=True)))


def test_autocomplete_offers_only_the_members_solutions(editor, foreign):
    field = {"app_label": "definitions", "model_name": "job", "field_name": "solution"}
    assert [each["text"] for each in editor.get("/admin/autocomplete/", field).json()["results"]] == ["Billing"]


def test_djangos_model_permissions_give_nothing(member, stream):
    outsider = member(None)
    outsider.user.user_permissions.set(Permission.objects.filter(codename__endswith="_stream"))
    client = browsing(outsider)
    assert client.get(list_url(Stream)).status_code == 403
    assert client.get(url_of(stream)).status_code == 404
    assert "not a member of any solution" in read(client, "/admin/")


@pytest.mark.parametrize(
    ("role", "expected"),
    [(Role.VIEWER, set()), (Role.OPERATOR, {"Start"}), (Role.EDITOR, {"Start", "Rename", "Delete"})],
)
def test_buttons_follow_the_role(member, stream, role, expected):
    assert offered(browsing(member(role)), stream) & {"Start", "Rename", "Delete"} == expected


def test_a_control_needs_its_role_in_the_objects_own_solution(member, stream, foreign):
    actor = member(Role.EDITOR)
    Member.objects.create(solution=foreign.solution, user=actor.user, role=Role.OPERATOR)
    client = browsing(actor)
    assert use(client, foreign, "delete").status_code == 403
    message = said(use_on_many(client, [stream, foreign], "delete", confirmed="yes"))
    assert message == 'Deleted "Rate". Left out "Salaries": This needs the editor role in the solution.'
    assert list(Stream.objects.all()) == [foreign]


def test_only_a_confirmed_post_with_its_token_deletes(member, stream):
    actor = member(Role.EDITOR)
    client, strict = browsing(actor), Client(enforce_csrf_checks=True)
    strict.force_login(actor.user)
    assert client.get(url_of(stream, "do/delete"), {"confirmed": "yes"}).status_code == 405
    assert use(strict, stream, "delete").status_code == 403
    assert "deleted for good" in text_of(client.post(url_of(stream, "do/delete")))
    assert "deleted for good" in text_of(use_on_many(client, [stream], "delete"))
    assert Stream.objects.exists()
    assert use(client, stream, "delete", next=url_of(stream)).url == url_of(stream.solution)
    assert not Stream.objects.exists()
    assert (Activity.objects.first().action, Activity.objects.first().via) == ("deleted", "admin")


def test_no_scoped_admin_has_djangos_delete_or_history(admin_user, rf):
    request = rf.get("/")
    request.user = admin_user
    scoped = [each for each in admin.site._registry.values() if isinstance(each, ScopedAdmin)]
    assert len(scoped) > 5
    for owner in scoped:
        assert "delete_selected" not in owner.get_actions(request)
        assert not {url.callback.__name__ for url in owner.get_urls()} & {"delete_view", "history_view"}


def test_a_refusal_comes_back_in_the_form_with_what_was_typed(editor, admin_client, stream):
    add_stream(stream.solution, "Invoice", shell("true"))
    response = use(editor, stream, "rename", name="Invoice")
    assert 'already has a stream named "Invoice"' in text_of(response)
    assert response.context["form"]["name"].value() == "Invoice"
    response = admin_client.post(list_url(Solution, "add"), {"name": "Two\tparts"})
    assert "control characters" in response.context["adminform"].form.errors["name"][0]
    assert 'value="Two\tparts"' in response.content.decode()
    assert Solution.objects.count() == 1


def test_whoever_adds_a_solution_becomes_its_editor(member):
    actor = member(None)
    assert browsing(actor).post(list_url(Solution, "add"), {"name": "Mine"}).status_code == 403
    actor.user.user_permissions.add(Permission.objects.get(codename="add_solution"))
    response = browsing(actor).post(list_url(Solution, "add"), {"name": "Mine"})
    assert response.url == url_of(Solution.objects.get(name="Mine"))
    assert Member.objects.get(user=actor.user).role == Role.EDITOR


def test_an_editor_adds_changes_and_removes_members(editor, member, solution):
    colleague, shift = member(None, "maria"), Group.objects.create(name="Night shift")
    colleague.user.groups.add(shift)
    said(use(editor, solution, "add_member", name="Night shift", role=Role.VIEWER))
    added, theirs = Member.objects.get(group=shift), browsing(colleague)
    assert "Night shift User group Viewer" in read(theirs, url_of(solution, "members"))
    assert use(theirs, added, "role", role=Role.EDITOR).status_code == 403
    said(use(editor, added, "role", role=Role.OPERATOR))
    assert Activity.objects.first().after == {"group": "Night shift", "role": "operator"}
    said(use(editor, added, "remove"))
    assert theirs.get(url_of(solution)).status_code == 404


def test_an_editor_is_offered_only_those_they_share_a_solution_with(editor, admin_client, member, solution, foreign):
    stranger, colleague, shared = (
        member(None, "otto").user,
        member(None, "maria").user,
        create_solution("Tax", by=COMMAND_LINE),
    )
    Member.objects.create(solution=foreign.solution, user=stranger)
    for user in (colleague, solution.members.get().user):
        Member.objects.create(solution=shared, user=user)
    assert "Choose maria Only staff" in read(editor, url_of(solution, "ask/add_member"))
    assert "maria otto" in read(admin_client, url_of(solution, "ask/add_member"))
    assert "valid choice" in text_of(use(editor, solution, "add_member", who=f"user-{stranger.pk}", role=Role.VIEWER))
    assert 'named "oto"' in text_of(use(editor, solution, "add_member", name="oto", role=Role.VIEWER))
    assert "or give a name" in text_of(use(editor, solution, "add_member", role=Role.VIEWER))
    said(use(editor, solution, "add_member", who=f"user-{colleague.pk}", role=Role.VIEWER))
    said(use(editor, solution, "add_member", name="otto", role=Role.VIEWER))
    assert solution.members.count() == 3


def test_the_last_editor_stays(editor):
    own = Member.objects.get()
    assert "without an editor" in said(use(editor, own, "remove"))
    assert "without an editor" in text_of(use(editor, own, "role", role=Role.VIEWER))
    assert Member.objects.get().role == Role.EDITOR


@pytest.mark.parametrize("elsewhere", ["https://example.com/", "//example.com/", "/\\example.com", "/a\nb"])
def test_a_control_returns_only_to_this_site(editor, stream, elsewhere):
    assert use(editor, stream, "rename", name="New", next=elsewhere).url == url_of(stream)


def test_too_large_a_selection_changes_nothing(editor, stream, monkeypatch):
    monkeypatch.setattr(controls, "MOST_SELECTED", 1)
    chosen = [stream, add_stream(stream.solution, "Invoice", shell("true"))]
    assert "Select at most 1 " in said(use_on_many(editor, chosen, "delete", confirmed="yes"))
    assert Stream.objects.count() == 2


@pytest.mark.parametrize("query", ["p=x", "p=" + "9" * 30, "o=99", "type=%00", "q=%00", "solution__in=" + "9" * 30])
def test_a_mistyped_address_still_gives_the_list(editor, stream, query):
    assert "Streams" in text_of(editor.get(f"{list_url(Stream)}?{query}", follow=True))


def test_a_refresh_leaves_messages_for_the_next_page(editor, stream):
    use(editor, stream, "rename", name="New")
    assert "Renamed" not in text_of(editor.get(url_of(stream), headers={"X-Live": "1"}))
    assert "Renamed" in read(editor, url_of(stream))


@pytest.mark.parametrize(
    ("seconds", "shown"),
    [(0.0123, "12 ms"), (0.9999, "1.0 s"), (59.99, "1 min 0 s"), (125, "2 min 5 s"), (90_060, "25 h 1 min")],
)
def test_durations_are_rounded_to_what_matters(seconds, shown):
    assert widgets.duration(timedelta(seconds=seconds)) == shown


def test_a_bar_chart_scales_to_its_highest_bar():
    chart = widgets.bar_chart([widgets.Bar("<a>", 5), widgets.Bar("b", 20)], "Records")
    assert re.findall(r'<rect .* height="(.*?)"', chart) == ["25.00%", "100.00%"]
    assert "<title>&lt;a&gt;</title>" in chart
