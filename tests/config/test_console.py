"""Home, and what holds for all of the console's pages."""

import re

import pytest
from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from groups.models import Group
from streams.definitions.access import COMMAND_LINE, PERMISSIONS
from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.admin.registry import Control, parts_of
from streams.definitions.models import Role, Solution, Stream
from streams.definitions.solutions import create_solution
from streams.runs import operations
from streams.runs.admin import needs
from streams.runs.models import Run, Schedule, Stage, Status, Worker
from streams.runs.models.service import LOST_AFTER
from streams.runs.schedules.operations import publish_schedule
from streams.runs.transitions import end_early, move, move_step
from tests.console import browsing, content, count_queries, read, use
from tests.support import add_group, add_stream, shell

HOME = "/admin/"
DAILY = {"unit": "day", "every": 1}


@pytest.fixture
def operator(member):
    return browsing(member(Role.OPERATOR))


def running(job):
    run = operations.start(job, by=COMMAND_LINE)
    move(run, Status.RUNNING, "Started.", started_at=timezone.now(), token="t", heartbeat_at=timezone.now())
    move_step(run, run.steps.first(), Status.RUNNING)
    return run


def ended(job, status=Status.FAILED, why="The file is missing."):
    run = running(job)
    end_early(run, status, why)
    return run


def needing(client):
    return read(client, HOME).partition("Needs a person ")[2].partition(" Running")[0]


def busy_solution(solution, tag):
    """A held group, a running group and a waiting stream, with `tag` in every name and message."""
    held, busy = (
        add_group(solution, f"{kind} {tag}", **{f"{kind} {tag} {number}": shell("true") for number in (1, 2)})
        for kind in ("Held", "Busy")
    )
    publish_schedule(held, DAILY, by=COMMAND_LINE)
    waiting = add_stream(solution, f"Waiting {tag}", shell("true", pool="far"))
    ended(waiting, why=tag)
    operations.start(waiting, by=COMMAND_LINE)
    running(busy)
    return held, ended(held, why=tag)


def lists_of(solution):
    return [HOME, url_of(solution), *map(list_url, (Solution, Stream, Group, Run, Worker))]


def test_a_new_installation_shows_the_first_steps(admin_client):
    assert re.search("First steps Create a solution .* Add solution .*Add streams", read(admin_client, HOME))


def test_home_has_what_needs_a_person_then_what_runs_then_what_is_due(operator, solution):
    busy_solution(solution, "A")
    expected = (
        "Needs a person .*Held A failed, schedule held .* Restart Dismiss .*Waiting A no worker .* Cancel Pools .*"
        r"Running .*Busy A .* 0 of 2 done\. Busy A 1 .* Stop .*Due next Held A .* held"
    )
    assert re.search(expected, read(operator, HOME))


def test_a_failure_needs_a_person_until_it_is_dealt_with(operator, solution):
    stream = add_stream(solution, "Rate", shell("true"))
    ended(stream)
    ended(stream, Status.CANCELLED)
    assert needing(operator).count("The file is missing") == 1
    operations.dismiss(ended(stream), "Known", by=COMMAND_LINE)
    assert needing(operator) == "Nothing needs a person."
    ended(stream)
    ended(stream, Status.SUCCEEDED)
    assert needing(operator) == "Nothing needs a person."


def test_a_failure_that_holds_stays_after_a_later_success_and_can_only_be_dismissed(operator, solution):
    stream = add_stream(solution, "Rate", shell("true"))
    publish_schedule(stream, DAILY, by=COMMAND_LINE)
    ended(stream)
    ended(stream, Status.SUCCEEDED)
    assert re.search("schedule held .* Dismiss", needing(operator))
    assert "Restart" not in needing(operator)


def test_failures_past_the_limit_are_counted(operator, solution, monkeypatch):
    monkeypatch.setattr(needs, "MOST_CARDS", 1)
    for name in "ABC":
        ended(add_stream(solution, name, shell("true")))
    assert re.search("^C failed .* 2 more", needing(operator))


def troubled(solution):
    blocked, silent = (add_stream(solution, name, shell("true")) for name in ("Blocked", "Silent"))
    step = ended(blocked, Status.STOPPED).steps.get()
    Stage.objects.create(step=step, definition={}, state=Stage.State.INTENDED, error="The disk is full.")
    running(silent).change(heartbeat_at=timezone.now() - LOST_AFTER)
    Schedule.objects.filter(pk=publish_schedule(silent, DAILY, by=COMMAND_LINE).pk).update(error="Unknown zone.")


def test_home_shows_blocked_commits_silent_workers_and_broken_schedules(operator, solution):
    troubled(solution)
    assert "Its commit is blocked: The disk is full." in read(operator, url_of(Stage.objects.get().step.run))
    Stage.objects.update(type="pipeline")
    assert "Give up a target" in needing(operator)
    Stage.objects.update(type="publish")
    expected = (
        "Blocked commit blocked The disk is full.* No worker is alive.* no longer answers.* Interrupt.* Unknown zone"
    )
    assert re.search(expected, needing(operator))


def test_nothing_of_another_solution_is_on_any_list(operator, solution):
    other = create_solution("Payroll", by=COMMAND_LINE)
    busy_solution(other, "Payroll")
    troubled(other)
    for url in lists_of(solution):
        assert not re.search("Payroll|Blocked|Silent|far|No worker is", read(operator, url)), url


def test_pages_take_a_fixed_number_of_queries(member, solution):
    editor = browsing(member(Role.EDITOR))
    group, run = busy_solution(solution, "first")
    urls = [*lists_of(solution), url_of(group), url_of(group, "history"), url_of(solution, "create_group")]
    before = [count_queries(editor, url) for url in urls]
    operations.dismiss(run, "Known", by=COMMAND_LINE)
    for number in range(3):
        busy_solution(solution, number)
        operations.dismiss(ended(group), "Known", by=COMMAND_LINE)
    ended(group)
    assert [count_queries(editor, url) for url in urls] == before


def test_a_runs_page_takes_as_many_queries_for_many_steps(operator, solution):
    groups = [add_group(solution, f"G{size}", **{f"{size}.{n}": shell("true") for n in range(size)}) for size in (2, 9)]
    small, large = (count_queries(operator, url_of(ended(group))) for group in groups)
    assert small == large


def test_a_control_that_does_not_apply_or_gets_nothing_answers_in_words(admin_client, solution):
    idle = add_stream(solution, "Idle", shell("true"))
    group, run = busy_solution(solution, "A")
    for subject in (idle, group, run, run.steps.first()):
        for control in parts_of(type(subject), Control):
            with transaction.atomic():
                asked = admin_client.get(url_of(subject, f"ask/{control.name}"))
                assert {asked.status_code, use(admin_client, subject, control.name).status_code} <= {200, 302}
                transaction.set_rollback(True)


def test_users_text_stays_text_and_no_page_needs_inline_code(admin_client, db, home):
    tag = "\"'><script>alert(1)</script>{0}%s"
    solution = create_solution(tag, by=COMMAND_LINE)
    group, run = busy_solution(solution, tag)
    pages = ("", "history", "edit", "schedule", "ask/start", "ask/schedule", "ask/ungroup", "ask/rename")
    urls = [*lists_of(solution), *(url_of(group, page) for page in pages), url_of(run), url_of(run, "ask/dismiss")]
    for url in urls:
        response = admin_client.get(url)
        assert "&lt;script&gt;" in content(response) or url == list_url(Worker), url
        assert not re.search(r"<script>|<style| style=| on[a-z]+=|https?://(?!www.w3)", response.content.decode()), url


def test_the_navigation_goes_by_what_people_do(admin_client, operator):
    def entries(client):
        navigation = client.get(HOME).content.decode().partition('id="navigation"')[2].partition("</nav>")[0]
        return re.findall(r"</svg>(.*?)</a>", navigation)

    wanted = ["Home", "Runs", "Pools", "Solutions", "Streams", "Groups", "Users", "User groups"]
    assert [entry for entry in entries(admin_client) if entry in wanted] == wanted
    assert [entry for entry in entries(operator) if entry in wanted] == wanted[:-2]


def test_a_user_is_offered_the_permissions_that_mean_something(admin_client, member):
    user = member(None).user
    offered = admin_client.get(f"/admin/auth/user/{user.pk}/change/").context["adminform"].form["user_permissions"]
    assert {choice.choice_label for choice in offered} == {f"May {words}" for words in PERMISSIONS.values()}
    password = dict.fromkeys(("password1", "password2"), "a long password")
    admin_client.post("/admin/auth/user/add/", {"username": "maria", "is_staff": "on", **password})
    assert User.objects.get(username="maria").is_staff
