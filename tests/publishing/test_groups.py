import pytest

from publishing.models import PublishingGroup, Source
from publishing.operations.groups import create_group, delete_group, group_names, rename_group, set_sources, tick
from publishing.operations.sources import save_source, set_status
from publishing.tasks import groups_in_order
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Forbidden, Invalid, Refused
from streams.definitions.models import Role
from streams.definitions.solutions import create_solution
from tests.publishing.support import define, edit, file_source, group, script, source
from tests.support import add_stream

by = COMMAND_LINE


def test_default_always_exists_and_stays(solution):
    default = solution.publishing_groups.get()
    assert default.name == "Default"
    with pytest.raises(Refused, match="cannot be renamed"):
        rename_group(default, "Main", by=by)
    with pytest.raises(Refused, match="cannot be deleted"):
        delete_group(default, by=by)
    with pytest.raises(Refused, match='already has a publishing group named "Default"'):
        create_group(solution, "default", by=by)


def test_a_source_leaves_default_when_first_ticked_elsewhere_and_returns_when_left_in_none(solution):
    define(file_source("usage"), groups=["A", "B"])
    clicks = [
        ("Default", False, ["Default"]),
        ("A", True, ["A"]),
        ("Default", True, ["Default", "A"]),
        ("B", True, ["Default", "A", "B"]),
        ("Default", False, ["A", "B"]),
        ("A", False, ["B"]),
        ("B", False, ["Default"]),
    ]
    for name, ticked, expected in clicks:
        tick(group(name), source("usage"), ticked, by=by)
        assert group_names(source("usage")) == expected


def test_only_an_editor_ticks_and_only_extracted_sources_of_the_solution(solution, member):
    define(file_source("usage"), {"name": "rates", "networked": {"solution": "CRM", "table": "rates"}}, groups=["A"])
    other = save_source(Source(solution=create_solution("Other", by=by)), "theirs", {"script": "select 1"}, by=by)
    with pytest.raises(Refused, match="networked"):
        set_sources(group("A"), [source("usage"), source("rates")], by=by)
    with pytest.raises(Refused, match="its own solution"):
        tick(group("A"), other, True, by=by)
    with pytest.raises(Forbidden):
        tick(group("A"), source("usage"), True, by=member(Role.OPERATOR))
    assert not group("A").sources.exists()


@pytest.mark.parametrize(
    ("named", "order"),
    [
        ("all", ["Default", "aggregates", "Billing", "Émissions", "zeta"]),
        (["zeta"], ["zeta"]),
        (["zeta", "Billing", "aggregates"], ["aggregates", "Billing", "zeta"]),
        (["aggregates", "Default"], ["Default", "aggregates"]),
    ],
)
def test_groups_run_in_alphabetical_order_after_default(solution, named, order):
    task = define(groups=["zeta", "Émissions", "Billing", "aggregates"], tasks=[{"name": "T", "publish": named}])
    assert [each.name for each in groups_in_order(task)] == order


@pytest.mark.parametrize("named", [[], "Default", ["Nope"], [1], None])
def test_a_task_names_all_or_groups_that_exist(solution, named):
    with pytest.raises(Invalid, match="publish"):
        add_stream(solution, "T", {"publish": named})


def test_tasks_follow_a_rename_and_hold_up_a_delete(solution):
    tasks = [{"name": "Early", "publish": ["A", "B"]}, {"name": "Late", "publish": ["A"]}]
    task = define(file_source("usage", groups=["A"]), groups=["A", "B"], tasks=tasks)
    rename_group(group("A"), "C", by=by)
    task.refresh_from_db()
    assert task.definition == {"publish": ["B", "C"]}
    with pytest.raises(Refused, match='"Early", "Late"'):
        delete_group(group("C"), by=by)


def test_the_sources_of_a_deleted_group_return_to_default(solution):
    define(file_source("one", groups=["A"]), file_source("two", groups=["A", "B"]), groups=["A", "B"])
    delete_group(group("A"), by=by)
    assert [group_names(source(name)) for name in ("one", "two")] == [["Default"], ["B"]]


def test_a_task_whose_script_would_read_stale_data_is_refused_naming_both_groups(solution):
    define(file_source("usage", groups=["B"]), script("total", "from usage", "A"), groups=["A", "B"], tasks=[])
    for named in ("all", ["B", "A"]):
        with pytest.raises(Refused, match=r'"total" in the group "A" needs "usage".*later group "B"'):
            add_stream(solution, "T", {"publish": named})
    add_stream(solution, "Alone", {"publish": ["A"]})


@pytest.mark.parametrize(
    "change",
    [
        lambda: tick(group("C"), source("usage"), True, by=by),
        lambda: tick(group("B"), source("late"), False, by=by),
        lambda: rename_group(group("A"), "Z", by=by),
        lambda: delete_group(group("B"), by=by),
        lambda: edit("total", script="from last"),
        lambda: set_status(source("idle"), "enabled", by=by),
    ],
)
def test_a_later_edit_cannot_make_a_script_stale(solution, change):
    define(
        file_source("usage"),
        file_source("rates", groups=["A"]),
        file_source("last", groups=["C"]),
        script("total", "from usage", "B"),
        script("late", "from rates", "B"),
        script("idle", "from last", status="ignored"),
        groups=["A", "B", "C"],
    )
    before = {each.name: group_names(each) for each in Source.objects.all()}
    with pytest.raises(Refused, match='would break the publish task "Publish"'):
        change()
    assert {each.name: group_names(each) for each in Source.objects.all()} == before
    assert PublishingGroup.objects.count() == 4


def test_scripts_in_a_circle_are_refused_on_save(solution):
    define(script("a", "from b"), script("b", "from c"), script("c", "select 1"))
    with pytest.raises(Refused, match="Circular reference: a -> b -> c -> a"):
        edit("c", script="from A")
    with pytest.raises(Refused, match="Circular reference: c -> c"):
        edit("c", script="from c")
    with pytest.raises(Invalid, match="Circular reference: x -> y -> x"):
        define(script("x", "from y"), script("y", "from x"))
