"""Operations on solutions."""

from itertools import count

from django.db import transaction
from django.utils.text import slugify

from streams.definitions.access import Actor, enter
from streams.definitions.errors import Refused
from streams.definitions.hooks import Effects, Rules
from streams.definitions.models import Activity, Member, Role, Solution
from streams.definitions.names import clean_name

created: Effects[[Solution]] = Effects()
before_delete: Rules[[Solution]] = Rules()


@transaction.atomic
def create_solution(name: object, *, by: Actor) -> Solution:
    by.require_permission("add_solution")
    name = _free_name(name)
    solution = Solution.objects.create(name=name, slug=_unused_slug(name))
    if by.user and not by.unlimited:
        Member.objects.create(solution=solution, user=by.user, role=Role.EDITOR)
        by.roles[solution.pk] = Role.EDITOR
    created.apply(solution)
    by.record("created", solution, solution.pk, after={"name": name, "folder": solution.slug})
    transaction.on_commit(lambda: solution.folder.mkdir(parents=True, exist_ok=True))
    return solution


@transaction.atomic
def rename_solution(solution: Solution, name: object, *, by: Actor) -> None:
    enter(by, Role.EDITOR, solution.pk, solution)
    if name == solution.name:
        return
    before, solution.name = solution.name, _free_name(name)
    solution.save()
    by.record("renamed", solution, solution.pk, {"name": before}, {"name": solution.name})


@transaction.atomic
def delete_solution(solution: Solution, *, by: Actor) -> None:
    """Delete an empty solution and its history. Its files stay on disk."""
    enter(by, Role.EDITOR, solution.pk, solution)
    by.require_permission("delete_solution")
    if solution.jobs.exists():
        raise Refused(f'"{solution}" still has streams. Ungroup and delete them first.')
    before_delete.enforce(solution)
    by.record("deleted", solution, solution.pk, before={"name": solution.name, "folder": solution.slug})
    solution.delete()


def _free_name(name: object) -> str:
    name = clean_name(name)
    if Solution.objects.filter(name=name).exists():
        raise Refused(f'There is already a solution named "{name}". Choose another name.')
    return name


def _unused_slug(name: str) -> str:
    # A deleted solution's files stay, and must not fall to the members of a new one.
    deleted = Activity.objects.filter(subject_type="solution", action="deleted").values_list("before", flat=True)
    taken = {*Solution.objects.values_list("slug", flat=True), *(before["folder"] for before in deleted if before)}
    stem = (slugify(name) or slugify(name, allow_unicode=True))[:60] or "solution"
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(slug for slug in candidates if slug not in taken)
