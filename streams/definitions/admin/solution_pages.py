"""Solutions and their members."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.models import Group, User
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from streams.definitions import members, solutions
from streams.definitions.access import Actor
from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.controls import ControlForm
from streams.definitions.admin.naming import RenameForm
from streams.definitions.admin.pages import actor_of, show, url_of
from streams.definitions.admin.registry import Control, Page, add
from streams.definitions.models import Job, Member, Role, Solution

ROLES = [
    (Role.VIEWER.value, "Viewer: sees everything in the solution"),
    (Role.OPERATOR.value, "Operator: also runs, stops, restarts, schedules and corrects"),
    (Role.EDITOR.value, "Editor: also changes definitions and members"),
]


@admin.register(Solution)
class SolutionAdmin(ScopedAdmin):
    solution_path = "pk"
    section, menu_order, menu_icon = "Build", 10, "box"
    empty_text = "A solution holds streams, groups and connections, with a folder and members of its own."
    can_add = True
    fields = ["name"]
    list_display = ["name", "streams", "groups", "folder"]
    search_fields = ["name"]
    first_tab = "Streams"
    detail_template = "console/solution.html"

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_view_permission(request, obj) or (obj is None and self.has_add_permission(request))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return actor_of(request).has("add_solution")

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        kinds = {kind: Count("pk", filter=Q(kind=kind)) for kind in Job.Kind.values}
        jobs = Job.objects.filter(solution__in=list(changelist.result_list)).values("solution").annotate(**kinds)
        counts = {row["solution"]: row for row in jobs.order_by()}
        for solution in changelist.result_list:
            solution.counts = counts.get(solution.pk, {})
        return changelist

    def save(self, subject: None, data: dict[str, Any], by: Actor) -> Solution:
        return solutions.create_solution(data["name"], by=by)

    def facts(self, subject: Solution) -> list[tuple[str, Any]]:
        return []

    def streams(self, solution: Any) -> str:
        return f"{solution.counts.get(Job.Kind.STREAM, 0):,}"

    def groups(self, solution: Any) -> str:
        return f"{solution.counts.get(Job.Kind.GROUP, 0):,}"

    def folder(self, solution: Solution) -> str:
        return f"files/{solution.slug}"


@admin.register(Member)
class MemberAdmin(ScopedAdmin):
    """Members are shown on their solution's page. This gives their controls a home."""

    list_select_related = ["user", "group"]

    def place(self, subject: Any) -> str:
        return url_of(subject.solution, "members") if subject else super().place(subject)

    def crumbs(self, subject: Any) -> list[tuple[str, str]]:
        if subject is None:
            return super().crumbs(subject)
        return [(subject.solution.name, url_of(subject.solution)), ("Members", self.place(subject))]

    def detail_view(self, request: HttpRequest, subject: Member) -> HttpResponse:
        return HttpResponseRedirect(self.place(subject))


class RoleForm(ControlForm):
    role = forms.TypedChoiceField(choices=ROLES, coerce=int, initial=Role.VIEWER.value, widget=forms.RadioSelect)

    def prepare(self) -> None:
        if isinstance(self.subjects[0], Member):
            self.initial["role"] = self.subjects[0].role


class MemberForm(RoleForm):
    who = forms.ChoiceField(label="User or user group", help_text="Only staff users can log in to the console.")
    name = forms.CharField(label="Or someone else, by their exact name", required=False, max_length=150)
    field_order = ["who", "name", "role"]

    def prepare(self) -> None:
        present: QuerySet[Member] = self.subjects[0].members
        users = User.objects.filter(is_active=True).exclude(pk__in=present.exclude(user=None).values("user"))
        groups = Group.objects.exclude(pk__in=present.exclude(group=None).values("group"))
        who: Any = self.fields["who"]
        if self.actor.unlimited:
            del self.fields["name"]
        else:
            # The list is no directory of other teams' accounts.
            known = self.actor.scope(Member.objects.all())
            users, groups = users.filter(pk__in=known.values("user")), groups.filter(pk__in=known.values("group"))
            who.required = False
        self.candidates: dict[str, User | Group] = {f"user-{user.pk}": user for user in users.order_by("username")}
        self.candidates |= {f"group-{group.pk}": group for group in groups.order_by("name")}
        kinds = [
            (label, [(key, str(each)) for key, each in self.candidates.items() if isinstance(each, kind)])
            for label, kind in (("Users", User), ("User groups", Group))
        ]
        who.choices = [("", "Choose"), *(kind for kind in kinds if kind[1])]

    def clean(self) -> None:
        chosen, name = self.cleaned_data.get("who"), self.cleaned_data.pop("name", "")
        if self.errors:
            return
        if bool(chosen) == bool(name):
            raise forms.ValidationError("Either choose from the list, or give a name.")
        found = [*User.objects.filter(is_active=True, username=name), *Group.objects.filter(name=name)]
        if chosen or len(found) == 1:
            self.cleaned_data["who"] = self.candidates[chosen] if chosen else found[0]
        elif found:
            self.add_error("name", f'A user and a user group are both named "{name}". Ask a superuser to add one.')
        else:
            self.add_error("name", f'There is no user or user group named "{name}".')


def members_page(request: HttpRequest, solution: Solution) -> HttpResponse:
    listed = solution.members.select_related("user", "group").order_by("-role", "user__username", "group__name")
    return show(request, "console/members.html", solution, members=listed)


def change_role(member: Member, role: int, *, by: Actor) -> None:
    who: Any = member.user or member.group
    members.set_member(member.solution, who, role, by=by)


add(
    Solution,
    Page("members", members_page, label="Members", tab=True, order=80),
    Control(
        "add_member",
        "Add member",
        members.set_member,
        role=Role.EDITOR,
        form=MemberForm,
        done="Added a member to {names}.",
        then=lambda solution, _: url_of(solution, "members"),
        many=False,
        order=80,
    ),
    Control(
        "rename",
        "Rename",
        solutions.rename_solution,
        role=Role.EDITOR,
        form=RenameForm,
        confirm="Its folder keeps its name.",
        done="Renamed {names}.",
        many=False,
        order=85,
    ),
    Control(
        "delete",
        "Delete",
        solutions.delete_solution,
        role=Role.EDITOR,
        permission="delete_solution",
        confirm="The solution, its connections and its history are deleted for good. Its files stay on disk.",
        done="Deleted {names}.",
        danger=True,
        order=90,
    ),
)
add(
    Member,
    Control(
        "role", "Change role", change_role, role=Role.EDITOR, form=RoleForm, done="Changed the role.", prominent=True
    ),
    Control(
        "remove",
        "Remove",
        members.remove_member,
        role=Role.EDITOR,
        confirm="They lose this role in the solution at once.",
        done="Removed {names}.",
        then=lambda member, _: url_of(member.solution, "members"),
        prominent=True,
        danger=True,
    ),
)
