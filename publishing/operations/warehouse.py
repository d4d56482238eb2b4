"""Operations on a solution's warehouse, and what it means for solutions and connections."""

from collections.abc import Iterator
from typing import Any

from django.db import transaction

from publishing.models import DEFAULT_GROUP, PublishingGroup, Source, Warehouse
from streams.definitions import connections, solutions
from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid
from streams.definitions.models import Connection, Role, Solution


@transaction.atomic
def set_warehouse(solution: Solution, entry: Any, *, by: Actor) -> Warehouse:
    """`entry` has `connection` and `schema`, or is empty. The next publish brings every table to the new place."""
    from publishing.checking import options_from
    from publishing.options import WarehouseOptions
    from streams.engine.connections import POSTGRESQL, kind_of

    enter(by, Role.EDITOR, solution.pk)
    options = options_from(WarehouseOptions, entry)
    connection = solution.connections.filter(name=options.connection or "").first()
    if options.connection and not (connection and kind_of(connection.url) is POSTGRESQL):
        raise Invalid.at("connection", f'The solution has no PostgreSQL connection named "{options.connection}".')
    if options.schema_name and not connection:
        raise Invalid.at("schema", "Only a PostgreSQL warehouse has a schema. Choose its connection.")
    warehouse = Warehouse.objects.get(solution=solution)
    before = warehouse.settings
    warehouse.connection, warehouse.schema = connection, options.schema_name
    if warehouse.settings != before:
        warehouse.save(update_fields=["connection", "schema"])
        by.record("changed", warehouse, solution.pk, before, warehouse.settings)
    return warehouse


@solutions.created.add
def _furnish(solution: Solution) -> None:
    Warehouse.objects.create(solution=solution)
    PublishingGroup.objects.create(solution=solution, name=DEFAULT_GROUP)


@solutions.before_delete.add
def _not_while_it_has_sources(solution: Solution) -> Iterator[str]:
    if Source.objects.filter(solution=solution).exists():
        yield f'"{solution}" still has publishing sources. Delete them first.'


@connections.uses.add
def _publishing_uses(connection: Connection) -> Iterator[str]:
    if Warehouse.objects.filter(connection=connection).exists():
        yield "the warehouse"
    for source in Source.objects.filter(solution=connection.solution_id):
        if connection.name in connections.names_in(source.definition):
            yield f'the publishing source "{source}"'
