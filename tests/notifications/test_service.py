"""With real workers, in processes of their own."""

import csv

import psutil

from notifications import delivery
from notifications.models import Message
from notifications.operations import allow_domains
from streams.definitions.access import COMMAND_LINE
from streams.runs import operations
from streams.runs.models import Event
from streams.runs.schedules.operations import publish_schedule
from tests.faults.rig import Rig, Trap
from tests.notifications.support import add_list, ends, listen
from tests.support import add_stream, shell, wait_for


def test_r1_a_lost_worker_gives_one_mail(service, solution, smtp):
    stream = add_stream(solution, "Slow", shell("touch started; sleep 60"))
    publish_schedule(stream, {"unit": "month", "every": 1}, by=COMMAND_LINE)
    listen(stream, "failed", "held", fold_minutes=0)
    listen(solution, "failed", name="All", emails=["ops@example.com"])
    for _ in range(2):
        service.worker(HEADRACE_WORKERS="1", EMAIL_URL=smtp.url)
    run = operations.start(stream, by=COMMAND_LINE)
    wait_for((solution.folder / "started").exists)
    run.refresh_from_db()
    psutil.Process(run.owner["pid"]).kill()
    wait_for(Message.objects.filter(state="sent").exists)
    assert (Message.objects.count(), Event.objects.filter(unannounced=True).count()) == (1, 0)
    [mail] = smtp.mails
    assert mail.subject == '[Billing] "Slow" failed, and its schedule is held'
    assert "worker lost" in mail.text


def test_without_a_worker_a_command_sends_what_is_due(service, solution, smtp):
    listen(solution, "failed")
    ends(add_stream(solution, "Load", shell("true")), "failed")
    waiting = service.command("send_notifications", check=False)
    assert (waiting.returncode, "No mail server is set" in waiting.stderr) == (1, True)
    service.environment["EMAIL_URL"] = smtp.url
    service.command("send_notifications")
    assert smtp.subjects() == ['[Billing] "Load" failed']


def test_d3_each_record_is_mailed_once_after_a_kill_on_either_side_of_the_intent(service, solution, smtp, tmp_path):
    add_list(solution)
    allow_domains(solution, ["example.com"], by=COMMAND_LINE)
    target = {"kind": "mail", "notification_group": "Ops", "attachment": "ids.csv"}
    rig = Rig(service, solution, Trap(tmp_path / "trap"), target)
    for point in ("after audit", "before commit", "after marking"):
        run = rig.run_until(point)
        rig.kill("worker", run)
        rig.mend(run)
    delivery.send_mail()
    files = [mail.attachments["ids.csv"].decode().splitlines() for mail in smtp.mails]
    rig.check([int(record["id"]) for file in files for record in csv.DictReader(file)])
    assert Message.objects.count() == len(files) == 3
