"""A solution with one of everything, in which every name and value holds a word of its own."""

from django.contrib.auth.models import Group as UserGroup
from django.contrib.auth.models import User

from groups.models import Group
from notifications.models import Message, NotificationGroup
from publishing.models import Grain, Hierarchy, Level, PublishingGroup, Source, Warehouse
from streams.corrections.models import Correction
from streams.definitions.access import COMMAND_LINE
from streams.definitions.members import set_member
from streams.definitions.models import Activity, Connection, Role, Stream
from streams.definitions.tokens import create_token
from streams.runs.models import LedgerLine, Schedule
from streams.runs.schedules.operations import publish_schedule
from tests.support import load, pipeline, run_to_end, shell, write

DAILY = {"unit": "day", "every": 1}


def definitions(word):
    usage = {"kind": "file", "path": f"{word}.csv", "read": "new", "columns": {"amount": "integer"}}
    mail = {"kind": "mail", "notification_group": f"Ops {word}", "attachment": f"{word}.csv"}
    source, level = f"usage_{word}", f"level_{word}"
    return {
        "streams": [
            {"name": f"Rate {word}", **pipeline(usage, target=mail, max_rejects=1)},
            {"name": f"Publish {word}", "publish": "all", "max_rejects": 1},
            {"name": f"Fail {word}", **shell(f"echo {word}; false")},
            {"name": f"Alone {word}", **pipeline(usage, target="out/{run}.csv", pool=word), "schedule": DAILY},
        ],
        "groups": [{"name": f"Nightly {word}", "streams": [f"{each} {word}" for each in ("Rate", "Publish", "Fail")]}],
        "notification_groups": [
            {"name": f"Ops {word}", "emails": [f"ops@{word}.example"], "subscriptions": [{"events": ["failed"]}]}
        ],
        "mail_domains": [f"{word}.example"],
        "connections": [{"name": f"crm_{word}", "url": f"sqlite:///{word}.db"}],
        "publishing": {
            "groups": [f"Totals {word}"],
            "sources": [{"name": source, "source": usage, "mode": "append"}],
            "hierarchies": [
                {"name": f"Tree {word}", "levels": [{"name": level, "source": source, "key": ["account"]}]}
            ],
            "grains": [{"name": f"by_{word}", "source": source, "levels": [level], "measures": {"sum": "sum(amount)"}}],
        },
    }


def build(word):
    """Its things, by the part of an address that stands before their id."""
    solution = load(f"Solution {word}", **definitions(word)).solution
    write(solution, f"{word}.csv", f"account,amount\n{word},1\n{word},{word}\n")
    write(solution, "shown.csv", f"account\n{word}\n")
    group, user = Group.objects.get(solution=solution), User.objects.create_user(f"user_{word}", is_staff=True)
    publish_schedule(group, DAILY, by=COMMAND_LINE)
    run = run_to_end(group)
    assert run.detail.count("status 1") == 1, run.detail
    set_member(solution, team := UserGroup.objects.create(name=f"Team {word}"), Role.VIEWER, by=COMMAND_LINE)

    def first(model, **conditions):
        return model.objects.filter(solution=solution, **conditions).earliest("pk")

    things = {
        "solutions definitions/solution": solution,
        "streams definitions/stream": first(Stream),
        "groups groups/group": group,
        "runs runs/run": run,
        "runs/step": run.steps.earliest("pk"),
        "schedules": Schedule.objects.get(job=group),
        "members definitions/member": set_member(solution, user, Role.EDITOR, by=COMMAND_LINE),
        "activity definitions/activity": first(Activity),
        "connections definitions/connection": first(Connection),
        "corrections corrections/correction": first(Correction),
        "ledger runs/ledgerline": first(LedgerLine),
        "notification-groups notifications/notificationgroup": first(NotificationGroup),
        "outbox notifications/message": first(Message, attachment__isnull=False),
        "publishing-groups publishing/publishinggroup": first(PublishingGroup, name=f"Totals {word}"),
        "publishing-sources tables publishing/source": first(Source),
        "hierarchies publishing/hierarchy": first(Hierarchy),
        "grains publishing/grain": first(Grain),
        "publishing/level": first(Level),
        "publishing/warehouse": first(Warehouse),
        "tokens definitions/token": create_token(user, f"Token {word}", by=COMMAND_LINE)[0],
        "auth/user": user,
        "auth/group": team,
    }
    return {name: thing for names, thing in things.items() for name in names.split()}
