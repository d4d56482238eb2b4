"""Makes a level's table: one row per key."""

from publishing.engine.contract import DATE_COLUMN, LevelPlan, Mode, recipe_of
from publishing.engine.workshop import Workshop, names, shown
from streams.engine import reporting
from streams.engine.duck import quote
from streams.engine.execution.columns import find, match
from streams.engine.execution.texts import counted

MOST_EXAMPLES = 5


def build_level(workshop: Workshop, plan: LevelPlan) -> list[str] | None:
    """Gives what is wrong with the members, or None if the table is up to date."""
    source, held = workshop.tables[plan.source], workshop.tables.get(plan.table)
    recipe = recipe_of(plan, source.stamp)
    if held and held.recipe == recipe:
        return None
    known, about = list(source.columns), f'the source "{plan.source}"'
    key, attributes = ([find(known, name, about) for name in listed] for listed in (plan.key, plan.attributes))
    link = parent_columns(plan, known)
    others = [name for name in dict.fromkeys([*link, *attributes]) if name not in key]
    rows = f"FROM {workshop.rows_of(plan.source)}"
    if source.mode == Mode.SNAPSHOT:
        rows += f" QUALIFY {DATE_COLUMN} = max({DATE_COLUMN}) OVER (PARTITION BY {names(key)})"
    ranges = "".join(
        f", min({quote(name)}) AS headrace_low{index}, max({quote(name)}) AS headrace_high{index}"
        for index, name in enumerate(others)
    )
    workshop.database.execute(
        f"CREATE OR REPLACE TEMP TABLE members AS SELECT {names(key)}, count(*) AS headrace_rows{ranges} "
        f"FROM ({rows}) GROUP BY {names(key)}"
    )
    keyless = " AND ".join(f"{quote(name)} IS NULL" for name in key)
    # Where the rows disagree, no value is more right than another.
    agreed = "".join(
        f", CASE WHEN headrace_low{index} = headrace_high{index} THEN headrace_low{index} END AS {quote(name)}"
        for index, name in enumerate(others)
    )
    part = workshop.write(f"SELECT {names(key)}{agreed} FROM members WHERE NOT ({keyless}) ORDER BY {names(key)}")
    workshop.put(plan.table, Mode.REPLACE, [part], recipe=recipe).key = key
    reporting.log(f'The level "{plan.table}" has {counted(part.rows, "member")}.', element=plan.table)
    findings = [_conflicts(workshop, plan, key, index, name, keyless) for index, name in enumerate(others)]
    for (count,) in workshop.database.sql(f"SELECT headrace_rows FROM members WHERE {keyless}").fetchall():
        findings.append(
            f'"{plan.source}" has {counted(count, "row")} without a key, which give "{plan.table}" no member.'
        )
    if plan.parent and not link:
        findings.append(
            f'The level "{plan.table}" is not linked to "{plan.parent}" above it. '
            f'Name the columns of "{plan.source}" that hold the key of "{plan.parent}" as its parent key.'
        )
    workshop.database.execute("DROP TABLE members")
    return [finding for finding in findings if finding]


def parent_columns(plan: LevelPlan, known: list[str]) -> list[str]:
    """The columns with the key of the level above, if all of them are there."""
    return all_among(plan.parent_key, known)


def all_among(wanted: list[str], known: list[str]) -> list[str]:
    found = [spelt for name in wanted if (spelt := match(known, name))]
    return found if len(found) == len(wanted) else []


def _conflicts(workshop: Workshop, plan: LevelPlan, key: list[str], index: int, name: str, keyless: str) -> str:
    low, high = f"headrace_low{index}", f"headrace_high{index}"
    found = workshop.database.sql(
        f"SELECT count(*) OVER (), {shown(key)}, left({low}::VARCHAR, 80), left({high}::VARCHAR, 80) FROM members "
        f"WHERE {low} <> {high} AND NOT ({keyless}) ORDER BY {names(key)} LIMIT {MOST_EXAMPLES}"
    ).fetchall()
    if not found:
        return ""
    examples = "; ".join(f'{member} has "{one}" and "{other}"' for _, member, one, other in found)
    return (
        f'The level "{plan.table}" has {counted(found[0][0], "key")} with conflicting values of "{name}", '
        f'which is left empty there: {examples}. Correct "{plan.source}".'
    )
