import pytest

from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Stream
from streams.definitions.streams import change_stream, restore_version
from tests.support import add_stream, load, pipeline, shell


def faults_of(operation, *arguments, **options):
    with pytest.raises(Invalid) as raised:
        operation(*arguments, **options)
    return [str(fault) for fault in raised.value.faults]


def tangled():
    keep_all = {"kind": "filter", "where": "true"}
    definition = pipeline("in.csv", *({"id": name, **keep_all} for name in "abc"), target="out.csv")
    definition["processes"].append({"id": "a", **keep_all})
    definition["links"] += [
        {"from": "c", "to": "a"},
        {"from": "in", "to": "a"},
        {"from": "out", "to": "b"},
        {"from": "in", "to": "nowhere"},
        {"from": "in", "from_type": "Process", "to": "out"},
    ]
    return definition


def test_saving_and_importing_list_the_same_faults_all_at_once(solution):
    faults = faults_of(add_stream, solution, "Tangled", tangled())
    assert faults == [
        'processes[3].id: Duplicate id: "a" is also the id of processes[0].',
        'links[5]: Duplicate link: "in" is already linked to "a".',
        'links[6]: "out" to "b" links a Target to a Process. '
        "A link goes from a Source or a Process to a Process or a Target.",
        'links[7].to: To names "nowhere", which is not an element of this stream.',
        'links[8].from_type: FromType is Process, but "in" is a Source.',
        "links: Circular reference: a -> b -> c -> a. Remove one of these links.",
    ]
    imported = faults_of(load, streams=[{"name": "Sound", **shell("true")}, {"name": "Tangled", **tangled()}])
    assert imported == [f"streams[1].{fault}" for fault in faults]
    assert not Stream.objects.exists()


def test_an_unfinished_pipeline_is_saved_with_its_gaps(solution):
    definition = pipeline("in.csv", target="out.csv") | {"links": []}
    assert add_stream(solution, "Loose", definition).gaps == [
        'The source "in" is not linked to anything.',
        'Nothing is linked to the target "out".',
    ]


def test_new_records_cannot_reach_a_file_that_each_run_overwrites(solution):
    [fault] = faults_of(add_stream, solution, "Erasing", pipeline({"path": "*.csv", "read": "new"}, target="o/all.csv"))
    assert "{run}" in fault


def test_every_save_is_a_version_and_a_stale_one_is_refused(solution):
    stream = add_stream(solution, "Echo", shell("echo 1"))
    assert change_stream(stream, shell("echo 2"), by=COMMAND_LINE, based_on=1)
    with pytest.raises(Refused, match="saved version 2"):
        change_stream(stream, shell("echo 3"), by=COMMAND_LINE, based_on=1)
    restore_version(stream.versions.get(number=1), by=COMMAND_LINE)
    assert [version.definition["command"][2] for version in stream.versions.all()] == ["echo 1", "echo 2", "echo 1"]
