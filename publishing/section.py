"""The `publishing` section of the export document."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.db.models import QuerySet

from publishing.models import DEFAULT_GROUP, Grain, Hierarchy, Source, Table, Warehouse
from publishing.operations.grains import grain_entry, save_grain
from publishing.operations.groups import create_group
from publishing.operations.hierarchies import hierarchy_entry, save_hierarchy
from publishing.operations.sources import save_source, source_entry
from publishing.operations.tables import table_named, take_up_consents
from publishing.operations.warehouse import set_warehouse
from publishing.outline import Outline
from publishing.tasks import ALL, PUBLISH, groups_in_order, groups_of, refuse_disorder, unsettled
from streams.definitions import connection_section
from streams.definitions.document import Import, OnConflict, Section, by_name, register
from streams.definitions.errors import Refused
from streams.definitions.models import Solution, Stream
from streams.definitions.stream_section import follow_copies
from streams.engine.contract import Json
from streams.engine.duck import quote
from streams.engine.faults import Fault, path

KEY = "publishing"
KEYS = ("warehouse", "groups", "sources", "hierarchies", "grains")
GROUP, TABLE, HIERARCHY = "publishing group", "table", "hierarchy"


def export_publishing(solution: Solution, only: Stream | None) -> Json:
    if only and only.type != PUBLISH:
        return {}
    groups = groups_of(solution.pk)
    sources = Source.objects.filter(solution=solution).prefetch_related("groups", "consents__reader")
    hierarchies = solution.hierarchies.prefetch_related("levels__source", "levels__consents__reader")
    grains = Grain.objects.filter(solution=solution).prefetch_related("source", "levels__level", "consents__reader")
    if only:
        outline = Outline(solution.pk)
        tables = _needed_by(only, outline)
        sources, grains = sources.filter(pk__in=tables), grains.filter(pk__in=tables)
        hierarchies = hierarchies.filter(levels__in=tables).distinct()
        named = groups_in_order(only)
        groups = [group for group in groups if group in named or outline.members.get(group.pk, set()) & tables]
    section = {
        "warehouse": Warehouse.objects.get(solution=solution).settings,
        "groups": [group.name for group in groups if not group.is_default],
        "sources": by_name([source_entry(source) for source in sources]),
        "hierarchies": by_name([hierarchy_entry(hierarchy) for hierarchy in hierarchies]),
        "grains": by_name([grain_entry(grain) for grain in grains]),
    }
    return {key: value for key, value in section.items() if value}


def _needed_by(task: Stream, outline: Outline) -> set[int]:
    if task.definition[PUBLISH] == ALL:
        return set(outline.tables)
    tables = outline.made_from(pk for group in groups_in_order(task) for pk in outline.members.get(group.pk, ()))
    while True:
        # A hierarchy goes whole.
        whole = [levels for levels in outline.hierarchies.values() if any(level.pk in tables for level in levels)]
        more = outline.with_needs(tables | {level.pk for levels in whole for level in levels})
        if more == tables:
            return tables
        tables = more


def load_publishing(loading: Import, section: Any) -> None:
    if not isinstance(section, dict):
        loading.faults.append(Fault(KEY, "This must be an object."))
        return
    unknown = [key for key in section if key not in KEYS]
    loading.faults.extend(Fault(path(KEY, key), f"Unknown key. The keys are: {', '.join(KEYS)}.") for key in unknown)
    take_up_consents(loading.solution, by=loading.by)
    if "warehouse" in section:
        with loading.at(path(KEY, "warehouse")):
            _load_warehouse(loading, section["warehouse"])
    _load_groups(loading, section.get("groups", []))
    with unsettled():
        _load_tables(loading, section)
    # The document's own publish tasks are still to come, and may replace those that its sources would break.
    loading.later.append(partial(_check_order, loading))


def _check_order(loading: Import) -> None:
    with loading.at(KEY):
        refuse_disorder(loading.solution.pk)


def _load_warehouse(loading: Import, entry: Any) -> None:
    held = Warehouse.objects.get(solution=loading.solution)
    in_use = bool(held.settings or held.version)
    if in_use and loading.on_conflict != OnConflict.REPLACE:
        if loading.on_conflict == OnConflict.FAIL and entry != held.settings:
            raise Refused('The solution already has another warehouse. On conflict, choose "replace" or "copy".')
        return
    set_warehouse(loading.solution, connection_section.with_copied_connections(loading, entry), by=loading.by)


def _load_groups(loading: Import, listed: Any) -> None:
    place = path(KEY, "groups")
    if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
        loading.faults.append(Fault(place, "This must be a list of names."))
        return
    groups = loading.solution.publishing_groups
    for at, name, _ in list(loading.entries(place, [{"name": name} for name in listed], GROUP)):
        if name != DEFAULT_GROUP:
            with loading.at(at):
                name, exists = loading.claim(GROUP, name, lambda name: groups.filter(name=name).exists())
                if not exists:
                    create_group(loading.solution, name, by=loading.by)


def _load_tables(loading: Import, section: Json) -> None:
    sources, hierarchies, grains = (
        list(loading.entries(path(KEY, key), section.get(key, []), namespace))
        for key, namespace in (("sources", TABLE), ("hierarchies", HIERARCHY), ("grains", TABLE))
    )
    if loading.on_conflict == OnConflict.COPY:
        # Settled beforehand, as a script may read a table that is listed after it.
        levels = [level.get("name") for _, _, entry in hierarchies for level in _levels(entry)]
        loading.names[TABLE] |= {name: name for name in levels if isinstance(name, str)}
        for name in list(loading.names[TABLE]):
            _claim(loading, name)
    loaders: list[tuple[list[tuple[str, str, Json]], Callable[[Import, str, Json], None]]] = [
        (sources, _load_source),
        (hierarchies, _load_hierarchy),
        (grains, _load_grain),
    ]
    for entries, load in loaders:
        for place, name, entry in entries:
            made = [(TABLE, str(each.get("name"))) for each in _levels(entry)] or [(TABLE, name)]
            loading.failed.update(made)
            if not _needs_what_failed(loading, entry):
                with loading.at(place):
                    load(loading, name, entry)
                    loading.failed.difference_update(made)


def _levels(entry: Json) -> list[Json]:
    levels = entry.get("levels")
    return [level for level in levels if isinstance(level, dict)] if isinstance(levels, list) else []


def _needs_what_failed(loading: Import, entry: Json) -> bool:
    levels = entry.get("levels")
    names = [*(levels if isinstance(levels, list) else ()), *(each.get("source") for each in [entry, *_levels(entry)])]
    return any(isinstance(name, str) and (TABLE, name) in loading.failed for name in names)


def _claim(loading: Import, name: str) -> tuple[str, bool]:
    return loading.claim(TABLE, name, lambda name: table_named(loading.solution.pk, name) is not None)


def _place_for(loading: Import, name: str, rows: QuerySet[Any]) -> tuple[Any, str]:
    """The row to save an entry into, which may be new, and the name to give it."""
    if loading.on_conflict == OnConflict.COPY:
        return rows.model(solution=loading.solution), loading.name_of(TABLE, name)
    holder: Table | None = table_named(loading.solution.pk, name) if _claim(loading, name)[1] else None
    return (rows.filter(pk=holder.pk).first() if holder else None) or rows.model(solution=loading.solution), name


def _followed(loading: Import, namespace: str, value: Any) -> Any:
    """A name or a list of names, as the copies are called. Anything else is left for the operation to refuse."""
    if isinstance(value, list):
        return [_followed(loading, namespace, each) for each in value]
    return loading.name_of(namespace, value) if isinstance(value, str) else value


def _following(loading: Import, entry: Json, namespace: str, *keys: str) -> Json:
    return {key: _followed(loading, namespace, value) if key in keys else value for key, value in entry.items()}


def _load_source(loading: Import, name: str, entry: Json) -> None:
    from publishing.checking import check_source

    entry = _following(loading, connection_section.with_copied_connections(loading, entry), GROUP, "groups")
    # First, so that a conflict does not hide what else is wrong with the entry.
    reads = {each.lower() for each in check_source(entry).reads}
    copies = {old: new for old, new in loading.names[TABLE].items() if old != new and old.lower() in reads}
    if copies:
        stand_ins = ", ".join(f"{quote(old)} AS (FROM {quote(new)})" for old, new in copies.items())
        entry["script"] = f"WITH {stand_ins}\nFROM (\n{entry['script'].rstrip().rstrip(';')}\n)"
    source, name = _place_for(loading, name, Source.objects.all())
    save_source(source, name, entry, by=loading.by)


def _load_hierarchy(loading: Import, name: str, entry: Json) -> None:
    if (levels := _levels(entry)) and levels == entry["levels"]:
        entry = {**entry, "levels": [_following(loading, level, TABLE, "name", "source") for level in levels]}
    held = loading.solution.hierarchies
    name, replaces = loading.claim(HIERARCHY, name, lambda name: held.filter(name=name).exists())
    save_hierarchy(
        held.get(name=name) if replaces else Hierarchy(solution=loading.solution), name, entry, by=loading.by
    )


def _load_grain(loading: Import, name: str, entry: Json) -> None:
    entry = _following(loading, entry, TABLE, "source", "levels")
    if isinstance(entry.get("keys"), dict):
        entry["keys"] = {loading.name_of(TABLE, level): key for level, key in entry["keys"].items()}
    grain, name = _place_for(loading, name, Grain.objects.all())
    save_grain(grain, name, entry, by=loading.by)


def _with_copied_groups(loading: Import, entry: Json) -> Json:
    return entry if entry.get(PUBLISH) == ALL else _following(loading, entry, GROUP, PUBLISH)


follow_copies.append(_with_copied_groups)
connection_section.needed_by.append(lambda stream: export_publishing(stream.solution, stream))
register(Section(KEY, position=50, turn=20, export=export_publishing, load=load_publishing))
