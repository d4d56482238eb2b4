from notifications import announcing, delivery, operations
from notifications.chores import do_all_once
from notifications.models import Message
from streams.definitions.access import COMMAND_LINE
from tests.benchmarks.harness import USAGE_COLUMNS, median_time, timed, usage_records, write_query
from tests.notifications.support import ends, listen
from tests.servers.smtp import MailServer
from tests.support import add_stream, pipeline, shell, succeeds


def bench_announcing_and_sending(transactional_db, solution, settings, report):
    stream = add_stream(solution, "Load", shell("true"))
    listen(solution, "failed", emails=[f"{number}@example.com" for number in range(5)], fold_minutes=0)
    for _ in range(200):
        ends(stream, "failed")
    report("Turn 200 failures into 1,000 messages", timed(announcing.announce), "s")
    with MailServer() as server:
        settings.EMAIL_URL = server.url
        report("Send 1,000 mails to a server on this machine", timed(delivery.send_mail), "s")
        do_all_once()
        report("One look by all notification chores, with nothing to do", 1000 * median_time(do_all_once), "ms")
    assert len(server.mails) == 1_000


def bench_mail_target(transactional_db, solution, report):
    query = f"select *, 'team' || (account::int % 1000) || '@example.com' as owner from ({usage_records(500_000)})"
    write_query(query, solution.folder / "usage.csv")
    operations.allow_domains(solution, ["example.com"], by=COMMAND_LINE)
    target = {"kind": "mail", "address_column": "owner", "attachment": "usage.csv"}
    stream = add_stream(solution, "Send", pipeline({"path": "usage.csv", "columns": USAGE_COLUMNS}, target=target))
    report("Run a stream that splits 500,000 records into 1,000 mails", timed(lambda: succeeds(stream)), "s")
    assert sum(int(dict(message.notice["facts"])["Records"]) for message in Message.objects.waiting()) == 500_000
