"""Brings a load's records into its table: by replace, append, merge or snapshot."""

from itertools import takewhile

from publishing.engine.contract import DATE_COLUMN, LOAD_COLUMN, Loading, Mode, Part, Removal, why_not_switch
from publishing.engine.parts import united
from publishing.engine.workshop import Delta, Workshop, names, shown
from streams.engine import reporting
from streams.engine.contract import StepFailure
from streams.engine.duck import literal, quote
from streams.engine.execution.columns import find
from streams.engine.execution.texts import counted

# A view opens every file of its table, so those of many small loads are joined.
MOST_SMALL_PARTS = 16
SMALL_ROWS = 200_000


def apply(workshop: Workshop, loading: Loading, new: Part) -> None:
    table, mode = loading.table, loading.mode
    stored = workshop.tables.get(table)
    if stored and (reason := why_not_switch(table, stored.mode, mode)):
        raise StepFailure(reason)
    held = workshop.parts(table) if stored and Mode.REPLACE not in (mode, stored.mode) else []
    if held and not new.rows and mode != Mode.SNAPSHOT:
        reporting.log(f'"{table}" has no new rows.', element=table)
        return
    if mode == Mode.SNAPSHOT:
        held = [part for part in held if part.date != new.date and part.rows]
    if mode == Mode.MERGE:
        new = _one_row_per_key(workshop, loading, new)
    if stored and held and list(stored.columns.items()) != list(workshop.columns_of(new).items()):
        held, new = united(workshop.context, held, new)
    parts, remove = [*held, new], "FALSE"
    if mode == Mode.APPEND:
        parts = _compacted(workshop, parts)
    elif mode == Mode.SNAPSHOT:
        parts, remove = sorted(parts, key=lambda part: part.date), f"{DATE_COLUMN} = DATE {literal(new.date)}"
    elif held:
        parts = [_merged(workshop, loading, held, new)]
    delta = Delta(stored.stamp, remove, [new]) if stored and held and mode != Mode.MERGE else None
    now = workshop.put(table, mode, parts, delta=delta)
    reporting.log(f'"{table}": {counted(new.rows, "row")} loaded by {mode}. It has {now.rows:,}.', element=table)


def remove(workshop: Workshop, removal: Removal) -> int:
    """Only the files that hold such rows are written again."""
    table, stored = removal.table, workshop.tables.get(removal.table)
    if stored is None or stored.mode != Mode.APPEND:
        raise StepFailure(f'"{table}" is no longer loaded by append, so its earlier loads cannot be told apart.')
    condition = f"{LOAD_COLUMN} IN ({', '.join(map(literal, removal.steps))})"
    query = f"SELECT DISTINCT file_index FROM {workshop.rows_of(table)} WHERE {condition}"
    holding = {index for (index,) in workshop.database.sql(query).fetchall()}
    parts = [
        workshop.write(f"FROM {workshop.scan([part])} WHERE NOT {condition}") if index in holding else part
        for index, part in enumerate(stored.parts)
    ]
    now = workshop.put(table, Mode.APPEND, parts, delta=Delta(stored.stamp, condition, [])) if holding else stored
    reporting.log(f'"{table}": {counted(stored.rows - now.rows, "row")} removed. It has {now.rows:,}.', element=table)
    return stored.rows - now.rows


def _compacted(workshop: Workshop, parts: list[Part]) -> list[Part]:
    small = len(list(takewhile(lambda part: part.rows < SMALL_ROWS, reversed(parts))))
    if small <= MOST_SMALL_PARTS:
        return parts
    return [*parts[:-small], workshop.write(f"FROM {workshop.scan(parts[-small:])}")]


def _key(workshop: Workshop, loading: Loading, new: Part) -> list[str]:
    columns = list(workshop.columns_of(new))
    return [find(columns, name, "the new records") for name in loading.key]


def _one_row_per_key(workshop: Workshop, loading: Loading, new: Part) -> Part:
    key, rows = _key(workshop, loading, new), workshop.scan([new])
    lacking = " OR ".join(f"{quote(name)} IS NULL" for name in key)
    doubtful = f"SELECT {lacking}, {shown(key)} FROM {rows} GROUP BY {names(key)} HAVING count(*) > 1 OR {lacking}"
    found = workshop.database.sql(f"{doubtful} ORDER BY 1 DESC, 2 LIMIT 1").fetchall()
    if not found:
        return new
    [(is_lacking, example)] = found
    if is_lacking:
        raise StepFailure(f"A record has no value in its key ({example}). Reject such records with a validate.")
    if loading.repeated_keys != "last":
        raise StepFailure(
            f"Several records have the key {example}, and only one could stay. Choose a key that is unique, "
            'or set "repeated_keys": "last" if later records update earlier ones.'
        )
    numbered = f"SELECT *, row_number() OVER () AS headrace_row FROM {rows}"
    last = f"headrace_row = max(headrace_row) OVER (PARTITION BY {names(key)})"
    kept = workshop.write(f"SELECT * EXCLUDE (headrace_row) FROM ({numbered}) QUALIFY {last} ORDER BY headrace_row")
    gave_way = f"{counted(new.rows - kept.rows, 'record')} gave way to a later one with the same key."
    reporting.log(gave_way, element=loading.table)
    return kept


def _merged(workshop: Workshop, loading: Loading, held: list[Part], new: Part) -> Part:
    key = _key(workshop, loading, new)
    for name in key:
        if workshop.database.sql(f"SELECT 1 FROM {workshop.scan(held)} WHERE {quote(name)} IS NULL LIMIT 1").fetchall():
            raise StepFailure(
                f'Earlier rows have no value in "{name}", so no record could take their place and they would be '
                "doubled. Change the key back, or publish with replace first, which starts the table afresh."
            )
    same = " AND ".join(f"held.{quote(name)} = new.{quote(name)}" for name in key)
    rows = workshop.scan([new])
    staying = f"SELECT held.* FROM {workshop.scan(held)} AS held ANTI JOIN {rows} AS new ON {same}"
    return workshop.write(f"{staying} UNION ALL FROM {rows}")
