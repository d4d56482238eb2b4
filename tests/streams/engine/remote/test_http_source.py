import gzip

import pytest

from streams.engine.contract import StepFailure
from streams.engine.pipeline import check
from tests.servers.http import Answer
from tests.streams.engine.support import chain

NEXT = {"by": "next_link", "field": "next"}
CURSOR = {"by": "cursor", "field": "meta.cursor", "parameter": "after"}
NUMBERS = {"by": "page"}


def page(*ids, cursor=None, **more):
    return {"data": [{"id": id} for id in ids], "meta": {"cursor": cursor}, **more}


def definition(**options):
    return chain({"kind": "http", "connection": "api", "path": "usage?day={date}", "records": "data", **options})


@pytest.fixture
def read(api, engine):
    """Runs a source against these answers, and gives the ids that it wrote."""
    engine.configure(connections={"api": api.connection()})

    def reading(*answers, **options):
        if answers:
            api.answer_in_turn(*answers)
        engine.run(definition(**{"columns": {"id": "integer"}, **options}))
        return [int(id) for id in engine.column("id")]

    return reading


def queries(api, parameter):
    return [request.query.get(parameter) for request in api.requests]


def test_next_links_are_followed_through_an_empty_page(read, api):
    answers = page(1, 2, next="?p=2"), page(next=f"{api.url}/v1/usage?p=3"), page(3, next=None)
    assert read(*answers, paging=NEXT) == [1, 2, 3]
    assert queries(api, "p") == [None, "2", "3"]


def test_a_key_may_hold_dots(read):
    answers = page(1, **{"@odata.nextLink": "?p=2"}), page(2)
    assert read(*answers, paging={"by": "next_link", "field": "@odata.nextLink"}) == [1, 2]


@pytest.mark.parametrize(
    "header",
    [
        '</v1/usage?p=a,b;c>; rel="next", </v1/usage?p=9>; rel="last"',
        '</v1/usage?p=0>; rel=prev,</v1/usage?p=a,b;c>;title="x, <y>";REL="next last"',
        "<?p=a,b;c>; rel=next",
    ],
)
def test_the_link_header_is_followed(read, api, header):
    assert read(Answer(page(1), headers={"Link": header}), page(2), paging={"by": "link_header"}) == [1, 2]
    assert queries(api, "p") == [None, "a,b;c"]


def test_V1_a_cursor_goes_back_as_it_came_beside_the_paths_own_query(read, api):
    assert read(page(1, cursor="a+b/=&"), page(2, cursor=10**20 + 1), page(3, cursor=0), page(4), paging=CURSOR)
    assert queries(api, "after") == [None, "a+b/=&", "100000000000000000001", "0"]
    assert queries(api, "day") == ["2026-11-30"] * 4


def test_a_cursor_may_be_the_last_records_id(read, api):
    paging = {"by": "cursor", "field": "data.-1.id", "parameter": "after", "more": "has_more"}
    assert read(page(1, 2, has_more=True), page(3, has_more=False), paging=paging) == [1, 2, 3]
    assert queries(api, "after") == [None, "2"]


def test_page_numbers_go_on_past_a_short_page_until_an_empty_one(read, api):
    assert read(page(1, 2), page(3), page(4, 5), page(), paging={"by": "page", "parameter": "n", "first": 0})
    assert queries(api, "n") == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    ("paging", "answers", "ids"),
    [
        (CURSOR, [page(1, cursor="a"), page(2, cursor="a")], [1, 2]),
        (CURSOR, [page(1, cursor="a")], [1]),
        (CURSOR, [page(1, cursor="a"), page(2, cursor="b"), page(3, cursor="a")], [1, 2, 3]),
        (CURSOR, [page(1, cursor="a"), {"data": None, "meta": {"cursor": "b"}}], [1]),
        (CURSOR, [page(1, cursor="a"), page(1, cursor="b"), page(1)], [1, 1, 1]),
        (NEXT, [page(1, next="?p=2"), page(2, next="?p=2")], [1, 2]),
        (NUMBERS, [page(1), page(2)], [1, 2]),
        (NUMBERS, [page(1), Answer(status=204)], [1]),
        ({**NUMBERS, "ends_with_404": True}, [page(1), Answer(status=404)], [1]),
    ],
)
def test_D6_paging_ends_with_each_record_once(read, paging, answers, ids):
    assert read(*answers, paging=paging) == ids


def test_D6_reaching_the_page_limit_is_a_failure(read, api, engine):
    api.answer = lambda request: page(count := len(api.requests), cursor=count)
    with pytest.raises(StepFailure, match=r"more after 3 pages.*max_pages"):
        read(paging={**CURSOR, "max_pages": 3})
    assert (len(api.requests), engine.rows()) == (3, [])


@pytest.mark.parametrize("paging", [CURSOR, NUMBERS])
def test_D6_data_that_just_fills_the_page_limit_is_read(read, paging):
    assert read(page(1, cursor="a"), page(2), page(), paging={**paging, "max_pages": 2}) == [1, 2]


@pytest.mark.parametrize(
    ("paging", "answers", "message"),
    [
        (None, [page(1, next="?p=2")], 'more pages, going by "next"'),
        (None, [Answer(page(1), headers={"Link": "<?p=2>; rel=next"})], 'going by "Link"'),
        ({"by": "next_link", "field": "nxet"}, [page(1, links={"next": "?p=2"})], 'going by "links.next"'),
        (NEXT, [page(1, offset="itr7")], 'going by "offset"'),
        (NEXT, [page(1, info={"page": {"endCursor": "a"}})], 'going by "info.page.endCursor"'),
        ({"by": "next_link", "field": "wieter"}, [page(1, weiter="?p=2")], 'going by "weiter"'),
        (None, [page(1, 2, total=3, limit=2)], 'going by "total"'),
        (None, [page(1, 2, totalSize=3)], 'going by "totalSize"'),
        ({"by": "link_header"}, [page(1, pagination={"total_pages": 2})], 'going by "pagination.total_pages"'),
        ({**CURSOR, "more": "has_more"}, [page(1, has_more=True)], 'going by "has_more"'),
        ({**CURSOR, "more": "hasmore"}, [page(1, has_more=True)], "neither true nor false"),
        (NEXT, [page(1, next={"href": "?p=2"})], "neither text nor a number"),
        (CURSOR, [page(1, cursor="a", total_count=2)], '2 records, going by "total_count", but its pages gave 1'),
        (NUMBERS, [page(2, count=2), page(count=2)], '"check_total"'),
        ({**CURSOR, "more": "has_more"}, [page(1, cursor="a", has_more=True)], "repeats a page"),
        (NUMBERS, [page(1)], "same records for two page numbers"),
        (NUMBERS, [page(1), Answer(status=404)], "404 Not Found.*ends_with_404"),
        (NUMBERS, [page(1), {"message": "busy"}], 'no list of objects at "data" on page 2.*"message"'),
        (NUMBERS, [page(1), {"data": None, "errors": ["quota"]}], "reports errors.*quota"),
        (None, [Answer(page(1), 206)], "206 Partial Content"),
    ],
)
def test_a_part_is_never_passed_off_as_the_whole(read, paging, answers, message):
    with pytest.raises(StepFailure, match=message):
        read(*answers, paging=paging)


@pytest.mark.parametrize("paging", [None, NEXT])
def test_an_only_page_need_not_have_the_field(read, paging):
    only = page(1, 2, status="ok", total=250, count=2, total_pages=1, nextSyncToken="a", start={"offset": 0})
    assert read(only, paging=paging) == [1, 2]


def test_a_total_is_met_by_all_pages_together_unless_it_is_no_exact_count(read):
    assert read(page(1, count=2, next="?2"), page(2, count=2), paging=NEXT) == [1, 2]
    assert read(page(1, count=9), paging={**NEXT, "check_total": False}) == [1]


def test_a_column_that_an_empty_reply_cannot_show_is_to_be_declared(api, engine):
    engine.configure(connections={"api": api.connection()})
    api.answer_in_turn(page())
    for process in ({"kind": "filter", "where": "id = '1'"}, {"kind": "map", "keep": ["id"]}):
        with pytest.raises(StepFailure, match=r'no column "id".*declare'):
            engine.run(chain(definition()["sources"][0], process))


def test_the_first_page_alone_may_be_asked_for(read):
    assert read(page(1, next="?p=2", count=2), paging={"by": "none"}) == [1]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("<html>Sign in</html>", "no usable JSON.*Sign in"),
        ('{"data": [{"id": 1}', "no usable JSON"),
        (b'{"data": [{"id": "\xe4"}]}', "no usable JSON.*utf-8"),
        ('{"data": [{"id": 1, "id": 2}]}', '"id" appears twice'),
        ('{"data": [1, 2]}', "no list of objects"),
        ("[" * 100_000, "nested more than"),
        ('{"data": [{"id": ' + "[" * 200 + "]" * 200 + "}]}", "page 1 .*nested more than"),
    ],
    ids=range(7),
)
def test_an_unusable_reply_is_named(read, body, message):
    with pytest.raises(StepFailure, match=message):
        read(body)


def test_V1_V2_numbers_keep_their_spelling_and_later_pages_may_add_columns(read, engine):
    first = '\ufeff{"next": "?2", "data": [{"id": 1, "n": 12345678901234567890, "sum": 12345678901234567.89}]}'
    second = b'{"data": [{"sum": 1.10, "id": 2, "tags": {"rate": 0.10}}]}'
    read(first, Answer(gzip.compress(second), headers={"Content-Encoding": "gzip"}), paging=NEXT)
    assert engine.rows() == [
        {"id": "1", "n": "12345678901234567890", "sum": "12345678901234567.89", "tags": ""},
        {"id": "2", "n": "", "sum": "1.10", "tags": '{"rate":0.10}'},
    ]


def test_the_reply_itself_may_be_the_list_and_may_be_empty(read):
    assert read([{"id": 1}], records="") == [1]
    assert read([], records="") == []


def test_a_reject_has_its_number_among_all_records(api, engine):
    api.answer_in_turn(page(1, 2, next="?2"), page(3, "x"))
    engine.configure(connections={"api": api.connection()})
    [reject] = engine.run({**definition(columns={"id": "integer"}, paging=NEXT), "max_rejects": 1}).rejects
    assert (reject.file, reject.line) == (f"{api.url}/v1/usage", 4)


@pytest.mark.parametrize(
    "path",
    [
        "../admin",
        "a/%2e%2E/%2e%2e/b",
        "%252e%252e/b",
        "..\\b",
        "..;/b",
        "{date:..}/b",
        "//127.0.0.1/",
        "http://127.0.0.1/",
    ],
)
def test_a_path_that_would_leave_the_connection_cannot_be_saved(path):
    assert [fault.place for fault in check(definition(path=path)).faults] == ["sources[0].path"]


@pytest.mark.parametrize(
    ("path", "asked"),
    [
        ("/usage", "/v1/usage"),
        ("", "/v1"),
        ("?a=../b", "/v1"),
        ("@x:1/a b", "/v1/@x:1/a%20b"),
        ("a%2Fb/", "/v1/a%2Fb/"),
    ],
)
def test_a_path_lies_under_the_connections_url(read, api, path, asked):
    read(page(1), path=path)
    assert api.requests[0].path == asked


@pytest.mark.parametrize(
    ("paging", "message"),
    [({"by": "cursor", "field": "next"}, 'needs "parameter"'), ({"by": "page", "field": "next"}, 'not use "field"')],
)
def test_paging_options_must_fit_together(paging, message):
    [fault] = check(definition(paging=paging)).faults
    assert message in fault.message
