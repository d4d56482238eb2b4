"""With real workers, in processes of their own."""

import psutil

from notifications.models import Message
from streams.definitions.access import COMMAND_LINE
from streams.runs import operations
from streams.runs.models import Event
from streams.runs.schedules.operations import publish_schedule
from tests.notifications.support import ends, listen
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
    service.environment.pop("EMAIL_URL", None)
    waiting = service.command("send_notifications", check=False)
    assert (waiting.returncode, "No mail server is set" in waiting.stderr) == (1, True)
    service.environment["EMAIL_URL"] = smtp.url
    service.command("send_notifications")
    assert smtp.subjects() == ['[Billing] "Load" failed']
