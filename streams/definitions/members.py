"""Operations on a solution's members."""

from django.contrib.auth.models import Group, User
from django.db import transaction

from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Member, Role, Solution


@transaction.atomic
def set_member(solution: Solution, who: User | Group, role: int, *, by: Actor) -> Member:
    """Give a user or a user group a role, in the place of any that they have."""
    enter(by, Role.EDITOR, solution.pk, solution)
    if role not in Role.values:
        raise Invalid.at("role", "Choose viewer, operator or editor.")
    holder = {"user" if isinstance(who, User) else "group": who}
    member = solution.members.filter(**holder).first() or Member(solution=solution, **holder)
    before = _entry(member) if member.pk else None
    member.role = role
    if before != _entry(member):
        member.save()
        _keep_an_editor(solution.pk, by)
        by.record("set a member of", solution, solution.pk, before, _entry(member))
    return member


@transaction.atomic
def remove_member(member: Member, *, by: Actor) -> None:
    enter(by, Role.EDITOR, member.solution_id, member)
    by.record("removed a member of", member.solution, member.solution_id, before=_entry(member))
    Member.objects.filter(pk=member.pk).delete()
    _keep_an_editor(member.solution_id, by)


def _keep_an_editor(solution_id: int, by: Actor) -> None:
    if not by.unlimited and not Member.objects.filter(solution=solution_id, role=Role.EDITOR).exists():
        raise Refused("This would leave the solution without an editor. Make someone else an editor first.")


def _entry(member: Member) -> dict[str, str]:
    return {
        "user" if member.user else "group": str(member.user or member.group),
        "role": Role(member.role).name.lower(),
    }
