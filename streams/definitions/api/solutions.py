"""Solutions, and what was done in them."""

from rest_framework import serializers

from streams.definitions import solutions as operations
from streams.definitions.api.protocol import Id, Input, Moment
from streams.definitions.api.resources import Filter, Resource, Shown
from streams.definitions.api.routing import Call, route
from streams.definitions.models import Activity, Role, Solution


class SolutionSerializer(Shown):
    folder = serializers.CharField(source="slug", help_text="Its folder, below `files/` in Headrace's home.")
    role = serializers.SerializerMethodField(help_text="The caller's: viewer, operator or editor.")

    class Meta:
        model = Solution
        fields = ["id", "name", "folder", "role"]

    def get_role(self, solution: Solution) -> str:
        return max(role for role in Role if self.context["by"].may(role, solution.pk)).name.lower()


class Named(Input):
    name: str


solutions = Resource("solutions", Solution.objects.all(), SolutionSerializer, solution="pk")


@route("POST", "solutions/", body=Named, gives=solutions, status=201)
def create(call: Call) -> Solution:
    """Create a solution. This needs the permission to add solutions, and makes the caller its editor."""
    return operations.create_solution(call.body.name, by=call.by)


@solutions.route("PATCH", role=Role.EDITOR, body=Named, gives=solutions)
def rename(call: Call, solution: Solution) -> Solution:
    """Rename a solution. Its folder keeps its name."""
    operations.rename_solution(solution, call.body.name, by=call.by)
    return solution


@solutions.route("DELETE", role=Role.EDITOR)
def delete(call: Call, solution: Solution) -> None:
    """Delete an empty solution. This needs the permission to delete solutions. Its files stay on disk."""
    operations.delete_solution(solution, by=call.by)


class ActivitySerializer(Shown):
    class Meta:
        model = Activity
        fields = ["id", "at", "solution", "actor", "via", "action", "subject_type", "subject_id", "subject"]
        fields += ["before", "after"]


Resource(
    "activity",
    Activity.objects.order_by("-pk"),
    ActivitySerializer,
    filters={
        "name": Filter(str, "subject", "The subject's name at the time."),
        **{name: Filter(str, name) for name in ("actor", "via", "action", "subject_type")},
        "subject_id": Filter(Id, "subject_id"),
        "since": Filter(Moment, "at__gte"),
    },
)
