"""Who may use each route. A new route needs its entry here.

`#` stands for an id, `.` for the list, and `!name` for both routes of the admin's control of that name.
"""

from enum import IntEnum


class Need(IntEnum):
    NOTHING = -1
    LOGIN = 0
    VIEWER = 1
    OPERATOR = 2
    EDITOR = 3
    MORE = 4  # A permission, the user's own token, or a superuser.


NOTHING, LOGIN, VIEWER, OPERATOR, EDITOR, MORE = Need

RUN_CONTROLS = "!restart, !stop, !dismiss, !cancel, !interrupt"
JOB_PAGES = "., #, #/schedule, #/log, #/log/download, #/history"
JOB_CONTROLS = f"{RUN_CONTROLS}, !start, !run_manually, !run_period, !schedule, !publish_schedule, !cancel_schedule"
RECORD_PAGES = "#/ledger, #/corrections, #/corrections/download"
RECORD_CONTROLS = (
    "#/ledger/cursor, #/corrections/set, #/corrections/reprocess, #/corrections/discard, #/corrections/reopen"
)
PEOPLE_PAGES = "., add, #, #/change, #/delete, #/history"

ADMIN = {
    "": {
        NOTHING: "login",
        LOGIN: "., logout, password_change, password_change/done, jsi18n, app_list",
        MORE: "autocomplete, r/#/#, anything_else",
    },
    "auth/user": {MORE: f"{PEOPLE_PAGES}, #/password"},
    "auth/group": {MORE: PEOPLE_PAGES},
    "definitions/activity": {VIEWER: "., #"},
    "definitions/member": {VIEWER: "., #", EDITOR: "!role, !remove"},
    "definitions/connection": {VIEWER: "., #", OPERATOR: "!test", MORE: "add, #/edit, !delete"},
    "definitions/token": {LOGIN: "., new", MORE: "#, !revoke"},
    "definitions/solution": {
        VIEWER: "., #, #/export, #/members, #/warehouse, #/files, #/files/download",
        OPERATOR: "#/files/upload, #/files/new-folder",
        EDITOR: "import, #/create_group, #/propose_columns, #/files/delete, #/notifications, "
        "!add_member, !mail_domains, !rename",
        MORE: "add, !delete",
    },
    "definitions/stream": {
        VIEWER: f"{JOB_PAGES}, {RECORD_PAGES}, #/export, #/audit, #/versions, #/versions/compare, #/versions/#",
        OPERATOR: f"{JOB_CONTROLS}, {RECORD_CONTROLS}",
        EDITOR: "add, #/edit, #/versions/#/restore, #/notifications, !rename, !delete",
    },
    "groups/group": {
        VIEWER: JOB_PAGES,
        OPERATOR: JOB_CONTROLS,
        EDITOR: "add, #/edit, #/notifications, !ungroup, !rename",
    },
    "runs/run": {VIEWER: "., #, #/lines, #/log_file", OPERATOR: f"{RUN_CONTROLS}, !catch_up"},
    "runs/step": {VIEWER: "., #", OPERATOR: "#/take_back, !accept_doubt, !give_up_target"},
    "runs/ledgerline": {VIEWER: "., #", OPERATOR: "!read_again, !skip"},
    "runs/worker": {VIEWER: "."},
    "corrections/correction": {VIEWER: "., #", OPERATOR: "#/save"},
    "notifications/notificationgroup": {VIEWER: "., #", OPERATOR: "!test", EDITOR: "add, #/change, !delete"},
    "notifications/message": {VIEWER: "., #, #/attachment", OPERATOR: "!try_again, !discard"},
    "publishing/source": {
        VIEWER: f"., #, {RECORD_PAGES}",
        OPERATOR: RECORD_CONTROLS,
        EDITOR: "add, add_script, add_networked, #/edit, !ignore, !enable, !share, !delete",
    },
    "publishing/publishinggroup": {VIEWER: "., #", EDITOR: "add, #/tick, !rename, !delete"},
    "publishing/hierarchy": {VIEWER: "., #", EDITOR: "add, #/edit, !delete"},
    "publishing/level": {VIEWER: "., #", EDITOR: "!share"},
    "publishing/grain": {VIEWER: "., #", EDITOR: "add, #/edit, !share, !delete"},
    "publishing/warehouse": {VIEWER: "., #", EDITOR: "!move"},
}

READS = {LOGIN: "GET .", VIEWER: "GET #"}
WRITES = "POST ., PUT #, PATCH #, DELETE #"
JOB_READS = "GET #, GET #/log, GET #/log/text, GET #/schedule"
JOB_WRITES = "POST #/start, POST #/period, PUT #/schedule, DELETE #/schedule"

API = {
    "": {NOTHING: "GET ., GET schema, GET schema/document, GET docs, GET anything_else"},
    "me": {LOGIN: "GET ."},
    "pools": {LOGIN: "GET ."},
    "periods": {LOGIN: "POST preview"},
    "import": {EDITOR: "POST ."},
    "activity": READS,
    "schedules": {**READS, LOGIN: "GET ., POST preview"},
    "tokens": {LOGIN: "GET ., POST .", MORE: "GET #, POST #/revoke"},
    "members": {**READS, EDITOR: "POST ., PATCH #, DELETE #"},
    "solutions": {
        **READS,
        VIEWER: "GET #, GET #/export, GET #/files, GET #/file, GET #/file/preview, GET #/mail-domains, GET #/warehouse",
        OPERATOR: "PUT #/file, POST #/folders",
        EDITOR: "PATCH #, DELETE #/file, POST #/preview, POST #/propose-columns, PUT #/mail-domains, PUT #/warehouse",
        MORE: "POST ., DELETE #",
    },
    "streams": {
        **READS,
        VIEWER: f"{JOB_READS}, GET #/export, GET #/audit, GET #/audit/days, GET #/cursors, "
        "GET #/versions, GET #/versions/#, GET #/versions/#/compare",
        OPERATOR: f"{JOB_WRITES}, POST #/cursors",
        EDITOR: f"{WRITES}, POST #/versions/#/restore",
    },
    "groups": {**READS, VIEWER: JOB_READS, OPERATOR: JOB_WRITES, EDITOR: f"{WRITES}, POST #/ungroup"},
    "runs": {
        **READS,
        VIEWER: "GET #, GET #/log, GET #/log/text, GET #/audit",
        OPERATOR: "POST #/stop, POST #/cancel, POST #/interrupt, POST #/restart, POST #/dismiss, POST #/catch-up, "
        "POST #/give-up-target, POST #/take-back, POST #/take-back/preview, POST #/accept-doubt",
    },
    "corrections": {
        LOGIN: "GET ., GET errors",
        VIEWER: "GET #, GET #/history, GET workbook",
        OPERATOR: "PATCH #, POST set, POST set/preview, POST discard, POST reopen, POST reprocess",
    },
    "ledger": {**READS, OPERATOR: "POST #/read-again, POST #/skip"},
    "connections": {**READS, OPERATOR: "POST #/test", MORE: WRITES},
    "notification-groups": {**READS, OPERATOR: "POST #/test", EDITOR: WRITES},
    "outbox": {**READS, VIEWER: "GET #, GET #/attachment", OPERATOR: "POST #/retry, POST #/discard"},
    "publishing-groups": {**READS, EDITOR: f"{WRITES}, PUT #/sources/#, DELETE #/sources/#"},
    "publishing-sources": {**READS, VIEWER: "GET #, GET #/cursors", OPERATOR: "POST #/cursors", EDITOR: WRITES},
    "hierarchies": {**READS, EDITOR: WRITES},
    "grains": {**READS, EDITOR: WRITES},
    "tables": {**READS, VIEWER: "GET #, GET #/content", EDITOR: "PATCH #"},
}

OTHERS = {"": {NOTHING: "GET ., GET healthz", LOGIN: "GET metrics"}}

NEEDS = {
    (site, thing, route): need
    for site, things in (("admin", ADMIN), ("api", API), ("", OTHERS))
    for thing, needs in things.items()
    for need, routes in needs.items()
    for route in routes.split(", ")
}
