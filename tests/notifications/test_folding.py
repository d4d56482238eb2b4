from notifications import announcing, operations
from notifications.chores import do_all_once
from notifications.models import Fold
from streams.definitions.access import COMMAND_LINE
from streams.definitions.models import Stream
from streams.definitions.streams import change_stream
from streams.runs.schedules.operations import publish_schedule
from tests.notifications.support import ends, listen
from tests.support import run_to_end, shell

FAILED, RECOVERED = '[Billing] "Nightly" failed', '[Billing] "Nightly" recovered'


def test_r6_fifty_failures_and_a_success_give_one_mail_per_cool_down_and_one_recovery(nightly, smtp, wait):
    listen(nightly, "failed", "recovered")
    for _ in range(50):
        ends(nightly, "failed")
        do_all_once()
        wait(minutes=1)
    ends(nightly, "succeeded")
    do_all_once()
    wait(hours=2)
    do_all_once()
    assert smtp.subjects() == [FAILED, FAILED, RECOVERED]
    assert "It also happened 29 times since" in smtp.mails[1].text
    assert '"Nightly" had failed 50 times since' in smtp.mails[2].text
    assert not Fold.objects.exists()


def test_the_count_is_told_when_the_cool_down_ends_with_the_latest_reason(nightly, smtp, wait):
    listen(nightly, "failed")
    for number in range(4):
        ends(nightly, "failed", f"Reason {number}.")
    last = ends(nightly, "succeeded")
    do_all_once()
    wait(minutes=29)
    do_all_once()
    assert smtp.subjects() == [FAILED]
    for _ in range(3):
        wait(minutes=31)
        do_all_once()
    assert smtp.subjects() == [FAILED, f"{FAILED} (3 more)"]
    assert "Reason 3." in smtp.mails[1].text
    assert f"The newest run, {last.pk}, has the status succeeded." in smtp.mails[1].text


def test_the_count_is_not_told_to_one_who_has_left_the_group(nightly, smtp, wait):
    group = listen(nightly, "failed")
    ends(nightly, "failed")
    ends(nightly, "failed")
    do_all_once()
    operations.save_group(group, name="Ops", emails=["new@example.com"], by=COMMAND_LINE)
    wait(minutes=31)
    do_all_once()
    assert smtp.recipients() == ["ops@example.com"]


def test_a_failure_after_a_recovery_is_news_but_a_flapping_job_does_not_flood(nightly, smtp):
    listen(nightly, "failed", "recovered")
    for status in ("failed", "succeeded") * 10:
        ends(nightly, status)
    do_all_once()
    assert smtp.subjects() == [FAILED, RECOVERED, FAILED]


def test_a_failure_at_another_step_is_no_repeat(nightly, smtp):
    listen(nightly, "failed")
    run_to_end(nightly)
    change_stream(Stream.objects.get(name="Collect"), shell("false"), by=COMMAND_LINE)
    run_to_end(nightly)
    do_all_once()
    assert smtp.subjects() == [f'{FAILED} at "Rate"', f'{FAILED} at "Collect"']


def test_a_new_hold_is_never_folded(nightly, smtp):
    listen(nightly, "failed")
    ends(nightly, "failed")
    announcing.announce()
    publish_schedule(nightly, {"unit": "hour", "every": 1}, by=COMMAND_LINE)
    ends(nightly, "failed")
    do_all_once()
    assert smtp.subjects() == [FAILED, f"{FAILED}, and its schedule is held"]


def test_the_shortest_cool_down_of_an_addresss_groups_counts(nightly, smtp):
    listen(nightly, "failed", emails=["both@example.com", "calm@example.com"])
    listen(nightly, "failed", name="Eager", emails=["both@example.com"], fold_minutes=0)
    for _ in range(3):
        ends(nightly, "failed")
    do_all_once()
    assert smtp.recipients() == ["both@example.com"] * 3 + ["calm@example.com"]
