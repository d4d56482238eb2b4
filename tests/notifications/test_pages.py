from html import unescape
from urllib.parse import urlsplit

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from notifications import announcing, operations, outbox
from notifications.chores import do_all_once
from notifications.models import NO_SERVER, Attachment, Message, NotificationGroup, Subscription
from notifications.notices import Notice
from streams.definitions.access import COMMAND_LINE
from streams.definitions.admin.pages import list_url, url_of
from streams.definitions.models import Role, Stream
from streams.definitions.solutions import create_solution
from streams.runs.schedules.operations import publish_schedule
from tests.notifications.support import add_list, ends, give_address, listen

HOOK = "https://hooks.example.com/s3cr3t"


@pytest.fixture
def editor(client, member):
    client.force_login(member(Role.EDITOR).user)
    return client


def text_of(response):
    assert response.status_code == 200
    return unescape(response.content.decode())


def group_form(solution, **values):
    return {"solution": solution.pk, "name": "Ops", "emails": "", "fold_minutes": 30, **values}


def test_a_group_is_added_and_edited_and_its_webhook_is_never_shown(solution, admin_client, member):
    user = give_address(member(Role.VIEWER))
    form = group_form(solution, emails="b@example.com; A@example.com\r\n", usernames=[user], webhook=HOOK)
    admin_client.post(list_url(NotificationGroup, "add"), form)
    group = NotificationGroup.objects.get()
    assert (group.emails, group.usernames) == (["a@example.com", "b@example.com"], ["viewer"])
    failed = admin_client.post(url_of(group, "change"), {**form, "emails": "nobody"})
    assert '"nobody" is not a mail address' in text_of(failed)
    pages = [failed, *map(admin_client.get, [url_of(group), url_of(group, "change"), list_url(NotificationGroup)])]
    assert not any("s3cr3t" in text_of(page) or group.sealed_webhook in text_of(page) for page in pages)
    admin_client.post(url_of(group, "change"), group_form(solution, name="Duty"))
    assert NotificationGroup.objects.get(name="Duty").sealed_webhook == group.sealed_webhook
    admin_client.post(url_of(group, "change"), group_form(solution, remove_webhook="on"))
    assert NotificationGroup.objects.get().sealed_webhook == ""


def test_an_editor_is_offered_no_webhook_and_no_stranger(solution, editor, member):
    member(None, "stranger")
    page = text_of(editor.get(list_url(NotificationGroup, "add")))
    assert ('name="webhook"' in page, "stranger" in page, 'value="editor"' in page) == (False, False, True)
    editor.post(list_url(NotificationGroup, "add"), group_form(solution, webhook=HOOK))
    assert not NotificationGroup.objects.exclude(sealed_webhook="").exists()


def test_set_notifications_subscribes_to_a_stream_a_group_and_the_solution(solution, nightly, editor):
    group = add_list(solution)
    events, minutes = f"group-{group.pk}-events", f"group-{group.pk}-overdue_minutes"
    for subject in (Stream.objects.get(name="Rate"), nightly, solution):
        url = url_of(subject, "notifications")
        assert url in text_of(editor.get(url_of(subject)))
        editor.post(url, {events: ["failed", "overdue"], minutes: 15})
        assert text_of(editor.get(url)).count(" checked") == 2
    assert list(Subscription.objects.values_list("events", "overdue_minutes")) == [(["failed", "overdue"], 15)] * 3
    added_meanwhile = listen(nightly, "failed", name="Late")
    editor.post(url_of(nightly, "notifications"), {minutes: 15})
    assert [each.group for each in Subscription.objects.filter(job=nightly.pk)] == [added_meanwhile]


def test_a_scheduled_group_that_nobody_would_hear_fail_says_so_on_its_page(nightly, editor):
    def warns():
        return "Nobody would hear" in text_of(editor.get(url_of(nightly)))

    assert not warns()
    publish_schedule(nightly, {"unit": "hour", "every": 1}, by=COMMAND_LINE)
    assert warns()
    listen(nightly.solution, "failed")
    assert not warns()


def test_without_a_server_home_and_the_outbox_say_so(nightly, editor):
    assert "cannot leave" not in text_of(editor.get("/admin/"))
    listen(nightly, "failed")
    ends(nightly, "failed")
    do_all_once()
    assert "1 message cannot leave" in text_of(editor.get("/admin/"))
    for url in ("/admin/", list_url(Message), url_of(Message.objects.get())):
        assert NO_SERVER in text_of(editor.get(url))


def test_a_refused_mail_is_on_home_with_its_reason_until_it_is_tried_again(nightly, editor, smtp):
    listen(nightly, "failed")
    smtp.refusals = {"ops@example.com": "550 <b>Relaying</b> denied"}
    ends(nightly, "failed")
    do_all_once()
    try_again = url_of(Message.objects.get(), "do/try_again")
    for url in ("/admin/", list_url(Message)):
        page = editor.get(url).content.decode()
        assert "550 &lt;b&gt;Relaying&lt;/b&gt; denied" in page
        assert try_again in page
    smtp.refusals = {}
    editor.post(try_again)
    do_all_once()
    assert len(smtp.mails) == 1
    assert "was refused" not in text_of(editor.get("/admin/"))


def test_send_test_shows_the_results_and_each_mails_link_leads_to_a_page(nightly, editor, smtp):
    group = listen(nightly, "failed")
    results = text_of(editor.post(url_of(group, "do/test"), follow=True))
    assert ("ops@example.com" in results, "sent</span>" in results) == (True, True)
    run = ends(nightly, "failed")
    do_all_once()
    assert [urlsplit(mail.text.split()[-1]).path for mail in smtp.mails] == [url_of(group), url_of(run)]
    assert "1 sent</a>" in text_of(editor.get(url_of(run)))


def test_mail_domains_are_edited_on_the_solution(solution, editor):
    operations.allow_domains(solution, ["example.com", "example.org"], by=COMMAND_LINE)
    url = url_of(solution, "do/mail_domains")
    assert "permission" in text_of(editor.post(url, {"confirmed": "yes", "mail_domains": "example.net"}))
    editor.post(url, {"confirmed": "yes", "mail_domains": "example.org"})
    assert "Records may be mailed to: example.org." in text_of(editor.get(url_of(solution, "notifications")))


def test_another_solutions_groups_messages_and_attachments_are_invisible(solution, editor):
    messages = []
    for owner in (solution, create_solution("Payroll", by=COMMAND_LINE)):
        attachment = Attachment.objects.create(solution=owner, name="a.csv", content=owner.name.encode())
        messages.append(
            outbox.draft(owner.pk, f"Of {owner}", Notice(""), address="a@example.com", attachment=attachment)
        )
        messages[-1].save()
        group = add_list(owner, f"Staff of {owner}")
    assert editor.get(url_of(messages[0], "attachment")).getvalue() == b"Billing"
    for url in (url_of(messages[1]), url_of(messages[1], "attachment"), url_of(group), url_of(group, "change")):
        assert editor.get(url).status_code == 404
    for url in ("/admin/", list_url(Message), list_url(NotificationGroup), list_url(NotificationGroup, "add")):
        assert "Payroll" not in text_of(editor.get(url))
    assert "1 message cannot leave" in text_of(editor.get("/admin/"))


def test_the_lists_take_a_fixed_number_of_queries_and_names_stay_text(solution, nightly, editor):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            for url in (list_url(Message), list_url(NotificationGroup), url_of(nightly, "notifications")):
                assert "<script>alert" not in editor.get(url).content.decode()
        return len(captured)

    counts = []
    for batch in ("a", "bcdef"):
        for letter in batch:
            options = {"emails": [f"{letter}@example.com"], "users": ["editor"], "webhook": HOOK + letter}
            listen(nightly, "failed", name=f"<script>alert('{letter}')</script>", **options)
        ends(nightly, "failed")
        announcing.announce()
        counts.append(queries())
    assert counts[0] == counts[1]
