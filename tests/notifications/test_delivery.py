import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from aiosmtpd.smtp import AuthResult
from django.db import connection

from notifications import announcing, delivery, operations, outbox
from notifications.chores import do_all_once
from notifications.models import NO_SERVER, Attachment, Message
from notifications.notices import Notice
from notifications.smtp import Server, Session
from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Forbidden, Refused
from streams.definitions.models import Job, Role
from tests.notifications.support import add_list, ends, listen
from tests.servers.http import Answer
from tests.servers.smtp import MailServer
from tests.servers.support import server_certificate, silent_port
from tests.support import add_stream, load, pipeline, run_to_end, shell

PASSWORD = "p@ss/w:rd&100%"
pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data is deprecated")


def states():
    return {message.address: message.state for message in Message.objects.all()}


def test_r7_in_an_outage_the_run_ends_as_usual_and_the_mail_goes_out_later(nightly, smtp, wait):
    listen(nightly, "failed")
    smtp.stop()
    assert run_to_end(nightly).status == "failed"
    do_all_once()
    message = Message.objects.get()
    assert (message.state, message.tries, message.sent_at) == ("waiting", 1, None)
    assert message.reason == f"The mail server 127.0.0.1:{smtp.port} cannot be used: Connection refused."
    smtp.start()
    do_all_once()
    assert smtp.mails == []
    wait(seconds=6)
    do_all_once()
    message.refresh_from_db()
    assert (message.state, message.reason, len(smtp.mails)) == ("sent", "", 1)


def test_after_an_outage_a_failure_still_arrives_before_its_recovery(nightly, smtp):
    listen(nightly, "failed", "recovered")
    smtp.stop()
    ends(nightly, "failed")
    do_all_once()
    smtp.start()
    ends(nightly, "succeeded")
    do_all_once()
    assert smtp.subjects() == ['[Billing] "Nightly" failed', '[Billing] "Nightly" recovered']


def test_a_silent_server_costs_one_time_limit_for_all_mail(nightly, settings):
    listen(nightly, "failed", emails=[f"{number}@example.com" for number in range(400)])
    ends(nightly, "failed")
    with silent_port() as port:
        settings.EMAIL_URL, settings.EMAIL_TIMEOUT = f"smtp://127.0.0.1:{port}", 0.1
        do_all_once()
    [(tries, error)] = set(Message.objects.values_list("tries", "error"))
    assert (tries, error.split(": ")[1]) == (1, "no answer within 0.1 s.")


def test_without_a_server_mail_waits_and_says_so(nightly, settings):
    listen(nightly, "failed")
    ends(nightly, "failed")
    do_all_once()
    assert (Message.objects.get().state, Message.objects.get().reason) == ("waiting", NO_SERVER)
    with MailServer() as server:
        settings.EMAIL_URL = server.url
        do_all_once()
    assert len(server.mails) == 1


def test_a_refused_address_holds_up_no_other_and_only_a_passing_refusal_is_tried_again(nightly, smtp, wait):
    listen(nightly, "failed", emails=["busy@example.com", "gone@example.com", "ops@example.com"])
    smtp.refusals = {"busy@example.com": "451 Try later", "gone@example.com": "550 No such user"}
    ends(nightly, "failed")
    do_all_once()
    assert states() == {"busy@example.com": "waiting", "gone@example.com": "refused", "ops@example.com": "sent"}
    gone = Message.objects.get(state="refused")
    assert gone.reason.endswith("refused the address: 550 No such user.")
    smtp.refusals = {}
    wait(minutes=10)
    do_all_once()
    assert smtp.recipients() == ["busy@example.com", "ops@example.com"]
    operations.try_again(gone, by=COMMAND_LINE)
    do_all_once()
    assert set(states().values()) == {"sent"}


def test_a_mail_whose_content_was_not_accepted_is_not_marked_as_sent(nightly, smtp):
    listen(nightly, "failed")
    smtp.answer_to_data = lambda: "452 Disk full"
    ends(nightly, "failed")
    do_all_once()
    assert states() == {"ops@example.com": "waiting"}
    assert "452 Disk full" in Message.objects.get().reason


def test_after_a_sender_dies_the_mail_is_sent_again_with_the_same_id(nightly, smtp, wait):
    def send_and_die(session, message, send=Session.send):
        send(session, message)
        raise SystemExit

    listen(nightly, "failed")
    ends(nightly, "failed")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Session, "send", send_and_die)
        with pytest.raises(SystemExit):
            do_all_once()
    do_all_once()
    assert (len(smtp.mails), states()) == (1, {"ops@example.com": "waiting"})
    with pytest.raises(Refused, match="is being sent"):
        operations.try_again(Message.objects.get(), by=COMMAND_LINE)
    wait(minutes=11)
    do_all_once()
    first, second = smtp.mails
    assert first.message["Message-ID"] == second.message["Message-ID"]


def test_several_machines_at_once_send_each_mail_once(transactional_db, nightly, smtp):
    addresses = [f"{number}@example.com" for number in range(5)]
    listen(nightly, "failed", emails=addresses, fold_minutes=0)
    for _ in range(6):
        ends(nightly, "failed")
    smtp.answer_to_data = lambda: time.sleep(0.005)

    def machine(_):
        try:
            do_all_once()
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as machines:
        list(machines.map(machine, range(4)))
    assert smtp.recipients() == sorted(addresses * 6)


@pytest.mark.parametrize("name", ["<script>alert(1)</script>", "Größe & <b>Maß</b>", "=?utf-8?q?a=0ABcc:_x@y.z?="])
def test_a_name_stays_text_in_headers_and_bodies(solution, smtp, name):
    listen(solution, "failed")
    ends(add_stream(solution, name, shell("true")), "failed", f"Bad {name}")
    do_all_once()
    [mail] = smtp.mails
    assert mail.subject == f'[Billing] "{name}" failed'
    assert f"Bad {name}" in mail.text
    assert "<script" not in mail.html
    assert "<b>" not in mail.html
    assert mail.raw.isascii()


@pytest.mark.parametrize("line_break", ["\r\n", "\n", "\u2028", "\x85"])
def test_a_line_break_in_a_name_adds_no_header(solution, smtp, line_break):
    listen(solution, "failed")
    stream = add_stream(solution, "Load", shell("true"))
    Job.objects.update(name=f"Load{line_break}Bcc: other@example.com")
    ends(stream, "failed", "One line.\n.\nAnother.")
    do_all_once()
    [mail] = smtp.mails
    assert (mail.to, mail.message["Bcc"]) == (["ops@example.com"], None)
    assert mail.subject == '[Billing] "Load Bcc: other@example.com" failed'
    assert "One line.\n.\nAnother." in mail.text.replace("\r\n", "\n")


def test_a_long_reason_keeps_both_ends(nightly, smtp):
    listen(nightly, "failed")
    ends(nightly, "failed", "First " + "x" * 15_000 + " last.")
    do_all_once()
    [mail] = smtp.mails
    assert "First x" in mail.text
    assert "x last." in mail.text
    assert len(mail.text) < 2_500
    assert max(map(len, mail.raw.splitlines())) < 998


def test_v8_a_connections_password_is_in_no_mail_or_post(solution, smtp, chat):
    chat.answer = lambda request: "ok" if request.path == "/hook" else _echo_secret(request)
    connection = {"name": "api", "url": chat.url, "secrets": {"token": PASSWORD}}
    source = {"kind": "http", "connection": "api", "path": "calls"}
    load(connections=[connection], streams=[{"name": "Fetch", **pipeline(source, target="out.csv")}])
    listen(solution, "failed", webhook=f"{chat.url}/hook")
    assert run_to_end(Job.objects.get()).status == "failed"
    do_all_once()
    [mail] = smtp.mails
    for told in (mail.text, mail.html, chat.requests[-1].body.decode()):
        assert "[secret]" in told
        assert "w:rd" not in told
        assert quote(PASSWORD, safe="") not in told


def _echo_secret(request):
    return Answer(f"Bad token {PASSWORD}, or {quote(PASSWORD, safe='')}", status=400)


def test_v8_the_mail_servers_password_is_used_and_is_in_no_reason(solution, settings):
    def check(server, session, envelope, mechanism, login):
        echo = f"535 {login.password.decode()} {b64encode(login.password).decode()} is wrong"
        known = (login.login, login.password.decode()) == (b"us@er", PASSWORD)
        return AuthResult(success=known, handled=False, message=None if known else echo)

    group = add_list(solution)
    with MailServer(authenticator=check, auth_require_tls=False) as server:
        settings.EMAIL_URL = server.url.replace("//", f"//other:{quote(PASSWORD, safe='')}@")
        [refused] = operations.send_test(group, by=COMMAND_LINE)
        settings.EMAIL_URL = settings.EMAIL_URL.replace("other", "us%40er")
        [sent] = operations.send_test(group, by=COMMAND_LINE)
    assert (refused.state, sent.state) == ("waiting", "sent")
    assert refused.reason.endswith("refused the login: 535 [secret] [secret] is wrong.")


@pytest.mark.parametrize(("scheme", "option"), [("smtp+tls", "tls_context"), ("smtps", "ssl_context")])
def test_an_encrypted_server_must_have_a_trusted_certificate(solution, settings, tmp_path, monkeypatch, scheme, option):
    context, certificate = server_certificate(tmp_path)
    group = add_list(solution)
    with MailServer(**{option: context}) as server:
        settings.EMAIL_URL = server.url.replace("smtp", scheme)
        [untrusted] = operations.send_test(group, by=COMMAND_LINE)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        [trusted] = operations.send_test(group, by=COMMAND_LINE)
    assert "certificate verify failed" in untrusted.reason
    assert trusted.state == "sent"


def test_a_password_goes_to_another_machine_only_encrypted():
    assert Server.parse("smtp://user:secret@mail.example.com").needs_starttls
    assert not Server.parse("smtp://mail.example.com").needs_starttls


@pytest.mark.parametrize("url", ["127.0.0.1:25", "smtp://", "smtp://user:se/cret@127.0.0.1", "imap://127.0.0.1:1"])
def test_a_url_that_cannot_be_read_is_the_reason_and_is_not_repeated(solution, settings, url):
    settings.EMAIL_URL = url
    [message] = operations.send_test(add_list(solution), by=COMMAND_LINE)
    assert message.reason.startswith("EMAIL_URL cannot be read.")
    assert "cret" not in message.reason


def test_send_test_reaches_each_member_at_once_and_needs_an_operator(solution, smtp, member, settings):
    settings.DEFAULT_FROM_EMAIL = "Büro <batch@example.com>"
    group = add_list(solution, emails=["a@example.com", "b@example.com"])
    with pytest.raises(Forbidden):
        operations.send_test(group, by=member(Role.VIEWER))
    assert [message.state for message in operations.send_test(group, by=member(Role.OPERATOR))] == ["sent"] * 2
    assert smtp.subjects() == ['[Billing] Test of "Ops"'] * 2
    assert smtp.mails[0].message["From"] == "Büro <batch@example.com>"
    with pytest.raises(Refused, match="reaches nobody"):
        operations.send_test(add_list(solution, "Empty", []), by=COMMAND_LINE)


def test_a_discarded_message_is_not_sent(nightly, smtp):
    listen(nightly, "failed")
    ends(nightly, "failed")
    announcing.announce()
    operations.discard(Message.objects.get(), by=COMMAND_LINE)
    delivery.send_mail()
    assert smtp.mails == []
    with pytest.raises(Refused, match="This one is discarded"):
        operations.try_again(Message.objects.get(), by=COMMAND_LINE)


def test_old_messages_are_pruned_but_records_that_have_not_left_are_kept(solution, wait):
    for state in Message.State.values:
        for attached in (False, True):
            attachment = Attachment.objects.create(solution=solution, content=b"x") if attached else None
            outbox.draft(solution.pk, f"{state} {attached}", Notice(""), state=state, attachment=attachment).save()

    def left_after(days):
        wait(days=days)
        outbox.prune()
        return set(Message.objects.values_list("subject", flat=True))

    assert len(left_after(29)) == 10
    assert {subject.split()[0] for subject in left_after(2)} == {"staged", "waiting", "refused"}
    assert left_after(1000) == {"staged True", "waiting True", "refused True"}
    assert Attachment.objects.count() == 3
