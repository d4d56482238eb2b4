from streams.definitions.models import Stream
from tests.support import add_stream, document, pipeline, shell, succeeds, write

OPS = {"solution": "Billing", "name": "Ops", "emails": ["ops@example.com"]}


def test_a_group_has_exactly_the_subscriptions_that_are_sent(api, solution):
    add_stream(solution, "Ping", shell("true"))
    subscriptions = [{"events": ["failed"]}, {"to": "Ping", "events": ["succeeded"]}]
    group = api.post("notification-groups/", {**OPS, "subscriptions": subscriptions, "webhook": "http://127.0.0.1/x"})
    path = f"notification-groups/{group['id']}/"
    assert (group["subscriptions"], group["has_webhook"]) == (subscriptions, True)
    assert "127.0.0.1" not in str(group)
    assert api.put(path, group) == group
    assert api.patch(path, {"subscriptions": subscriptions[1:]}) == {**group, "subscriptions": subscriptions[1:]}
    wrong = {"emails": [], "subscriptions": [{"to": "Pong", "events": ["failed"]}]}
    assert list(api.faults("PATCH", path, wrong)) == ["subscriptions[0].to"]
    assert api.get(path)["emails"] == OPS["emails"]


def test_a_test_mail_waits_in_the_outbox_until_it_is_discarded(api):
    group = api.post("notification-groups/", OPS)
    (message,) = api.post(f"notification-groups/{group['id']}/test/")["messages"]
    assert "EMAIL_URL" in message["reason"]
    assert api.post(f"outbox/{message['id']}/retry/")["state"] == "waiting"
    api.post(f"outbox/{message['id']}/discard/")
    assert api.one("outbox/?state=discarded")["recipient"] == "ops@example.com"


def test_mail_domains_are_set(api, solution):
    path, domains = f"solutions/{solution.pk}/mail-domains/", {"mail_domains": ["example.com"]}
    assert api.put(path, domains) == api.get(path) == domains


def test_a_messages_attachment_and_a_streams_whole_log_are_downloaded(api, solution):
    target = {"kind": "mail", "notification_group": "Ops", "attachment": "usage.csv"}
    sections = {"notification_groups": [{"name": "Ops", "emails": ["a@example.com"]}], "mail_domains": ["example.com"]}
    api.post("import/", document(streams=[{"name": "Send", **pipeline("a.csv", target=target)}], **sections))
    write(solution, "a.csv", "account\n007\n")
    run = succeeds(Stream.objects.get())
    assert api.send("GET", f"outbox/{api.one('outbox/')['id']}/attachment/").getvalue().split()[-1] == b"007"
    assert f"run {run.pk} attempt 1" in api.send("GET", f"streams/{run.job_id}/log/text/").getvalue().decode()
