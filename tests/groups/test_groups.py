import pytest
from django.db.models import ProtectedError

from groups.operations import create_group, edit_group, ungroup
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Forbidden, Invalid, Refused
from streams.definitions.models import Job, Role, Stream
from streams.definitions.solutions import create_solution, delete_solution
from streams.definitions.streams import delete_stream
from streams.runs import operations
from streams.runs.models import Run
from tests.support import add_group, add_stream, finish, load, shell, succeeds


@pytest.fixture
def nightly(solution):
    return add_group(solution, "Nightly", A=shell("true"), B=shell("true"))


@pytest.fixture
def loose(solution):
    return [add_stream(solution, name, shell("true")) for name in "CD"]


def test_a_group_needs_two_different_streams_of_its_solution(solution, loose):
    foreign = add_stream(create_solution("Other", by=COMMAND_LINE), "E", shell("true"))
    for streams, cause in [
        (loose[:1], "at least two"),
        (loose[:1] * 2, "only once"),
        ([*loose, foreign], "one solution"),
    ]:
        with pytest.raises(Invalid, match=cause):
            create_group(solution, "New", streams, by=COMMAND_LINE)
    assert not Job.objects.filter(name="New").exists()


def test_a_stream_is_in_at_most_one_group(solution, nightly, loose):
    with pytest.raises(Refused, match='"A" is already in the group "Nightly"'):
        create_group(solution, "New", [nightly.streams()[0], *loose], by=COMMAND_LINE)


def test_an_unfinished_stream_cannot_be_grouped(solution, loose):
    with pytest.raises(Refused, match='"Half" is unfinished'):
        create_group(solution, "New", [add_stream(solution, "Half", {}), *loose], by=COMMAND_LINE)


def test_streams_and_groups_share_their_names(solution, loose):
    with pytest.raises(Refused, match='already has a stream named "C"'):
        create_group(solution, "C", loose, by=COMMAND_LINE)


def test_a_grouped_stream_cannot_be_deleted_in_any_way(solution, nightly):
    stream = nightly.streams()[0]
    with pytest.raises(Refused, match='in the group "Nightly"'):
        delete_stream(stream, by=COMMAND_LINE)
    with pytest.raises(Refused, match="still has streams"):
        delete_solution(solution, by=COMMAND_LINE)
    for rows in (Stream.objects.all(), Job.objects.filter(pk=stream.pk)):
        with pytest.raises(ProtectedError):
            rows.delete()


def test_a_stream_that_has_left_its_group_stays_while_a_run_still_needs_it(nightly, loose):
    run = operations.start(nightly, by=COMMAND_LINE)
    left = nightly.streams()[1]
    edit_group(nightly, "Nightly", loose, by=COMMAND_LINE)
    with pytest.raises(Refused, match=f"part of run {run.pk}"):
        delete_stream(left, by=COMMAND_LINE)
    assert [step.name for step in finish(run).current_steps()] == ["A", "B"]


def test_ungrouping_keeps_the_streams_and_their_history(nightly):
    run = succeeds(nightly)
    ungroup(nightly, by=COMMAND_LINE)
    assert Run.objects.get(pk=run.pk).name == "Nightly"
    assert [stream.steps.count() for stream in Stream.objects.all()] == [1, 1]
    delete_stream(Stream.objects.get(name="A"), by=COMMAND_LINE)


def test_ungrouping_is_refused_during_a_run(nightly):
    operations.start(nightly, by=COMMAND_LINE)
    with pytest.raises(Refused, match="is queued"):
        ungroup(nightly, by=COMMAND_LINE)


def test_operators_cannot_change_groups(nightly, member):
    with pytest.raises(Forbidden):
        edit_group(nightly, "Nightly", nightly.streams()[::-1], by=member(Role.OPERATOR))


def test_an_import_can_move_streams_between_its_groups(solution, nightly, loose):
    weekly = create_group(solution, "Weekly", loose, by=COMMAND_LINE)
    groups = [{"name": "Nightly", "streams": ["A", "C"]}, {"name": "Weekly", "streams": ["B", "D"]}]
    load(groups=groups, on_conflict="replace")
    assert [[stream.name for stream in group.streams()] for group in (nightly, weekly)] == [["A", "C"], ["B", "D"]]
