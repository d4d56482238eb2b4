from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from notifications import announcing, operations
from notifications.audience import why_deaf, why_unheard
from notifications.chores import do_all_once
from notifications.models import Message
from streams.definitions.access import COMMAND_LINE
from streams.definitions.models import Member, Role, Stream
from streams.definitions.solutions import create_solution
from streams.definitions.streams import delete_stream
from streams.runs import operations as runs
from streams.runs.models import Event, Run, Status
from streams.runs.schedules import firing
from streams.runs.schedules.operations import publish_schedule
from streams.runs.transitions import move, move_step
from tests.notifications.support import ends, give_address, listen
from tests.support import add_stream, pipeline, restart_to_end, run_to_end, shell, succeeds, write

DAILY = {"unit": "day", "every": 1, "at": "02:30"}


def stream(name):
    return Stream.objects.get(name=name)


def test_a_mail_says_what_failed_where_and_why_and_links_to_the_run(nightly, smtp, settings):
    settings.BASE_URL = "https://headrace.example.com"
    listen(nightly, "failed")
    run = run_to_end(nightly)
    do_all_once()
    [mail] = smtp.mails
    assert (mail.to, mail.subject) == (["ops@example.com"], '[Billing] "Nightly" failed at "Rate"')
    for body in (mail.text, mail.html):
        assert "status 3" in body
        assert "no tariff" in body
        assert "nothing is held" in body
        assert f"https://headrace.example.com/admin/runs/run/{run.pk}/" in body


def test_a_failure_that_holds_the_schedule_is_one_mail(nightly, smtp):
    publish_schedule(nightly, DAILY, by=COMMAND_LINE)
    listen(nightly, "failed", "held")
    listen(nightly, "held", name="Duty")
    run_to_end(nightly)
    do_all_once()
    assert smtp.recipients() == ["duty@example.com", "ops@example.com"]
    assert set(smtp.subjects()) == {'[Billing] "Nightly" failed at "Rate", and its schedule is held'}
    assert "Schedule: Held." in smtp.mails[0].text


def test_a_failure_that_holds_nothing_says_when_the_next_run_is(nightly, smtp):
    publish_schedule(nightly, {**DAILY, "hold": False}, by=COMMAND_LINE)
    listen(nightly, "failed")
    listen(nightly, "held", name="Duty")
    ends(nightly, "failed")
    do_all_once()
    [mail] = smtp.mails
    assert "Schedule: Not held. The next run is at " in mail.text
    assert "02:30:00 UTC" in mail.text


def test_an_address_gets_one_mail_however_many_subscriptions_match(solution, nightly, smtp, member):
    user = give_address(member(Role.VIEWER, "ops"))
    listen(nightly, "failed", name="A", emails=["ops@example.com", "Ops <OPS@Example.com>"])
    listen(solution, "failed", name="B", emails=["ops@example.com"], users=[user])
    listen(stream("Rate"), "failed", name="C", emails=[], users=[user])
    run_to_end(nightly)
    do_all_once()
    do_all_once()
    assert smtp.recipients() == ["ops@example.com"]


def test_a_streams_subscribers_hear_when_it_breaks_its_group_and_when_that_is_over(solution, nightly, smtp):
    for name in ("Collect", "Rate", "Invoice"):
        listen(stream(name), "failed", "recovered", name=name)
    run = run_to_end(nightly)
    write(solution, "fixed", "")
    restart_to_end(run)
    do_all_once()
    assert smtp.recipients() == ["rate@example.com"] * 2
    assert smtp.subjects() == ['[Billing] "Nightly" failed at "Rate"', '[Billing] "Nightly" recovered']


def test_a_stream_that_failed_alone_recovers_in_its_group(nightly, smtp):
    listen(stream("Rate"), "recovered", name="Rate")
    listen(nightly, "recovered")
    ends(stream("Rate"), "failed")
    ends(nightly, "succeeded")
    do_all_once()
    assert [(mail.to, mail.subject) for mail in smtp.mails] == [(["rate@example.com"], '[Billing] "Rate" recovered')]


def test_a_recovery_is_one_mail_for_those_who_also_hear_of_success(nightly, smtp):
    listen(nightly, "succeeded", "recovered", fold_minutes=0)
    listen(stream("Invoice"), "succeeded", name="Sales", fold_minutes=0)
    for status in ("succeeded", "failed", "stopped", "succeeded"):
        ends(nightly, status)
    do_all_once()
    assert smtp.subjects("ops@example.com") == ['[Billing] "Nightly" succeeded', '[Billing] "Nightly" recovered']
    assert smtp.subjects("sales@example.com") == ['[Billing] "Nightly" succeeded'] * 2


def test_a_reprocess_that_succeeds_is_no_recovery_of_the_ordinary_run(nightly, smtp):
    listen(nightly, "recovered")
    ends(nightly, "failed")
    Run.objects.filter(pk=ends(nightly, "succeeded").pk).update(purpose="reprocess")
    do_all_once()
    assert smtp.mails == []


@pytest.mark.parametrize("status", ["stopped", "cancelled"])
def test_only_the_chosen_events_are_sent(nightly, smtp, status):
    listen(nightly, status)
    for each in ("failed", "succeeded", "stopped", "cancelled"):
        ends(nightly, each)
    do_all_once()
    assert smtp.subjects() == [f'[Billing] "Nightly" was {status}']


def test_a_skipped_slot_is_told_with_its_reason(nightly, smtp):
    listen(nightly, "skipped")
    schedule = publish_schedule(nightly, DAILY, by=COMMAND_LINE)
    runs.start(nightly, by=COMMAND_LINE)
    firing.fire(schedule.pk, schedule.next_at.isoformat(), schedule.next_at)
    do_all_once()
    assert smtp.subjects() == ['[Billing] "Nightly" skipped a scheduled run']
    assert "an earlier run was still going" in smtp.mails[0].text


def test_no_file_and_new_corrections_are_told(solution, smtp):
    source = {"path": "inbox/*.csv", "read": "new", "columns": {"n": "integer"}}
    load = add_stream(solution, "Load", pipeline(source, target="out/{run}.csv", max_rejects=5))
    listen(solution, "no_file", "new_corrections")
    succeeds(load)
    write(solution, "inbox/a.csv", "n\n1\nx\n")
    succeeds(load)
    do_all_once()
    assert smtp.subjects() == ['[Billing] "Load" found no file', '[Billing] "Load" has records to correct']


def test_another_solutions_failure_is_not_heard(solution, smtp):
    listen(solution, "failed")
    ends(add_stream(create_solution("Payroll", by=COMMAND_LINE), "Pay", shell("true")), "failed")
    do_all_once()
    assert smtp.mails == []
    assert not Event.objects.filter(unannounced=True).exists()


def test_the_failure_of_a_stream_that_is_deleted_meanwhile_is_still_told(solution, smtp):
    listen(solution, "failed")
    doomed = add_stream(solution, "Doomed", shell("true"))
    ends(doomed, "failed")
    delete_stream(doomed, by=COMMAND_LINE)
    do_all_once()
    assert smtp.subjects() == ['[Billing] "Doomed" failed']


def test_only_active_staff_who_may_see_the_solution_get_mail(solution, nightly, smtp, member):
    roles = {
        "viewer": Role.VIEWER,
        "left": Role.EDITOR,
        "guest": Role.VIEWER,
        "outsider": None,
        "team": None,
        "root": None,
    }
    names = [give_address(member(role, name)) for name, role in roles.items()] + [member(Role.VIEWER, "mute").name]
    User.objects.filter(username="left").update(is_active=False)
    User.objects.filter(username="guest").update(is_staff=False)
    User.objects.filter(username="root").update(is_superuser=True)
    team = Group.objects.create(name="Team")
    team.user_set.add(User.objects.get(username="team"))
    Member.objects.create(solution=solution, group=team)
    group = listen(nightly, "failed", emails=[], users=names)
    ends(nightly, "failed")
    do_all_once()
    assert smtp.recipients() == ["root@example.com", "team@example.com", "viewer@example.com"]
    assert [line.split('"')[1] for line in why_deaf(group)] == ["guest", "left", "mute", "outsider"]


def test_a_user_who_loses_access_while_the_mail_waits_does_not_get_it(nightly, smtp, member):
    listen(nightly, "failed", emails=[], users=[give_address(member(Role.VIEWER))])
    ends(nightly, "failed")
    announcing.announce()
    Member.objects.all().delete()
    do_all_once()
    assert smtp.mails == []
    assert Message.objects.get().state == "discarded"


def test_an_overdue_run_is_told_once_to_each_at_their_own_time(nightly, smtp, wait):
    listen(nightly, "overdue", overdue_minutes=10, fold_minutes=0)
    listen(nightly.solution, "overdue", name="Boss", emails=["boss@example.com", "ops@example.com"])
    runs.start(nightly, by=COMMAND_LINE)
    heard = []
    for minutes in (9, 2, 20, 30, 60):
        wait(minutes=minutes)
        do_all_once()
        heard.append([mail.to[0][0] for mail in smtp.mails])
    assert heard == [[], ["o"], ["o"], ["o", "b"], ["o", "b"]]
    assert smtp.mails[0].subject == '[Billing] "Nightly" is overdue'
    assert 'No worker of the pool "default"' in smtp.mails[0].text


def test_a_grouped_stream_is_overdue_by_its_own_steps_time(nightly, smtp, wait):
    listen(stream("Collect"), "overdue", overdue_minutes=10)
    run = runs.start(nightly, by=COMMAND_LINE)
    wait(minutes=30)
    move(run, Status.RUNNING, "Started.")
    move_step(run, run.steps.first(), Status.RUNNING)
    wait(minutes=9)
    do_all_once()
    assert smtp.mails == []
    wait(minutes=2)
    do_all_once()
    assert smtp.subjects() == ['[Billing] "Nightly" is overdue at "Collect"']


def test_with_nothing_to_do_the_chores_only_read(nightly, smtp):
    listen(nightly, "failed", "overdue")
    ends(nightly, "failed")
    do_all_once()
    Run.objects.filter(pk=runs.start(nightly, by=COMMAND_LINE).pk).update(
        queued_at=timezone.now() - timedelta(minutes=5)
    )
    with CaptureQueriesContext(connection) as queries:
        do_all_once()
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    assert not any("FOR NO KEY UPDATE" in query["sql"] for query in queries)
    assert len(queries) <= 10


def test_a_job_that_nobody_would_hear_fail_says_so(nightly, member):
    assert why_unheard(nightly) == 'Nobody would hear if "Nightly" failed.'
    listen(nightly, "succeeded", name="Cheer")
    deaf = listen(nightly, "failed", emails=[], users=[give_address(member(None))])
    assert why_unheard(nightly) == 'Nobody would hear if "Nightly" failed.'
    listen(stream("Rate"), "failed", name="Rate")
    assert why_unheard(nightly) == 'Nobody would hear if "Nightly" failed at "Collect", "Invoice".'
    operations.save_group(deaf, name="Ops", emails=["ops@example.com"], by=COMMAND_LINE)
    assert why_unheard(nightly) == ""


def test_an_event_that_cannot_be_worded_is_logged_and_holds_up_no_other(nightly, smtp, caplog):
    listen(nightly, "failed")
    damaged = run_to_end(nightly)
    damaged.steps.update(trouble={"rejects": [{}]})
    ends(nightly, "failed")
    do_all_once()
    assert smtp.subjects() == ['[Billing] "Nightly" failed']
    assert f"of run {damaged.pk} could not be announced" in caplog.text
