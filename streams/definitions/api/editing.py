"""POST, PUT, PATCH and DELETE for a resource whose body is its entry in the export document."""

from collections.abc import Callable, Collection
from typing import Any

from django.db import transaction
from django.db.models import Model

from streams.definitions.access import Actor, enter
from streams.definitions.api.resources import Resource, described, referred
from streams.definitions.api.routing import Call, Entry, route
from streams.definitions.errors import Invalid
from streams.definitions.models import Role, Solution
from streams.engine.contract import Json

# Gets the row, which is unsaved if it is new, the name, and the other keys of the entry.
Save = Callable[[Any, object, Json, Actor], Model]


def editable(
    resource: Resource, shape: str, save: Save, delete: Callable[..., None], *, heeds: Collection[str] = ()
) -> None:
    """What a GET gave can be sent back: its fields are passed over, but for those that `save` heeds."""

    def store(call: Call, row: Any, entry: Json) -> Model:
        passed_over = resource.shown().fields.keys() - set(heeds)
        return save(row, entry.get("name"), {key: entry[key] for key in entry if key not in passed_over}, call.by)

    @transaction.atomic
    def create(call: Call) -> Model:
        solution = solution_named(call, call.body.get("solution"))
        return store(call, resource.rows.model(solution=solution), call.body)

    @transaction.atomic
    def change(call: Call, row: Any) -> Model:
        enter(call.by, Role.EDITOR, row.solution_id, row)
        if call.body.get("solution", row.solution_id) not in (row.solution_id, row.solution.name):
            raise Invalid.at("solution", f"A {resource.noun} cannot move to another solution. Export and import it.")
        if call.request.method == "PUT":
            return store(call, row, {"name": row.name, **call.body})
        shown: Any = resource.shown()
        merged = {"name": row.name, **shown.entry(row), **call.body}
        return store(call, row, {key: value for key, value in merged.items() if value is not None})

    noun = resource.noun
    editing: dict[str, Any] = {"role": Role.EDITOR, "gives": resource}
    route("POST", f"{resource.path}/", body=Entry(shape, new=True), gives=resource, status=201)(
        described(create, f"Create a {noun}. The body is its entry in the export document, with `solution`.")
    )
    resource.route("PUT", body=Entry(shape), **editing)(
        described(lambda call, row: change(call, row), f"Replace a {noun}. Keys that are left out get their defaults.")
    )
    resource.route("PATCH", body=Entry(shape, partial=True), **editing)(
        described(change, f"Change the given keys of a {noun}. `null` gives a key its default.")
    )
    resource.route("DELETE", role=Role.EDITOR)(
        described(lambda call, row: delete(row, by=call.by), f"Delete a {noun}.")
    )


def solution_named(call: Call, reference: object, role: Role = Role.EDITOR) -> Solution:
    solution: Solution = referred(call.by.scope(Solution.objects.all(), "pk"), reference, "solution")
    call.by.require(role, solution.pk)
    return solution
