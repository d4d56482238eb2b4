import pytest
from django.contrib.auth.models import Permission, User

from notifications import operations
from notifications.audience import Audience
from notifications.models import NotificationGroup
from streams.definitions.access import COMMAND_LINE
from streams.definitions.document import as_text, export_document
from streams.definitions.errors import Forbidden, Invalid, Refused
from streams.definitions.importing import import_document
from streams.definitions.models import Activity, Role, Solution, Stream
from streams.definitions.solutions import create_solution
from streams.definitions.streams import delete_stream, rename_job
from tests.notifications.support import add_list, give_address, listen
from tests.support import add_stream, document, load, pipeline, shell

MAIL = {
    "kind": "mail",
    "notification_group": "Ops",
    "attachment": "costs-{team}.dat",
    "subject": "Costs of {team}",
    "body": "See the file.",
    "max_megabytes": 2.5,
    "format": "csv",
    "encoding": "cp1252",
    "separator": ";",
    "decimal": ",",
    "sheet": "Costs",
}
OPS = {
    "name": "Ops",
    "emails": ["a@example.com", "b@example.com"],
    "users": ["duty", "lead"],
    "fold_minutes": 5,
    "subscriptions": [
        {"events": ["no_file", "new_corrections"]},
        {"to": "archive", "events": ["succeeded"]},
        {"to": "Nightly", "events": ["failed", "recovered", "overdue"], "overdue_minutes": 90},
    ],
}
SECTIONS = {
    "streams": [{"name": "archive", **shell("true")}, {"name": "Report", **pipeline("in.csv", target=MAIL)}],
    "groups": [{"name": "Nightly", "streams": ["Report", "archive"]}],
    "notification_groups": [{"name": "empty"}, OPS],
    "mail_domains": ["example.com", "example.org"],
}


def exported(name="Billing", stream=None):
    return export_document(Solution.objects.get(name=name), stream, by=COMMAND_LINE)


def faults_of(**sections):
    with pytest.raises(Invalid) as refusal:
        load(**sections)
    return {fault.place: fault.message for fault in refusal.value.faults}


def test_v9_every_field_survives_export_and_import_where_its_users_do_not_exist(solution, member):
    member(Role.VIEWER, "duty")
    load(**SECTIONS)
    first = exported()
    assert first["notification_groups"] == SECTIONS["notification_groups"]
    assert first["mail_domains"] == SECTIONS["mail_domains"]
    assert first["streams"][1]["targets"] == [{"id": "out", **MAIL}]
    User.objects.all().delete()
    import_document({**first, "solution": "Other"}, by=COMMAND_LINE)
    assert as_text(exported("Other")) == as_text({**first, "solution": "Other"})
    assert import_document({**first, "solution": "Other"}, by=COMMAND_LINE, on_conflict="replace").changes == []


def test_the_order_of_an_export_does_not_depend_on_the_order_of_entry(solution):
    turned = {key: value[::-1] if isinstance(value, list) else value for key, value in OPS.items()}
    turned["subscriptions"] = [{**each, "events": each["events"][::-1]} for each in turned["subscriptions"]]
    load(**{**SECTIONS, "notification_groups": [turned, {"name": "empty"}]})
    assert as_text(exported()["notification_groups"]) == as_text(SECTIONS["notification_groups"])


def test_an_imported_user_name_counts_once_that_user_may_see_the_solution(solution, member):
    load(notification_groups=[{"name": "Ops", "users": ["duty"]}])
    assert Audience(solution.pk).members(NotificationGroup.objects.get()) == []
    give_address(member(Role.VIEWER, "duty"))
    assert [each.address for each in Audience(solution.pk).members(NotificationGroup.objects.get())] == [
        "duty@example.com"
    ]


def test_subscriptions_and_mail_targets_follow_the_names_of_copies(solution):
    load(**SECTIONS)
    load(**SECTIONS, on_conflict="copy")
    groups = {group["name"]: group for group in exported()["notification_groups"]}
    assert groups["Ops"] == OPS
    assert [each.get("to") for each in groups["Ops (2)"]["subscriptions"]] == [None, "archive (2)", "Nightly (2)"]
    assert Stream.objects.get(name="Report (2)").definition["targets"][0]["notification_group"] == "Ops (2)"


def test_replace_keeps_the_webhook_and_what_is_unlisted(solution):
    load(**{**SECTIONS, "notification_groups": [{**OPS, "webhook": "https://hooks.example.com/x"}]})
    changed = {"name": "Ops", "emails": ["c@example.com"], "subscriptions": [{"to": "archive", "events": ["failed"]}]}
    load(notification_groups=[changed], mail_domains=["example.net"], on_conflict="replace")
    [group] = exported()["notification_groups"]
    assert group["emails"] == ["c@example.com"]
    assert [each["events"][0] for each in group["subscriptions"]] == ["no_file", "failed", "failed"]
    assert exported()["mail_domains"] == ["example.com", "example.net", "example.org"]
    assert NotificationGroup.objects.get().sealed_webhook


def test_a_streams_export_brings_the_group_and_domains_that_its_mail_target_needs(solution):
    load(**SECTIONS)
    report = exported(stream=Stream.objects.get(name="Report"))
    assert report["notification_groups"] == [{key: value for key, value in OPS.items() if key != "subscriptions"}]
    assert report["mail_domains"] == SECTIONS["mail_domains"]
    assert list(exported(stream=Stream.objects.get(name="archive"))) == ["format", "solution", "streams"]


def test_subscriptions_to_one_thing_add_up_and_may_name_the_solution(solution):
    twice = [{"to": "Billing", "events": ["overdue"], "overdue_minutes": 5}, {"events": ["failed"]}]
    load(notification_groups=[{"name": "Ops", "subscriptions": twice}])
    [group] = exported()["notification_groups"]
    assert group["subscriptions"] == [{"events": ["failed", "overdue"], "overdue_minutes": 5}]


def test_an_import_lists_every_fault_with_its_place_and_changes_nothing(solution):
    subscriptions = [
        {"to": "Nope", "events": ["failed"]},
        {"events": ["broke"]},
        {"event": []},
        {"to": [], "events": []},
    ]
    groups = [
        {"name": "A", "emails": ["ok@example.com", "a@example.com\nBcc: b@example.com"], "fold_minutes": True},
        {"name": "B", "subscriptions": subscriptions},
        {"name": "C", "mails": [], "subscriptions": "all"},
        {"name": "D", "emails": "a@example.com"},
    ]
    faults = faults_of(notification_groups=groups, mail_domains=["*"])
    assert set(faults) == {
        "mail_domains[0]",
        *(f"notification_groups[0].{key}" for key in ("emails[1]", "fold_minutes")),
        *(f"notification_groups[1].subscriptions{key}" for key in ("[0].to", "[1].events[0]", "[2].event", "[3].to")),
        *(f"notification_groups[2].{key}" for key in ("mails", "subscriptions")),
        "notification_groups[3].emails",
    }
    assert "failed, succeeded, recovered" in faults["notification_groups[1].subscriptions[1].events[0]"]
    assert not NotificationGroup.objects.exists()


def test_widening_the_domains_needs_the_permission_by_import_too_and_narrowing_does_not(solution, member):
    editor = member(Role.EDITOR)
    operations.allow_domains(solution, ["@Example.com", "example.org"], by=COMMAND_LINE)
    with pytest.raises(Forbidden, match="connections"):
        operations.allow_domains(solution, ["example.net"], by=editor)
    hook = {"name": "Ops", "webhook": "https://hooks.example.com/x"}
    faults = faults_of(mail_domains=["example.net"], notification_groups=[hook], by=editor)
    assert set(faults) == {"mail_domains", "notification_groups[0]"}
    import_document(document(mail_domains=["example.com"]), by=editor)
    operations.allow_domains(solution, ["example.com"], by=editor)
    assert Activity.objects.first().after == {"mail_domains": ["example.com"]}
    trusted = member(Role.EDITOR, "trusted")
    trusted.user.user_permissions.add(Permission.objects.get(codename="define_connections"))
    operations.allow_domains(solution, ["example.net"], by=trusted)
    assert operations.allowed_domains(solution.pk) == ["example.net"]


def test_a_group_that_a_target_names_cannot_be_renamed_or_deleted(solution):
    group = add_list(solution)
    report = add_stream(solution, "Report", pipeline("in.csv", target=MAIL))
    with pytest.raises(Refused, match=r'cannot be renamed .* "Report"'):
        operations.save_group(group, name="Other", by=COMMAND_LINE)
    with pytest.raises(Refused, match=r'cannot be deleted .* "Report"'):
        operations.delete_group(group, by=COMMAND_LINE)
    delete_stream(report, by=COMMAND_LINE)
    operations.delete_group(group, by=COMMAND_LINE)
    assert not NotificationGroup.objects.exists()


def test_a_subscription_follows_a_rename_and_stays_in_its_solution(solution):
    stream = add_stream(solution, "Load", shell("true"))
    group = listen(stream, "failed")
    rename_job(stream, "Collect", by=COMMAND_LINE)
    assert exported()["notification_groups"][0]["subscriptions"] == [{"to": "Collect", "events": ["failed"]}]
    foreign = add_stream(create_solution("Payroll", by=COMMAND_LINE), "Pay", shell("true"))
    with pytest.raises(Invalid, match="only of its own solution"):
        operations.subscribe(group, foreign, ["failed"], by=COMMAND_LINE)


def test_only_an_editor_changes_groups_subscriptions_and_domains(solution, member):
    group, operator = add_list(solution), member(Role.OPERATOR)
    for change in (
        lambda: operations.save_group(group, name="Other", by=operator),
        lambda: operations.subscribe(group, None, ["failed"], by=operator),
        lambda: operations.allow_domains(solution, [], by=operator),
        lambda: operations.delete_group(group, by=operator),
    ):
        with pytest.raises(Forbidden, match="editor"):
            change()


def test_an_unknown_user_and_a_taken_name_are_refused(solution):
    with pytest.raises(Invalid, match='no user named "nobody"'):
        add_list(solution, users=["nobody"])
    add_list(solution)
    with pytest.raises(Refused, match="already has a notification group"):
        add_list(solution)
