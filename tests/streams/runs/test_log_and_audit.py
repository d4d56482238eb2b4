from datetime import date

import pytest

from streams.definitions.admin.pages import url_of
from streams.definitions.models import Role
from streams.runs import logs
from streams.runs.accounts import Day
from streams.runs.models import Audit
from tests.streams.corrections.support import POSITIVE, deliver, incremental, mend, reprocess, usage_stream, whole
from tests.support import add_group, add_stream, restart_to_end, run_to_end, shell, succeeds, write

MARCH_1, MARCH_3 = date(2026, 3, 1), date(2026, 3, 3)


@pytest.fixture
def viewer(client, member):
    client.force_login(member(Role.VIEWER).user)
    return client


def said(page):
    return [message for _, events in page.context["sections"] for _, message in events]


def test_a_streams_log_has_its_own_events_of_every_run_and_attempt(solution, viewer):
    group = add_group(solution, "Nightly", A=shell("echo from A; cat needed"), B=shell("echo from B"))
    first = group.streams()[0]
    run = run_to_end(group)
    write(solution, "needed", "")
    restart_to_end(run)
    alone = succeeds(first)

    page = viewer.get(url_of(first, "log"))
    events = [event for _, events in page.context["sections"] for event, _ in events if "from " in event.message]
    outputs = [(event.run_id, event.attempt) for event in events if event.kind == "output"]
    assert outputs == [(run.pk, 1), (run.pk, 2), (alone.pk, 1)]
    assert "from B" not in page.text
    assert "from B" in viewer.get(url_of(group, "log")).text
    assert all("failed" in message for message in said(viewer.get(url_of(first, "log"), {"level": "error"})))
    assert "failed" not in " ".join(said(viewer.get(url_of(first, "log"), {"run": alone.pk})))


def test_a_search_shows_only_the_matching_lines_of_a_commands_output(solution, viewer):
    stream = add_stream(solution, "Print", shell(r"printf 'hay\n<script>Needle</script>\nhay\n'"))
    succeeds(stream)
    page = viewer.get(url_of(stream, "log"), {"q": "needle"})
    assert said(page) == ["<script>Needle</script>"]
    assert "<script>Needle" not in page.text


def test_a_long_log_is_paged_and_downloaded_whole(solution, viewer, monkeypatch):
    stream = add_stream(solution, "Print", shell(r"printf 'one\ntwo\n'"))
    runs = [succeeds(stream) for _ in range(2)]
    stored = [event.message for run in runs for event in run.events.all()]
    monkeypatch.setattr(logs, "MOST_EVENTS", 5)

    page = viewer.get(url_of(stream, "log"))
    seen = said(page)
    assert len(seen) == 5
    while page.context["earlier"]:
        page = viewer.get(url_of(stream, "log"), {"before": page.context["earlier"]})
        seen = said(page) + seen
    assert seen == stored

    text = b"".join(viewer.get(url_of(stream, "log/download")).streaming_content).decode()
    assert len([line for line in text.splitlines() if line[0] != " "]) == len(stored)
    assert f"INFO    run {runs[1].pk} attempt 1: one\n    two\n" in text


def test_the_audit_accounts_for_every_record_and_file(solution, viewer):
    once, some = {"kind": "deduplicate", "key": ["id"]}, {"kind": "filter", "where": "id <> 'test'"}
    total = {"kind": "aggregate", "set": {"quantity": "sum(quantity)"}}
    stream = usage_stream(solution, whole(once, some, total), "a,1", "a,1", "b,2", "test,3", "c,x")
    succeeds(stream)

    ((_, lines, balanced),) = viewer.get(url_of(stream, "audit")).context["steps"]
    assert [
        (each.element, each.entered, each.out, each.filtered, each.duplicates, each.rejected) for each in lines
    ] == [
        ("in", 5, 4, 0, 0, 1),
        ("deduplicate", 4, 3, 0, 1, 0),
        ("filter", 3, 2, 1, 0, 0),
        ("aggregate", 2, 1, 0, 0, 0),
        ("out", 1, 1, 0, 0, 0),
    ]
    assert (lines[0].files, lines[-1].files, balanced) == (["in/usage.csv"], ["out/all.csv"], True)

    audit = Audit.objects.get()
    audit.tallies[2]["out"] = 1
    audit.save()
    assert "does not balance" in viewer.get(url_of(stream, "audit")).text


def test_the_audit_totals_each_business_date_and_counts_no_record_as_read_twice(solution, viewer):
    stream = usage_stream(solution, incremental(POSITIVE), "a,1", "b,0")
    succeeds(stream, MARCH_1)
    deliver(solution, "c,1", name="later")
    succeeds(stream, MARCH_3)
    mend("b", quantity="1")
    reprocess()

    page = viewer.get(url_of(stream, "audit"))
    assert page.context["days"] == [Day(MARCH_3, 1, 1, 0, 0, 1), Day(MARCH_1, 2, 2, 1, 1, 2)]
    assert dict(page.context["totals"]) == {"runs": 3, "read": 3, "reprocessed": 1, "rejected": 1, "written": 3}
    assert "2026-03-02: no run" in page.text
    assert len(viewer.get(url_of(stream, "audit"), {"first": MARCH_3}).context["steps"]) == 1


def test_outsiders_see_neither_log_nor_audit(solution, client, member):
    stream = add_stream(solution, "Usage", incremental())
    for role, expected in ((Role.VIEWER, 200), (None, 404)):
        client.force_login(member(role).user)
        assert {client.get(url_of(stream, page)).status_code for page in ("log", "log/download", "audit")} == {expected}
