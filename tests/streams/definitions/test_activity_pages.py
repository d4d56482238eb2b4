from django.contrib.auth.models import User

from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.models import Activity, Role
from streams.definitions.solutions import create_solution
from streams.definitions.streams import change_stream
from tests.support import add_stream, pipeline, shell


def test_a_change_is_shown_with_who_made_it_and_only_what_differs(solution, client, member):
    keep, editor = {"id": "keep", "kind": "filter", "where": "a > 0"}, member(Role.EDITOR, "edna")
    stream = add_stream(solution, "Usage", pipeline("in.csv", keep, target="out.csv"))
    change_stream(stream, pipeline("in.csv", {**keep, "where": "a > 1"}, target="out.csv", retries=2), by=editor)
    client.force_login(editor.user)

    assert "edna" in client.get(list_url(Activity), {"q": "usage", "action": "changed"}).text
    assert client.get(url_of(Activity.objects.first())).context["differences"] == [
        ("processes[keep].where", "a > 0", "a > 1"),
        ("retries", None, "2"),
    ]


def test_the_activity_of_other_solutions_is_invisible(solution, client, member):
    add_stream(create_solution("Payroll", by=COMMAND_LINE), "Salaries", shell("true"))
    hidden = Activity.objects.first()
    client.force_login(member(Role.EDITOR).user)

    page = client.get(list_url(Activity)).text
    assert ("Billing" in page, "Salaries" in page, "Payroll" in page) == (True, False, False)
    assert client.get(url_of(hidden)).status_code == 404


def test_not_even_a_superuser_can_edit_the_activity(solution, client):
    client.force_login(User.objects.create_superuser("root"))
    stored = list(Activity.objects.values())
    activity = Activity.objects.get()

    for address in (
        url_of(activity),
        url_of(activity, "change"),
        url_of(activity, "delete"),
        f"{list_url(Activity)}add/",
    ):
        assert client.post(address, {"actor": "nobody", "post": "yes"}).status_code in (404, 405)
    client.post(list_url(Activity), {"action": "delete_selected", "_selected_action": activity.pk, "post": "yes"})
    assert list(Activity.objects.values()) == stored
