"""Makes a grain's table: a source's measures at a set of levels.

A level has one row per key, and is only ever joined from the left, so no measure is dropped or counted twice.
"""

import re
from dataclasses import dataclass, replace

from publishing.engine.contract import DATE_COLUMN, Axis, GrainPlan, LevelPlan, Mode, recipe_of
from publishing.engine.levels import MOST_EXAMPLES, all_among, parent_columns
from publishing.engine.parts import no_intervals
from publishing.engine.workshop import Workshop, names, shown
from streams.engine import reporting
from streams.engine.contract import StepFailure
from streams.engine.duck import quote
from streams.engine.execution.columns import find
from streams.engine.execution.texts import counted
from streams.engine.expressions.compiler import compile_expression, expression_type

EXACT_NUMBER = re.compile(r"U?(?:TINY|SMALL|BIG)INT|U?INTEGER|DECIMAL.*")


@dataclass
class Route:
    """How the source's rows reach one of the grain's levels."""

    key: list[str]  # The source's columns that hold the key of the first of these.
    levels: list[LevelPlan]  # From there up to the grain's level.
    is_named: bool  # The user has chosen the columns.

    @property
    def through(self) -> list[LevelPlan]:
        return self.levels[:-1]


def build_grain(workshop: Workshop, plan: GrainPlan) -> list[str] | None:
    """Gives what is wrong with its members, or None if neither the grain nor one of its levels has changed."""
    source, held = workshop.tables[plan.source], workshop.tables.get(plan.table)
    routes = [_route(axis, plan.source, list(source.columns)) for axis in plan.axes]
    passed = [level.table for route in routes for level in route.through]
    if awaited := [name for name in passed if name not in workshop.tables]:
        return [f'The grain "{plan.table}" is made once the level "{awaited[0]}" has been published.']
    recipe = recipe_of(plan, source.stamp, [workshop.tables[name].stamp for name in passed])
    keys, joins, outputs = _keys(workshop, plan, routes)
    if not held or held.recipe != recipe:
        _total(workshop, plan, keys, joins, recipe)
    elif not any(level.table in workshop.changed for route in routes for level in route.levels):
        return None
    findings = []
    for route, output in zip(routes, outputs, strict=True):
        findings.append(_own_id(plan, route))
        if route.through:
            findings.append(_strays(workshop, plan, plan.source, route.key, route.levels[0]))
        findings.append(_strays(workshop, plan, plan.table, output, route.levels[-1]))
    return [finding for finding in dict.fromkeys(findings) if finding]


def _route(axis: Axis, source: str, known: list[str]) -> Route:
    for depth, key in axis.ways:
        if found := all_among(key, known):
            return Route(found, axis.levels[depth::-1], axis.is_named)
    depth, key = next((way for way in axis.ways if way[1] == axis.levels[way[0]].key), axis.ways[0])
    raise StepFailure(
        f'The source "{source}" lacks the key of the level "{axis.levels[depth].table}" ({", ".join(key)}). '
        f"In the grain, name the columns that hold it. The source has: {', '.join(known)}."
    )


def _own_id(plan: GrainPlan, route: Route) -> str:
    """Rows are numbered alike in most tables, so such a key can find a member for every row, and the wrong one."""
    level = route.levels[0]
    if route.is_named or level.source == plan.source or [name.lower() for name in route.key] != ["id"]:
        return ""
    return (
        f'The grain "{plan.table}" takes the column "{route.key[0]}" of "{plan.source}" for the key of the level '
        f'"{level.table}", though it may be the rows\' own. In the grain, name the column that holds that key.'
    )


def _keys(workshop: Workshop, plan: GrainPlan, routes: list[Route]) -> tuple[dict[str, str], str, list[list[str]]]:
    """The grain's key columns with their SQL, the joins that these need, and which of them hold each level's key."""
    source = workshop.tables[plan.source]
    # Each snapshot is whole, so a total over several would count everything once for each.
    direct = [DATE_COLUMN] if source.mode == Mode.SNAPSHOT else []
    direct += [name for route in routes if not route.through for name in route.key]
    keys: dict[str, str] = {DATE_COLUMN: DATE_COLUMN} if source.mode == Mode.SNAPSHOT else {}
    joins, outputs = "", []
    for number, route in enumerate(routes):
        reached = [(quote(name), source.columns[name]) for name in route.key]
        for depth, level in enumerate(route.through):
            join, reached = _step_up(workshop, level, reached, f"headrace_{number}_{depth}")
            joins += join
        output, top = route.key, route.levels[-1]
        if route.through:
            taken = {name.lower() for name in (*direct, *keys, *plan.measures)}
            output = [f"{top.table}_{name}" if name.lower() in taken else name for name in top.key]
        keys |= {name: sql for name, (sql, _) in zip(output, reached, strict=True)}
        outputs.append(output)
    return keys, joins, outputs


def _step_up(
    workshop: Workshop, level: LevelPlan, key: list[tuple[str, str]], alias: str
) -> tuple[str, list[tuple[str, str]]]:
    """A join to a level, and the SQL and types of its parent's key."""
    columns = workshop.tables[level.table].columns
    link = parent_columns(level, list(columns))
    if not link:
        raise StepFailure(f'The level "{level.table}" is not linked to "{level.parent}". Give it a parent key.')
    renamed = {name: f"{alias}_{index}" for index, name in enumerate(columns)}
    own = [(renamed[name], columns[name]) for name in _published_key(workshop, level)]
    join = f" LEFT JOIN {workshop.rows_of(level.table)} AS {alias}({', '.join(renamed.values())}) ON {_same(key, own)}"
    return join, [(renamed[name], columns[name]) for name in link]


def _published_key(workshop: Workshop, level: LevelPlan) -> list[str]:
    """A level's key can have been edited since it was published, and only the published one is sure to be unique."""
    stored = workshop.tables[level.table]
    if [name.lower() for name in stored.key] != [name.lower() for name in level.key]:
        raise StepFailure(f'The key of the level "{level.table}" has changed. Publish "{level.source}" first.')
    return stored.key


def _same(one: list[tuple[str, str]], other: list[tuple[str, str]]) -> str:
    """Values of different kinds are compared as text: as numbers, "7" and "007" would both be the member 7."""
    return " AND ".join(
        f"{left} IS NOT DISTINCT FROM {right}"
        if left_type == right_type or (EXACT_NUMBER.fullmatch(left_type) and EXACT_NUMBER.fullmatch(right_type))
        else f"{left}::VARCHAR IS NOT DISTINCT FROM {right}::VARCHAR"
        for (left, left_type), (right, right_type) in zip(one, other, strict=True)
    )


def _total(workshop: Workshop, plan: GrainPlan, keys: dict[str, str], joins: str, recipe: str) -> None:
    columns = workshop.tables[plan.source].columns
    context = replace(workshop.context, business_date=plan.day or workshop.context.business_date)
    values = list(keys.values())
    for name, measure in plan.measures.items():
        if name.lower() in map(str.lower, keys):
            raise StepFailure(f'The measure "{name}" has the name of one of the grain\'s key columns. Rename it.')
        sql, kind = compile_expression(measure, columns, context), expression_type(measure, columns, context)
        if kind == "INTERVAL":
            raise no_intervals(name)
        # DuckDB would write such a sum of integers as a float.
        values.append(f"{sql}::DECIMAL(38, 0)" if "HUGEINT" in kind else sql)
    numbered = [f"headrace_value{index}" for index in range(len(values))]
    totals = (
        f"SELECT {', '.join(f'{sql} AS {name}' for sql, name in zip(values, numbered, strict=True))} "
        f"FROM {workshop.rows_of(plan.source)}{joins} GROUP BY {', '.join(keys.values())}"
    )
    named = ", ".join(f"{old} AS {quote(new)}" for old, new in zip(numbered, [*keys, *plan.measures], strict=True))
    part = workshop.write(f"SELECT {named} FROM ({totals})")
    workshop.put(plan.table, Mode.REPLACE, [part], recipe=recipe)
    reporting.log(
        f'The grain "{plan.table}" has {counted(part.rows, "row")}, by {", ".join(keys)}.', element=plan.table
    )


def _strays(workshop: Workshop, plan: GrainPlan, table: str, key: list[str], level: LevelPlan) -> str:
    """Reports the keys of a table that are no member of the level."""
    if level.table not in workshop.tables:
        return f'The level "{level.table}" has not been published, so the members of "{plan.table}" are unchecked.'
    types, members = workshop.tables[table].columns, workshop.tables[level.table].columns
    key = [find(list(types), name) for name in key]
    same = _same(
        [(f"measured.{quote(name)}", types[name]) for name in key],
        [(f"member.{quote(name)}", members[name]) for name in _published_key(workshop, level)],
    )
    strays = (
        f"SELECT DISTINCT {names(key, 'measured')} FROM {workshop.rows_of(table)} AS measured "
        f"ANTI JOIN {workshop.rows_of(level.table)} AS member ON {same}"
    )
    query = f"SELECT count(*) OVER (), {shown(key)} FROM ({strays}) ORDER BY {names(key)} LIMIT {MOST_EXAMPLES}"
    if not (found := workshop.database.sql(query).fetchall()):
        return ""
    return (
        f'The grain "{plan.table}" has measures for {counted(found[0][0], "key")} with no member in the level '
        f'"{level.table}": {"; ".join(example for _, example in found)}. They are kept, and count in its totals.'
    )
