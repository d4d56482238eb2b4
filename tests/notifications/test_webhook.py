import json

import pytest

from notifications import operations, outbox, webhook
from notifications.chores import do_all_once
from notifications.models import Message, NotificationGroup
from notifications.notices import Notice
from streams.definitions.access import COMMAND_LINE
from streams.definitions.document import export_document
from streams.definitions.errors import Forbidden, Invalid
from streams.definitions.models import Activity, Role
from tests.notifications.support import add_list, ends, listen
from tests.servers.http import HANG_UP, Answer
from tests.servers.support import silent_port

TOKEN = "T0/B0/s3cr3t"


def test_a_webhook_gets_one_post_per_event_in_which_users_text_is_text(nightly, chat):
    for name in ("A", "B"):
        listen(nightly, "failed", name=name, emails=[], webhook=f"{chat.url}/{TOKEN}")
    run = ends(nightly, "failed", "<!channel> & <https://example.com|click>")
    do_all_once()
    [request] = chat.requests
    post = request.json()
    assert (request.path, post["mrkdwn"]) == (f"/{TOKEN}", False)
    assert post["text"].startswith(
        '[Billing] "Nightly" failed\n&lt;!channel&gt; &amp; &lt;https://example.com|click&gt;'
    )
    assert post["text"].endswith(f"/admin/runs/run/{run.pk}/>")
    assert Message.objects.get().state == "sent"


def test_teams_gets_an_adaptive_card_without_markdown():
    message = outbox.draft(1, "It failed", Notice("", "[click](https://example.com)", [("Run", "7")], "/run"))
    [attachment] = webhook.payload("https://example.webhook.office.com/hook", message)["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    runs = [(run["type"], run["text"]) for block in attachment["content"]["body"] for run in block["inlines"]]
    assert runs == [("TextRun", "It failed"), ("TextRun", "[click](https://example.com)"), ("TextRun", "Run: 7")]
    assert attachment["content"]["actions"][0]["url"].endswith("/run")


@pytest.mark.parametrize(
    ("answer", "state", "reason"),
    [
        (Answer(status=503), "waiting", "503 Service Unavailable"),
        (Answer(status=429), "waiting", "429 Too Many Requests"),
        (HANG_UP, "waiting", "could not be reached"),
        (Answer(TOKEN, status=404), "refused", "404 Not Found"),
        (Answer(status=307, headers={"Location": "/elsewhere"}), "refused", "A redirect is not followed"),
    ],
)
def test_a_failed_post_has_a_reason_without_the_url(solution, chat, wait, answer, state, reason):
    chat.answer_in_turn(answer, "ok")
    [message] = operations.send_test(add_list(solution, emails=[], webhook=f"{chat.url}/{TOKEN}"), by=COMMAND_LINE)
    assert (message.state, len(chat.requests)) == (state, 1)
    assert reason in message.reason
    assert "s3cr3t" not in message.reason
    wait(minutes=1)
    do_all_once()
    assert Message.objects.get().state == {"waiting": "sent", "refused": "refused"}[state]
    assert len({request.headers["Idempotency-Key"] for request in chat.requests}) == 1


def test_a_silent_webhook_times_out_and_holds_up_no_other(nightly, chat, settings):
    settings.EMAIL_TIMEOUT = 0.5
    with silent_port() as port:
        listen(nightly, "failed", name="Silent", emails=[], webhook=f"http://127.0.0.1:{port}/", fold_minutes=0)
        listen(nightly, "failed", emails=[], webhook=chat.url, fold_minutes=0)
        for _ in range(3):
            ends(nightly, "failed")
        do_all_once()
    assert len(chat.requests) == 3
    assert [message.reason for message in Message.objects.waiting()] == ["The webhook gave no answer within 0.5 s."] * 3


def test_the_url_is_stored_sealed_and_is_in_no_export_or_activity(solution, chat):
    group = add_list(solution, webhook=f"{chat.url}/{TOKEN}")
    operations.send_test(group, by=COMMAND_LINE)
    stored = [list(model.objects.values()) for model in (NotificationGroup, Message, Activity)]
    assert "s3cr3t" not in json.dumps([stored, export_document(solution, by=COMMAND_LINE)], default=str)
    assert Activity.objects.get(action="created", subject="Ops").after["webhook"] == "set"


def test_setting_a_webhook_needs_the_permission_to_define_connections(solution, chat, member):
    editor, group = member(Role.EDITOR), add_list(solution, webhook=chat.url)
    with pytest.raises(Forbidden, match="connections"):
        operations.save_group(group, name="Ops", webhook=f"{chat.url}/other", by=editor)
    operations.save_group(group, name="Renamed", by=editor)
    assert NotificationGroup.objects.get().sealed_webhook
    operations.save_group(group, name="Renamed", webhook="", by=editor)
    assert not NotificationGroup.objects.get().sealed_webhook


@pytest.mark.parametrize(
    "url", ["hooks.example.com/s3cr3t", "ftp://example.com/s3cr3t", "https://example.com:s3cr3t", 5]
)
def test_what_is_no_web_address_is_refused_without_being_repeated(solution, url):
    with pytest.raises(Invalid, match="webhook: A webhook is an https") as refusal:
        add_list(solution, webhook=url)
    assert "s3cr3t" not in str(refusal.value)


def test_a_webhook_sealed_under_another_key_says_so(solution, chat, settings):
    group = add_list(solution, emails=[], webhook=chat.url)
    settings.SECRET_KEY = "another"
    [message] = operations.send_test(group, by=COMMAND_LINE)
    assert (message.state, chat.requests) == ("waiting", [])
    assert "another secret key" in message.reason
