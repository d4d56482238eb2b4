from tests.support import add_stream, shell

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
