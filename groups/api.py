"""Stream groups."""

from typing import Any

from django.db.models import Prefetch
from rest_framework import serializers

from groups import operations
from groups.models import Group, Membership
from streams.definitions.access import Actor
from streams.definitions.api.editing import editable
from streams.definitions.api.protocol import Id
from streams.definitions.api.resources import Filter, Resource, Shown, all_referred
from streams.definitions.api.routing import Call
from streams.definitions.api.streams import save_job_keys, streams
from streams.definitions.document import refuse_unknown_keys, take_job_keys
from streams.definitions.models import Role, Stream
from streams.engine.contract import Json
from streams.runs.api.jobs import make_startable
from streams.runs.api.runs import runs


class GroupSerializer(Shown):
    """Beside these fields, a group has `streams`: their names, in order."""

    stream_ids = serializers.SerializerMethodField()

    class Meta:
        model = Group
        fields = ["id", "name", "solution", "stream_ids"]

    def get_stream_ids(self, group: Group) -> list[int]:
        return [membership.stream_id for membership in group.memberships.all()]

    def entry(self, row: Group) -> Json:
        return {"streams": [membership.stream.name for membership in row.memberships.all()]}


def save_group(group: Group, name: object, entry: Json, by: Actor) -> Group:
    added = take_job_keys(entry)
    refuse_unknown_keys(entry, ["streams"])
    listed: Any = entry.get("streams")
    members = all_referred(Stream.objects.filter(solution=group.solution_id), listed, "streams")
    if group.pk:
        operations.edit_group(group, name, members, by=by)
    else:
        group = operations.create_group(group.solution, name, members, by=by)
    save_job_keys(group, added, by)
    return group


_memberships = Membership.objects.select_related("stream").defer("stream__definition")
groups = Resource("groups", Group.objects.prefetch_related(Prefetch("memberships", _memberships)), GroupSerializer)
editable(groups, "GroupEntry", save_group, operations.ungroup, heeds=["schedule"])
make_startable(groups)
streams.add_fields("membership", group=serializers.IntegerField(source="membership.group_id", allow_null=True))
streams.add_filters(group=Filter(Id, "membership__group", "A group's id."))
runs.add_filters(group=Filter(Id, "job", "A group's id."))


@groups.route("POST", "ungroup", role=Role.EDITOR)
def ungroup(call: Call, group: Group) -> None:
    """Delete a group and its schedule. Its streams and the history of its runs stay."""
    operations.ungroup(group, by=call.by)
