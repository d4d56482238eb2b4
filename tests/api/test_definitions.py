import pytest
from django.contrib.auth.models import Group, User

from streams.definitions.connections import opened
from streams.definitions.models import Connection, Role, Stream
from tests.api.support import Api, permit
from tests.support import add_stream, pipeline, shell

COPY = pipeline("in.csv", target="out.csv")
DAILY = {"unit": "day", "every": 1, "at": "02:30"}


@pytest.fixture
def stream(api):
    return api.post("streams/", {"solution": "Billing", "name": "Copy", **COPY}, 201)


def test_a_solution_is_created_renamed_and_deleted(api):
    made = api.post("solutions/", {"name": "Tax"}, 201)
    assert api.patch(f"solutions/{made['id']}/", {"name": "VAT"}) == {**made, "name": "VAT", "folder": "tax"}
    assert "already a solution" in api.post("solutions/", {"name": "VAT"}, 409)["detail"]
    api.delete(f"solutions/{made['id']}/", 204)
    assert api.names("solutions/") == ["Billing"]
    assert [(each["action"], each["via"]) for each in api.all("activity/?actor=root")] == [
        ("deleted", "API"),
        ("renamed", "API"),
        ("created", "API"),
    ]


def test_members_are_users_or_groups_and_need_not_be_staff(api, stream):
    robot = User.objects.create_user("robot")
    robot.groups.add(Group.objects.create(name="Robots"))
    as_robot = Api(robot)
    assert as_robot.names("streams/") == []
    member = api.post("members/", {"solution": "Billing", "group": "Robots", "role": "viewer"})
    as_robot.post(f"streams/{stream['id']}/start/", status=403)
    api.patch(f"members/{member['id']}/", {"role": "operator"})
    assert as_robot.one("solutions/")["role"] == "operator"
    assert as_robot.post(f"streams/{stream['id']}/start/")["started_by"] == "robot"
    api.delete(f"members/{member['id']}/")
    as_robot.get(f"streams/{stream['id']}/", 404)
    assert api.faults("POST", "members/", {"solution": "Billing", "user": "nobody", "role": "viewer"}) == {
        "user": 'There is no user named "nobody".'
    }


def test_what_was_read_can_be_sent_back_with_a_change(api, stream):
    path = f"streams/{stream['id']}/"
    assert api.put(path, stream) == stream
    changed = api.put(path, {**stream, "name": "Copy again", "retries": 2})
    assert changed == {**stream, "name": "Copy again", "retries": 2, "version": 2}
    assert "root saved version 2" in api.put(path, {**stream, "retries": 3}, 409)["detail"]


def test_patch_keeps_other_keys_and_null_restores_a_default(api, stream):
    path = f"streams/{stream['id']}/"
    assert api.patch(path, {"retries": 2})["sources"] == stream["sources"]
    assert api.patch(path, {"retries": None}) == {**stream, "version": 3}


def test_a_change_of_several_things_is_all_or_nothing(api, stream, solution):
    add_stream(solution, "Taken", COPY)
    api.patch(f"streams/{stream['id']}/", {"retries": 2, "name": "Taken"}, 409)
    assert list(api.faults("PATCH", f"streams/{stream['id']}/", {"retries": 2, "schedule": {"every": 0}})) == [
        "schedule.every"
    ]
    assert api.get(f"streams/{stream['id']}/") == stream


def test_every_fault_of_a_stream_has_its_place(api):
    wrong = {**COPY, "links": [{"from": "in", "to": "nowhere"}], "retries": -1, "colour": "red"}
    assert set(api.faults("POST", "streams/", {"solution": "Billing", "name": "Wrong", **wrong})) == {
        "links[0].to",
        "retries",
        "colour",
    }
    assert not Stream.objects.exists()


def test_versions_are_listed_compared_and_restored(api, stream):
    path = f"streams/{stream['id']}/"
    api.patch(path, {"retries": 2})
    assert [each["number"] for each in api.all(path + "versions/?page_size=1")] == [2, 1]
    assert api.get(path + "versions/1/compare/")["differences"] == [{"place": "retries", "before": None, "after": "2"}]
    assert api.post(path + "versions/1/restore/") == {**stream, "version": 3}
    assert "newest is 3" in api.get(path + "versions/4/", 404)["detail"]


def test_a_group_is_made_reordered_scheduled_and_ungrouped(api, stream, solution):
    add_stream(solution, "Archive", shell("true"))
    group = api.post("groups/", {"solution": solution.pk, "name": "Nightly", "streams": [stream["id"], "Archive"]})
    path = f"groups/{group['id']}/"
    assert api.patch(path, {"streams": ["Archive", "Copy"]})["stream_ids"] == group["stream_ids"][::-1]
    assert api.names(f"streams/?group={group['id']}") == ["Copy", "Archive"]
    schedule = api.put(path + "schedule/", DAILY)
    assert schedule["published"]
    assert schedule["next_at"].endswith("T02:30:00Z")
    assert api.put(path + "schedule/", schedule) == schedule
    assert "scheduled" in api.patch(path, {"streams": ["Copy", "Archive"]}, 409)["detail"]
    assert "Schedule the group" in api.put(f"streams/{stream['id']}/schedule/", DAILY, 409)["detail"]
    api.delete(path + "schedule/", 204)
    api.get(path + "schedule/", 404)
    api.post(path + "ungroup/", status=204)
    assert api.get(f"streams/{stream['id']}/")["group"] is None


def test_a_schedule_in_a_body_waits_and_never_unpublishes_one(api, stream):
    path = f"streams/{stream['id']}/"
    assert api.patch(path, {"schedule": DAILY})["schedule"] == DAILY
    assert api.names("schedules/?published=false") == ["Copy"]
    api.put(path + "schedule/", DAILY)
    api.patch(path, {"schedule": DAILY, "retries": 1})
    assert "is published" in api.patch(path, {"schedule": {"cron": "0 * * * *"}}, 409)["detail"]
    assert api.names("schedules/?published=true") == ["Copy"]
    assert len(api.post("schedules/preview/", DAILY)["next_times"]) == 5


def test_a_secret_is_set_and_kept_but_never_given(api):
    made = api.post("connections/", {"solution": "Billing", "name": "crm", "url": "postgresql://me:p%40ss@db/crm"})
    assert (made["url"], made["stored_secrets"]) == ("postgresql://me@db/crm", ["password"])
    api.put(f"connections/{made['id']}/", {**made, "options": {"timeout_seconds": 0.5}})
    assert opened(Connection.objects.get()).secrets == {"password": "p@ss"}
    assert "ss" not in str([each["after"] for each in api.all("activity/?name=crm")]).replace("password", "")
    assert api.patch(f"connections/{made['id']}/", {"secrets": {"password": None}})["stored_secrets"] == []


def test_a_connection_is_tested(api, tmp_path):
    made = api.post("connections/", {"solution": "Billing", "name": "drop", "url": f"file://{tmp_path}/drop"})
    assert "drop" in api.post(f"connections/{made['id']}/test/", status=409)["detail"]
    (tmp_path / "drop").mkdir()
    assert api.post(f"connections/{made['id']}/test/")["detail"]


def test_whoever_creates_a_solution_is_its_editor(member):
    api = Api(member(Role.VIEWER))
    assert "permission to add solutions" in api.post("solutions/", {"name": "Tax"}, 403)["detail"]
    permit(api.user, "add_solution")
    assert api.post("solutions/", {"name": "Tax"})["role"] == "editor"
    assert api.get("me/") == {"user": "viewer", "superuser": False, "permissions": ["add_solution"]}
