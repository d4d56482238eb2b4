import json

import pytest

from publishing.models import Grain, Hierarchy, Level, PublishingGroup, Source
from publishing.operations.grains import grain_entry
from publishing.operations.hierarchies import hierarchy_entry
from publishing.operations.sources import source_entry
from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.option_fields import ShapedField
from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.admin.shapes import to_form
from streams.definitions.document import snapshot
from streams.definitions.models import Role, Stream
from streams.definitions.solutions import create_solution
from tests.console import browsing, count_queries, read, said, text_of, use
from tests.publishing.support import appended, by_account, define, file_source, group, script, source
from tests.publishing.test_document import EVERY_FIELD
from tests.support import load, succeeds, write

FILE = {"kind": "file", "path": "in/*.csv"}
SOURCE = {"name": "usage", "source": json.dumps(FILE), "mode": "replace", "status": "enabled"}


@pytest.fixture
def editor(member):
    return browsing(member(Role.EDITOR))


def rows(*listed):
    fields = {f"row-{index}-{key}": value for index, row in enumerate(listed) for key, value in row.items()}
    return {"row-TOTAL_FORMS": len(listed), "row-INITIAL_FORMS": 0, **fields}


def test_a_source_is_added_with_its_processes_and_faults_stand_at_their_field(editor):
    def post(*conditions):
        processes = [{"kind": "filter", "where": each} for each in conditions]
        return editor.post(list_url(Source, "add"), SOURCE | {"processes": json.dumps(processes)})

    assert list(post("account <>").context["form"].errors) == ["processes"]
    post("a > 0", "b > 0")
    assert source_entry(source("usage")) == {
        "name": "usage",
        "source": FILE,
        "processes": [{"kind": "filter", "where": "a > 0"}, {"kind": "filter", "where": "b > 0"}],
    }


def as_shown(*forms):
    """What a browser would send."""
    fields = [field for form in forms for field in form if field.value() not in (None, False)]
    return {
        field.html_name: json.dumps(to_form(field.value(), field.field.shape))
        if isinstance(field.field, ShapedField)
        else field.value()
        for field in fields
    }


def test_saving_a_form_untouched_changes_nothing(solution, editor):
    load(**EVERY_FIELD)
    paged = {"kind": "http", "connection": "api", "null_values": ["", " "], "paging": {"by": "page", "parameter": "p"}}
    define({"name": "paged", "source": paged, "processes": [{"kind": "map", "set": {"a=b": "1 +\n2"}}]}, tasks=[])
    before = snapshot(solution)
    edits = [url_of(each, "edit") for model in (Source, Hierarchy, Grain) for each in model.objects.all()]
    for url in [*edits, url_of(Stream.objects.get(), "edit")]:
        context = editor.get(url).context_data
        typed = as_shown(context["form"], *context.get("rows", ()))
        if "rows" in context:
            typed |= as_shown(context["rows"].management_form)
        response = editor.post(url, typed)
        assert response.status_code == 302, text_of(response)
    assert snapshot(solution) == before


def test_a_hierarchy_a_grain_and_a_task_are_added_by_their_forms(editor):
    define(appended(), groups=["A"], tasks=[])
    levels = [{"name": "country", "key": "country"}, {"name": "customer", "key": "id", "attributes": 'a, "b, c"'}]
    editor.post(list_url(Hierarchy, "add"), {"name": "H", **rows(*({**each, "source": "usage"} for each in levels))})
    assert hierarchy_entry(Hierarchy.objects.get())["levels"][1]["attributes"] == ["a", "b, c"]
    pk = Level.objects.get(name="customer").pk
    typed = {"name": "g", "source": "usage", f"level_{pk}": "on", f"key_{pk}": "account"}
    editor.post(list_url(Grain, "add"), typed | rows({"name": "n", "expression": "count(*)"}))
    assert grain_entry(Grain.objects.get())["keys"] == {"customer": ["account"]}
    typed = {"name": "T", "which": "some", "publish": ["A", "Default"], "options": json.dumps({"max_rejects": "5%"})}
    page = editor.post(list_url(Stream, "add", type="publish"), typed, follow=True)
    assert Stream.objects.get().definition == {"publish": ["Default", "A"], "max_rejects": "5%"}
    assert "1. Default usage, country, customer, g 2. A" in text_of(page).replace(" ,", ",")


def test_a_tables_page_shows_its_run_rows_and_preview_to_members_only(solution, member):
    write(solution, "usage/1.csv", "account,amount\n<script>x</script>,1.50\n")
    run = succeeds(define(appended(), **by_account("usage")))
    viewer, outsider = browsing(member(Role.VIEWER)), browsing(member(None))
    for table in (source("usage"), Level.objects.get(), Grain.objects.get()):
        page = viewer.get(url_of(table))
        assert f"Run {run.pk}" in text_of(page)
        assert "1 of 1 row" in text_of(page)
        assert b"&lt;script&gt;x" in page.content
        assert outsider.get(url_of(table)).status_code in (403, 404)
    assert str(solution.folder / "warehouse.duckdb") in read(viewer, url_of(solution.warehouse))
    assert viewer.post(url_of(group("Default"), "tick"), {"source": source("usage").pk}).status_code == 403


def test_an_editor_adds_only_to_their_own_solutions(editor):
    other = create_solution("Other", by=COMMAND_LINE)
    assert editor.post(list_url(Source, "add", solution=other.pk), SOURCE).status_code == 404
    assert not Source.objects.exists()


def test_deleting_a_group_warns_and_names_the_tasks_that_use_it(editor):
    define(groups=["A", "B"], tasks=[{"name": "Evening", "publish": ["A"]}])
    assert "permanent" in read(editor, url_of(group("A"), "ask/delete"))
    assert '"Evening"' in str(said(use(editor, group("A"), "delete")))
    use(editor, group("B"), "delete")
    assert [each.name for each in PublishingGroup.objects.all()] == ["A", "Default"]


def test_a_shared_table_is_offered_as_a_networked_source(solution, admin_client, editor):
    define(script("tariff", "select 1"), script("secret", "select 1"), solution="CRM")
    use(admin_client, source("tariff"), "share", other="Billing")
    page = read(editor, list_url(Source, "add_networked"))
    assert "CRM: tariff" in page
    assert "secret" not in page
    editor.post(list_url(Source, "add_networked"), {"name": "r", "networked": source("tariff").pk, "status": "enabled"})
    assert source("r").origin.name == "tariff"
    use(admin_client, source("tariff"), "share", other="")
    assert "shares no table" in read(editor, url_of(source("r")))


def test_the_list_of_sources_takes_as_many_queries_for_many_as_for_few(editor):
    define(file_source("first"))
    few = count_queries(editor, list_url(Source))
    define(*(file_source(f"s{number}") for number in range(10)))
    assert count_queries(editor, list_url(Source)) == few


def test_a_task_has_one_mark_for_each_run_and_shows_the_rejects_of_an_earlier_group(solution, editor):
    tasks = [{"name": "Publish", "publish": "all", "max_rejects": 1}]
    task = define(appended(), script("total", "select sum(amount) from usage", "Later"), groups=["Later"], tasks=tasks)
    write(solution, "usage/1.csv", "account,amount\na,1\nb,two\n")
    run = succeeds(task)
    page = editor.get(url_of(solution))
    assert "Publish publish succeeded, 1 rejected" in text_of(page)
    assert page.text.count(f'aria-label="Run {run.pk}: ') == 1
