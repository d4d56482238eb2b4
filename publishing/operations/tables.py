"""What the operations on sources, levels and grains share: one namespace, and the consent to be read."""

from collections.abc import Iterable

from django.db import transaction

from publishing.engine.contract import OWN_PREFIX
from publishing.models import LONGEST_TABLE_NAME, Consent, Source, Table, alphabetical
from publishing.outline import Outline
from streams.definitions.access import Actor, enter
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Role, Solution
from streams.definitions.names import clean_name
from streams.engine.contract import Json

MOST_TABLES = 2000


def table_named(solution_id: int, name: str) -> Table | None:
    """As in SQL, case makes no difference. Compared here, because SQLite knows the case of ASCII letters only."""
    names = Table.objects.filter(solution=solution_id).values_list("pk", "name")
    return next((Table.objects.get(pk=pk) for pk, held in names if held.lower() == name.lower()), None)


def source_named(solution_id: int, name: str, place: str) -> Source:
    table = table_named(solution_id, name)
    if source := Source.objects.filter(pk=table.pk).first() if table else None:
        return source
    raise Invalid.at(place, f'There is no publishing source named "{name}".')


def set_name(table: Table, name: object) -> None:
    name = clean_name(name)
    if table.pk and name == table.name:
        return
    if len(name.encode()) > LONGEST_TABLE_NAME:
        raise Invalid.at("name", f"A table's name has at most {LONGEST_TABLE_NAME} bytes.")
    if name.lower().startswith(OWN_PREFIX):
        raise Invalid.at("name", f'Names that start with "{OWN_PREFIX}" are kept for the tables that Headrace adds.')
    if (holder := table_named(table.solution_id, name)) and holder.pk != table.pk:
        raise Refused(f"The solution already has {holder.described}, and each makes a table. Choose another name.")
    if not table.pk and Table.objects.filter(solution=table.solution_id).count() >= MOST_TABLES:
        raise Refused(f"A solution has at most {MOST_TABLES:,} sources, levels and grains.")
    if table.pk and not holder:
        readers = Outline(table.solution_id).users(table)
        _refuse_for(table, "renamed", [each for each in readers if each.kind == Table.Kind.SCRIPT])
    table.name = name


def refuse_if_used(tables: Iterable[Table], outline: Outline) -> None:
    """For tables that are about to be deleted together."""
    going = {table.pk: table for table in tables}
    for table in going.values():
        _refuse_for(table, "deleted", [user for user in outline.users(table) if user.pk not in going])


def readers_of(table: Table) -> list[str]:
    return sorted(map(str, table.consents.all()), key=alphabetical)


def with_readers(table: Table, entry: Json) -> Json:
    return {**entry, "shared_with": readers} if (readers := readers_of(table)) else entry


def set_readers(table: Table, names: list[str]) -> None:
    if table.solution.name in names:
        raise Invalid.at("shared_with", "A solution needs no consent to read its own tables.")
    held = {str(consent): consent for consent in table.consents.select_related("reader")}
    table.consents.exclude(pk__in=[held[name].pk for name in names if name in held]).delete()
    for name in names:
        if name not in held:
            reader = Solution.objects.filter(name=name).first()
            Consent.objects.create(table=table, reader=reader, awaited="" if reader else name)


@transaction.atomic
def share(table: Table, reader: Solution, consents: bool, *, by: Actor) -> None:
    """Give or withdraw the consent that another solution needs to read the table as a networked source."""
    enter(by, Role.EDITOR, table.solution_id, table)
    if table.kind == Table.Kind.NETWORKED:
        raise Refused("Only the solution that publishes a table can share it.")
    if table.consents.filter(reader=reader).exists() == consents and not table.consents.filter(awaited=reader.name):
        return
    before = readers_of(table)
    table.consents.filter(awaited=reader.name).delete()
    others = [name for name in before if name != reader.name]
    set_readers(table, [*others, reader.name] if consents else others)
    by.record("shared" if consents else "unshared", table, table.solution_id, before, readers_of(table))


@transaction.atomic
def set_shared_with(table: Table, names: list[str], *, by: Actor) -> None:
    """Consent to exactly these solutions."""
    enter(by, Role.EDITOR, table.solution_id, table)
    for name in names:
        if reader := Solution.objects.filter(name=name).first():
            share(table, reader, True, by=by)
        elif name not in readers_of(table):
            raise Invalid.at("", f'There is no solution named "{name}".')
    if (before := readers_of(table)) != sorted(set(names), key=alphabetical):
        set_readers(table, names)
        by.record("unshared", table, table.solution_id, before, readers_of(table))


def take_up_consents(reader: Solution, *, by: Actor) -> None:
    """Consents that were imported before their reader count once someone who could give them imports the reader."""
    for consent in Consent.objects.filter(awaited=reader.name).exclude(table__solution=reader):
        if by.may(Role.EDITOR, consent.table.solution_id):
            share(consent.table, reader, True, by=by)


def _refuse_for(table: Table, fate: str, users: list[Table]) -> None:
    if users:
        raise Refused(f'"{table}" cannot be {fate} while it is used by {", ".join(each.described for each in users)}.')
