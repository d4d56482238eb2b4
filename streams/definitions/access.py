"""Who is acting, and what they may do in a solution."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from django.contrib.auth.models import User
from django.db import connection
from django.db.models import Max, Model, Q, QuerySet

from streams.definitions.errors import Forbidden, Refused
from streams.definitions.models import Activity, Member, Role, Solution

M = TypeVar("M", bound=Model)

PERMISSIONS = {
    "add_solution": "add solutions",
    "delete_solution": "delete solutions",
    "define_commands": "create and change command streams",
    "define_connections": "create and change connections",
}

# The time limit frees the lock of a machine that has frozen or dropped off the network while holding it.
LOCK_SOLUTION = f"""
    select set_config('idle_in_transaction_session_timeout', '2min', true)
    from {Solution._meta.db_table} where id = %s for no key update"""


@dataclass
class Actor:
    """Without a user it is the service or the command line, which may do everything. Lives for one request."""

    via: str
    user: User | None = None

    @property
    def name(self) -> str:
        return self.user.get_username() if self.user else self.via

    @property
    def unlimited(self) -> bool:
        return self.user is None or (self.user.is_active and self.user.is_superuser)

    @cached_property
    def roles(self) -> dict[int, int]:
        """The highest role in each solution, by solution id."""
        if self.user is None or not self.user.is_active:
            return {}
        members = Member.objects.filter(Q(user=self.user) | Q(group__user=self.user))
        return dict(members.values_list("solution").annotate(highest=Max("role")))

    def may(self, role: Role, solution_id: int) -> bool:
        return self.unlimited or self.roles.get(solution_id, 0) >= role

    def may_somewhere(self, role: Role) -> bool:
        return self.unlimited or any(held >= role for held in self.roles.values())

    def has(self, permission: str) -> bool:
        return self.user is None or self.user.has_perm(f"definitions.{permission}")

    def require(self, role: Role, solution_id: int) -> None:
        if not self.may(role, solution_id):
            raise Forbidden(f"This needs the {role.label.lower()} role in the solution.")

    def require_permission(self, permission: str) -> None:
        if not self.has(permission):
            raise Forbidden(f"This needs the permission to {PERMISSIONS[permission]}.")

    def scope(self, rows: QuerySet[M], solution: str = "solution", role: Role = Role.VIEWER) -> QuerySet[M]:
        """The rows of solutions in which the actor has the role. `solution` is the path from a row to its solution."""
        if self.unlimited:
            return rows
        return rows.filter(**{f"{solution}__in": [pk for pk, held in self.roles.items() if held >= role]})

    def sift(self, few: QuerySet[M], solution: str = "solution") -> QuerySet[M]:
        """`scope` for a few rows of a long history. The database would start from all of a solution's rows."""
        visible = [pk for pk, at in few.order_by().values_list("pk", solution) if self.may(Role.VIEWER, at)]
        return few.model._default_manager.filter(pk__in=visible)

    def record(
        self, action: str, subject: Model, solution_id: int | None, before: Any = None, after: Any = None
    ) -> None:
        self.activity(action, subject, solution_id, before, after).save()

    def activity(
        self, action: str, subject: Model, solution_id: int | None, before: Any = None, after: Any = None
    ) -> Activity:
        """Unsaved, for an operation that records many at once."""
        return Activity(
            solution_id=solution_id,
            actor=self.name,
            via=self.via,
            action=action,
            subject_type=str(subject._meta.verbose_name),
            subject_id=subject.pk,
            subject=str(subject)[:300],
            before=before,
            after=after,
        )


COMMAND_LINE = Actor("command line")
SERVICE = Actor("service")


def enter(actor: Actor, role: Role, solution_id: int, *stale: Model) -> None:
    """Begin an operation, inside its transaction: check the role, wait for the solution's other operations, reload.

    One lock per solution makes every rule that spans rows hold on PostgreSQL as it does under SQLite's single writer.
    """
    actor.require(role, solution_id)
    if connection.features.has_select_for_update:
        with connection.cursor() as cursor:
            cursor.execute(LOCK_SOLUTION, [solution_id])
    for row in stale:
        try:
            row.refresh_from_db()
        except row.DoesNotExist:  # type: ignore[attr-defined]
            raise Refused(f'"{row}" has been deleted.') from None
