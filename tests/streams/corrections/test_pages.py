import io

import pytest
from python_calamine import CalamineWorkbook

from streams.corrections.models import Correction
from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.models import Activity, Role
from tests.streams.corrections.support import (
    POSITIVE,
    deliver,
    delivered,
    entry,
    everything,
    incremental,
    mend,
    only,
    queue,
    states,
    usage_stream,
)
from tests.support import add_group, shell, succeeds, work

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def stream(solution):
    stream = usage_stream(solution, incremental(POSITIVE), "a,-1", "b,-2", "c,three")
    succeeds(stream)
    return stream


@pytest.fixture
def tab(stream):
    return url_of(stream, "corrections")


@pytest.fixture
def operator(client, member):
    client.force_login(member(Role.OPERATOR).user)
    return client


def group_url(tab, action, id):
    return f"{tab}{action}/?select_across=1&element={entry(id).element}&error={entry(id).error}"


def listed(page):
    return [row["entry"].record["id"] for row in page.context["rows"]]


def test_the_tab_groups_records_by_error_and_narrows_them(operator, tab):
    page = operator.get(tab)
    assert [(error.element, error.count) for error in page.context["errors"]] == [("validate", 2), ("in", 1)]
    assert "in/usage.csv</a>, line&nbsp;4" in page.text
    for filters, expected in [
        ({"q": "THREE"}, ["c"]),
        ({"element": "validate", "error": entry("a").error}, ["a", "b"]),
        ({"file": "in/usage.csv", "business_date": entry("a").business_date}, ["a", "b", "c"]),
        ({"business_date": "2001-01-01"}, []),
        ({"status": "discarded"}, []),
    ]:
        assert listed(operator.get(tab, filters)) == expected


def test_a_filter_that_cannot_be_read_selects_nothing(operator, tab):
    answer = operator.post(f"{tab}discard/?select_across=1&business_date=soon", {"note": "All"})
    assert (answer.status_code, everything().unsettled().count()) == (404, 3)


def test_a_whole_error_group_is_previewed_set_and_reprocessed(solution, operator, tab):
    form = {"field": "quantity", "kind": "expression", "value": "abs(quantity)"}
    preview = operator.post(group_url(tab, "set", "a"), form)
    assert (len(preview.context["preview"]), entry("a").record["quantity"]) == (2, "-1")

    operator.post(group_url(tab, "set", "a"), {**form, "apply": ""})
    operator.post(group_url(tab, "reprocess", "a"), {"last": entry("c").pk})
    work()
    assert (delivered(solution), states()[2]) == (["a,1", "b,2"], ("c", "open"))


def test_a_faulty_expression_comes_back_with_its_cause(operator, tab):
    page = operator.post(group_url(tab, "set", "a"), {"field": "quantity", "kind": "expression", "value": "amount + 1"})
    assert "amount" in page.context["form"].non_field_errors()[0]


def test_an_action_leaves_out_records_that_were_rejected_after_its_page_opened(solution, stream, operator, tab):
    last = operator.get(group_url(tab, "discard", "a")).context["dialog"].last
    deliver(solution, "d,-4", name="later")
    succeeds(stream)
    operator.post(group_url(tab, "discard", "a"), {"note": "Refunds", "last": last})
    assert states() == [("a", "discarded"), ("b", "discarded"), ("c", "open"), ("d", "open")]


def test_opening_the_page_of_an_action_changes_nothing(operator, tab):
    for action in ("set", "discard", "reprocess", "reopen"):
        assert operator.get(f"{tab}{action}/", {"_selected_action": entry("a").pk, "note": "x"}).status_code == 200
    assert {status for _, status in states()} == {"open"}


def test_reprocess_offers_the_later_streams_of_the_group(solution, operator):
    deliver(solution, "a,x")
    group = add_group(solution, "Nightly", Usage=incremental(), Send=shell("true"))
    succeeds(group)
    address = url_of(group.streams()[0], "corrections/reprocess") + "?select_across=1"
    assert "later streams of &quot;Nightly&quot;" in operator.get(address).text

    operator.post(address, {"later_streams": "on"})
    assert [step.name for step in group.runs.first().current_steps()] == ["Usage", "Send"]


def test_saving_a_record_keeps_the_fields_that_a_browser_would_alter(operator, stream):
    mend("a", id="x\0y\nz")
    record = everything()[0]
    form = operator.get(url_of(record)).context["form"]
    sent = {"revision": record.revision, "field_0": form["field_0"].initial.replace("\n", "\r\n"), "field_1": "1"}
    operator.post(url_of(record, "save"), sent)
    assert everything()[0].record == {"id": "x\0y\nz", "quantity": "1"}


def test_a_queued_record_is_shown_locked(operator, stream):
    queue(only("a"))
    page = operator.get(url_of(entry("a")))
    assert "locked until the run ends" in page.text
    assert 'name="field_1"' not in page.text


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
def test_record_text_stays_text_in_pages_and_downloads(solution, operator):
    stream = usage_stream(solution, incremental(), f"{SCRIPT},{SCRIPT}", "=1+1,=2+2", "00420,a\0b", f"{SCRIPT},1,2")
    succeeds(stream)
    tab = url_of(stream, "corrections")
    mend(SCRIPT, quantity=f"{SCRIPT}!")
    pages = [operator.get(address) for address in (tab, f"{tab}?q={SCRIPT}", *map(url_of, everything()))]
    pages.append(operator.post(group_url(tab, "set", "=1+1"), {"field": "id", "kind": "value", "value": SCRIPT}))
    pages += [operator.get(address) for address in (list_url(Activity), url_of(Activity.objects.first()))]
    for page in pages:
        assert (page.status_code, SCRIPT in page.text, "\0" in page.text) == (200, False, False)
    assert "a\u2400b" in pages[0].text

    workbook = b"".join(operator.get(f"{tab}download/").streaming_content)
    book = CalamineWorkbook.from_filelike(io.BytesIO(workbook))
    header, *rows = book.get_sheet_by_index(0).to_python()
    assert header[-3:] == ["id", "quantity", "raw"]
    assert [row[-3:] for row in rows] == [
        [SCRIPT, f"{SCRIPT}!", ""],
        ["=1+1", "=2+2", ""],
        ["00420", "a\0b", ""],
        ["", "", f"{SCRIPT},1,2"],
    ]
    assert Activity.objects.first().action == "exported corrections of"


def test_viewers_only_look_and_outsiders_see_nothing(client, member, tab):
    looking = [tab, f"{tab}download/", url_of(entry("a"))]
    acting = [group_url(tab, action, "a") for action in ("set", "discard", "reprocess", "reopen")]
    acting.append(url_of(entry("a"), "save"))

    client.force_login(member(Role.VIEWER).user)
    assert [client.get(address).status_code for address in looking] == [200] * 3
    assert {client.post(address, {"note": "No"}).status_code for address in acting} == {403}
    assert "Reprocess" not in client.get(tab).text
    for address in ("/admin/", list_url(Correction)):
        assert tab in client.get(address).text

    client.force_login(member(None).user)
    assert {client.get(address).status_code for address in [*looking, *acting]} == {404}
    assert tab not in client.get("/admin/").text
    assert client.get(list_url(Correction)).status_code == 403


def test_home_counts_the_open_records_of_each_stream(operator, stream):
    assert "Usage: 3 records to correct" in operator.get("/admin/").text
    queue()
    assert "to correct" not in operator.get("/admin/").text
