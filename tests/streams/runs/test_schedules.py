from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone
from django_q.models import OrmQ
from django_q.models import Schedule as Timer

from groups.operations import create_group, edit_group, ungroup
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Refused
from streams.definitions.streams import change_stream
from streams.runs import operations
from streams.runs.models import Run, Schedule
from streams.runs.schedules import firing
from streams.runs.schedules.operations import cancel_schedule, draft_schedule, publish_schedule
from tests.support import add_group, add_stream, finish, restart_to_end, shell, succeeds, work, write

EVERY_MINUTE = {"unit": "minute", "every": 1}


@pytest.fixture
def job(solution):
    write(solution, "needed", "")
    stream = add_stream(solution, "Collect", shell("cat needed"))
    publish_schedule(stream, EVERY_MINUTE, by=COMMAND_LINE)
    return stream


def fire_next(job, late=timedelta()):
    schedule = Schedule.objects.get(job=job)
    firing.fire(schedule.pk, schedule.next_at.isoformat(), schedule.next_at + late)
    return schedule.next_at


def history(job):
    return [(run.status, run.skip_reason, run.slot_count) for run in job.runs.order_by("pk")]


def fail_next(job):
    (job.solution.folder / "needed").unlink()
    fire_next(job)
    run = finish(job.runs.first())
    write(job.solution, "needed", "")
    return run


def make_due(minutes_ago=0):
    slot = timezone.now().replace(second=0, microsecond=0) - timedelta(minutes=minutes_ago)
    Timer.objects.update(next_run=slot)
    return slot


def test_a_slot_fires_once_however_often_it_is_delivered(job):
    slot = fire_next(job)
    work()
    firing.fire(job.schedule.pk, slot.isoformat(), slot)
    assert history(job) == [("succeeded", "", 0)]
    assert Schedule.objects.get().next_at == slot + timedelta(minutes=1)


def test_the_business_date_is_the_slots_date_in_the_schedules_zone(solution):
    stream = add_stream(solution, "Late", shell("true"))
    rule = {"unit": "day", "at": "23:30", "time_zone": "America/Chicago", "start": "2090-06-01"}
    publish_schedule(stream, rule, by=COMMAND_LINE)
    assert fire_next(stream) == datetime(2090, 6, 2, 4, 30, tzinfo=UTC)
    assert str(stream.runs.get().business_date) == "2090-06-01"


def test_s4_after_three_hours_down_one_run_starts_and_the_missed_slots_are_counted(job):
    fire_next(job, late=timedelta(hours=3))
    assert history(job) == [("skipped", "missed", 180), ("queued", "", 0)]
    assert job.runs.last().detail == "180 slots were skipped: Headrace was down."


def test_s5_slots_that_overlap_a_live_run_are_one_skipped_stretch_and_others_still_start(job, solution):
    other = add_stream(solution, "Other", shell("true"))
    publish_schedule(other, EVERY_MINUTE, by=COMMAND_LINE)
    for _ in range(4):
        fire_next(job)
    fire_next(other)
    assert history(job) == [("queued", "", 0), ("skipped", "overlap", 3)]
    assert history(other) == [("queued", "", 0)]


@pytest.mark.parametrize(
    "address",
    [restart_to_end, lambda run: operations.dismiss(run, "Known.", by=COMMAND_LINE)],
    ids=["restart", "dismiss"],
)
def test_a_failure_holds_the_schedule_until_it_is_addressed(job, address):
    run = fail_next(job)
    fire_next(job)
    fire_next(job)
    assert history(job)[1:] == [("skipped", "held", 2)]
    address(run)
    fire_next(job)
    assert history(job)[-1] == ("queued", "", 0)


def test_a_run_started_by_hand_does_not_release_the_hold(job):
    fail_next(job)
    succeeds(job)
    fire_next(job)
    assert history(job)[-1] == ("skipped", "held", 1)


def test_a_schedule_whose_switch_is_off_goes_on_after_a_failure(job):
    publish_schedule(job, {**EVERY_MINUTE, "hold": False}, by=COMMAND_LINE)
    assert not fail_next(job).holds
    fire_next(job)
    assert history(job)[-1] == ("queued", "", 0)


def test_cancelling_a_run_holds_nothing(job):
    fire_next(job)
    operations.cancel(job.runs.get(), by=COMMAND_LINE)
    fire_next(job)
    assert history(job) == [("cancelled", "", 0), ("queued", "", 0)]


def test_a_run_that_has_started_finishes_after_its_schedule_is_cancelled(job):
    fire_next(job)
    cancel_schedule(job, by=COMMAND_LINE)
    assert finish(job.runs.get()).status == "succeeded"
    assert not Timer.objects.exists()


def test_a_stream_that_has_become_unfinished_fails_its_slot_and_says_why(job):
    change_stream(job, {}, by=COMMAND_LINE)
    fire_next(job)
    run = job.runs.get()
    assert (run.status, run.holds) == ("failed", True)
    assert "It has no source." in run.detail


def test_a_draft_does_not_fire(solution):
    draft = draft_schedule(add_stream(solution, "Collect", shell("true")), EVERY_MINUTE, by=COMMAND_LINE)
    assert (draft.published_at, draft.next_at) == (None, None)


def test_a_schedule_ends_after_its_last_slot(solution):
    stream = add_stream(solution, "Once", shell("true"))
    publish_schedule(stream, {"unit": "day", "start": "2090-01-01", "end": "2090-01-01"}, by=COMMAND_LINE)
    fire_next(stream)
    assert Schedule.objects.get().next_at is None
    with pytest.raises(Refused, match="no time in the future"):
        publish_schedule(stream, {"unit": "day", "end": "2020-01-01"}, by=COMMAND_LINE)


@pytest.mark.django_db(transaction=True)
def test_s2_one_broken_schedule_holds_up_no_other(job, solution):
    sound = add_stream(solution, "Sound", shell("true"))
    publish_schedule(sound, EVERY_MINUTE, by=COMMAND_LINE)
    Schedule.objects.filter(job=job).update(rule={"unit": "day", "time_zone": "Gone/Away"})
    make_due()
    firing.fire_due_slots()
    assert list(Run.objects.live().values_list("name", flat=True)) == ["Sound"]
    assert "Gone/Away" in Schedule.objects.get(job=job).error


@pytest.mark.django_db(transaction=True)
def test_a_slot_whose_message_was_lost_still_fires(job):
    make_due(minutes_ago=2)
    Timer.objects.update(repeats=0)
    OrmQ.objects.all().delete()
    firing.rearm_forgotten_timers()
    firing.fire_due_slots()
    assert job.runs.live().count() == 1


def test_a_scheduled_group_can_be_renamed_but_not_reordered(solution):
    group = add_group(solution, "Nightly", A=shell("true"), B=shell("true"))
    publish_schedule(group, EVERY_MINUTE, by=COMMAND_LINE)
    first, second = group.streams()
    edit_group(group, "Daily", [first, second], by=COMMAND_LINE)
    with pytest.raises(Refused, match="Cancel the schedule"):
        edit_group(group, "Daily", [second, first], by=COMMAND_LINE)
    cancel_schedule(group, by=COMMAND_LINE)
    edit_group(group, "Daily", [second, first], by=COMMAND_LINE)
    assert (group.name, group.streams()) == ("Daily", [second, first])


def test_a_stream_is_either_grouped_or_scheduled(job, solution):
    group = add_group(solution, "Nightly", A=shell("true"), B=shell("true"))
    with pytest.raises(Refused, match="Schedule the group"):
        publish_schedule(group.streams()[0], EVERY_MINUTE, by=COMMAND_LINE)
    with pytest.raises(Refused, match="has a schedule of its own"):
        create_group(solution, "Other", [job, add_stream(solution, "C", shell("true"))], by=COMMAND_LINE)


def test_ungrouping_takes_the_schedule_too(solution):
    group = add_group(solution, "Nightly", A=shell("true"), B=shell("true"))
    publish_schedule(group, EVERY_MINUTE, by=COMMAND_LINE)
    ungroup(group, by=COMMAND_LINE)
    assert (Schedule.objects.count(), Timer.objects.count()) == (0, 0)
