import shutil

import pytest

from notifications import operations
from notifications.chores import do_all_once
from notifications.models import Attachment, Message
from streams.corrections import operations as corrections
from streams.corrections.models import Correction
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Refused
from streams.definitions.models import Role
from streams.definitions.solutions import delete_solution
from streams.definitions.streams import delete_stream
from streams.engine.contract import StepFailure
from streams.runs import stages
from streams.runs.models import LedgerLine, Stage
from streams.runs.processes.children import Engine
from tests.notifications.support import add_list, give_address
from tests.support import add_stream, finish, pipeline, restart_to_end, rows, run_to_end, succeeds, write

COSTS = "team,owner,amount\nOps,ops@example.com,1\nDaß,data@example.com,2\nOps,ops@example.com,3\n"
TO_GROUP = {"kind": "mail", "notification_group": "Ops", "attachment": "costs.csv"}
TO_OWNERS = {"kind": "mail", "address_column": "owner", "attachment": "{team}.csv"}


@pytest.fixture
def report(solution):
    """Makes a stream that writes new records to a file, and mails them."""
    operations.allow_domains(solution, ["example.com"], by=COMMAND_LINE)

    def make(target, text=COSTS, read="new"):
        write(solution, "inbox/costs.csv", text)
        source = {"path": "inbox/*.csv", "read": read, "columns": {"amount": "integer"}}
        definition = pipeline(source, target=target, max_rejects=5)
        definition["targets"].append({"id": "copy", "kind": "file", "path": "out/{run}.csv"})
        definition["links"].append({"from": "in", "to": "copy"})
        return add_stream(solution, "Report", definition)

    return make


def amounts(mail):
    [content] = mail.attachments.values()
    return [line.split(",")[2] for line in content.decode().splitlines()[1:]]


def test_each_member_of_the_group_gets_the_file_once(solution, report, smtp, member, chat):
    users = [give_address(member(Role.VIEWER)), give_address(member(None))]
    add_list(solution, users=users, webhook=chat.url)
    stream = report(TO_GROUP)
    run = succeeds(stream)
    succeeds(stream)
    do_all_once()
    assert (smtp.recipients(), chat.requests) == (["ops@example.com", "viewer@example.com"], [])
    for mail in smtp.mails:
        assert mail.subject == "Report: costs.csv"
        assert mail.attachments == {"costs.csv": (solution.folder / f"out/{run.pk}.csv").read_bytes()}
    assert Attachment.objects.count() == 1
    assert run.steps.get().audit.written["out"] == ["costs.csv to Ops"]


def test_each_owner_gets_their_teams_file_and_values_stay_text(report, smtp):
    text = COSTS + '"<script>\r\nBcc: x@example.org",third@example.com,4\n'
    succeeds(report({**TO_OWNERS, "subject": "Costs of {team}", "body": "Dear {team},"}, text))
    do_all_once()
    ops, data, third = smtp.mails
    assert (ops.to, ops.subject, amounts(ops)) == (["ops@example.com"], "Costs of Ops", ["1", "3"])
    assert (data.to, list(data.attachments), amounts(data)) == (["data@example.com"], ["Daß.csv"], ["2"])
    assert (third.to, third.message["Bcc"]) == (["third@example.com"], None)
    assert third.subject == "Costs of <script> Bcc: x@example.org"
    assert "Dear &lt;script&gt;" in third.html
    assert "/admin/" not in ops.text


def test_whole_records_are_mailed_in_full_on_every_run(solution, report, smtp):
    add_list(solution)
    stream = report(TO_GROUP, read="all")
    succeeds(stream)
    succeeds(stream)
    do_all_once()
    assert [amounts(mail) for mail in smtp.mails] == [["1", "2", "3"]] * 2


def test_a_corrected_record_is_mailed_by_itself(report, smtp):
    succeeds(report(TO_OWNERS, COSTS + "Ops,ops@example.com,four\n"))
    entry = Correction.objects.get()
    corrections.edit(entry, {"amount": "4"}, by=COMMAND_LINE)
    finish(corrections.reprocess(corrections.select([entry.pk], by=COMMAND_LINE), by=COMMAND_LINE))
    do_all_once()
    assert [amounts(mail) for mail in smtp.mails] == [["1", "3"], ["2"], ["4"]]


@pytest.mark.parametrize(
    ("target", "text", "message"),
    [
        (TO_OWNERS, COSTS + "X,x@mail.example.com,4\n", "may not send records to x@mail.example.com"),
        (TO_OWNERS, COSTS + "X,nobody,4\n", '"nobody" is not a mail address'),
        ({**TO_OWNERS, "max_megabytes": 0.00005}, COSTS, "larger than the limit"),
        (TO_GROUP, COSTS, "may not send records to ops@example.org"),
        ({**TO_GROUP, "notification_group": "Gone"}, COSTS, '"Gone", which the solution does not have'),
        ({**TO_GROUP, "notification_group": "Empty"}, COSTS, '"Empty", which reaches no mail address'),
    ],
    ids=["domain", "address", "size", "domain in the group", "no group", "empty group"],
)
def test_a_fault_fails_the_step_before_anything_is_committed(solution, report, target, text, message):
    add_list(solution, emails=["ops@example.org"])
    add_list(solution, "Empty", [])
    run = run_to_end(report(target, text))
    assert run.status == "failed"
    assert message in run.detail
    assert [model.objects.count() for model in (Message, Attachment, LedgerLine, Stage)] == [0, 0, 0, 0]
    assert [path for path in solution.folder.rglob("*") if path.is_file()] == [solution.folder / "inbox/costs.csv"]


def test_after_the_domain_is_allowed_a_restart_sends_each_mail_once(solution, report, smtp):
    run = run_to_end(report(TO_OWNERS, COSTS + "X,x@example.org,4\n"))
    operations.allow_domains(solution, ["example.com", "example.org"], by=COMMAND_LINE)
    assert restart_to_end(run).status == "succeeded"
    do_all_once()
    assert smtp.recipients() == ["data@example.com", "ops@example.com", "x@example.org"]
    assert len(rows(solution, "out/*.csv")) == 4


def test_mail_leaves_only_after_the_commit_and_once_however_often_and_wherever_that_is_completed(
    solution, report, smtp, home
):
    def break_off(*arguments, **options):
        raise StepFailure("The machine has gone.")

    write(solution, "costs.csv", COSTS)
    stream = add_stream(solution, "Report", pipeline("costs.csv", target=TO_OWNERS))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stages, "commit", break_off)
        assert run_to_end(stream).status == "failed"
    do_all_once()
    assert smtp.mails == []
    assert [message.reason for message in Message.objects.all()] == ["It waits for its step's commit."] * 2
    shutil.rmtree(home / "staging")
    engine = Engine()
    try:
        for stage in [Stage.objects.get(), Stage.objects.get()]:
            stages.commit(stage, engine)
            do_all_once()
    finally:
        engine.release()
    assert [amounts(mail) for mail in smtp.mails] == [["1", "3"], ["2"]]
    assert Message.objects.count() == 2


def test_a_solution_is_not_deleted_while_its_records_wait_in_the_outbox(solution, report):
    stream = report(TO_OWNERS)
    succeeds(stream)
    delete_stream(stream, by=COMMAND_LINE)
    with pytest.raises(Refused, match="outbox holds records"):
        delete_solution(solution, by=COMMAND_LINE)
    for message in Message.objects.all():
        operations.discard(message, by=COMMAND_LINE)
    delete_solution(solution, by=COMMAND_LINE)
    assert not Attachment.objects.exists()
