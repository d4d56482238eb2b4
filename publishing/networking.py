"""Finds the table that a networked source reads, if its solution consents."""

from publishing.models import Source, Table
from streams.definitions.errors import Refused
from streams.engine.contract import Json


def origin_names(source: Source) -> Json:
    """As they are now, while the consent holds. Otherwise as they were given."""
    origin = source.origin
    if origin and origin.consents.filter(reader=source.solution_id).exists():
        return {"solution": origin.solution.name, "table": origin.name}
    return dict(source.definition["networked"])


def consented_origin(source: Source) -> Table:
    """Says the same whether a table is missing or not shared, so that it gives away no names."""
    named = source.definition["networked"]
    shared = Table.objects.filter(consents__reader=source.solution_id).exclude(kind=Table.Kind.NETWORKED)
    if source.origin_id:
        found = list(shared.filter(pk=source.origin_id))
    else:
        there = shared.filter(solution__name=named["solution"])
        found = [table for table in there if table.name.lower() == named["table"].lower()]
    if not found:
        raise Refused(
            f'The solution "{named["solution"]}" shares no table "{named["table"]}" with "{source.solution}". '
            "One of its editors gives that consent on the table's page."
        )
    return found[0]
