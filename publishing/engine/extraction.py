"""A source's element and processes as a pipeline's definition. Only the standard library is imported here."""

from itertools import pairwise

from streams.engine.contract import Json

SOURCE_ID = "source"
TABLE_ID = "table"


def default_ids(processes: list[Json]) -> list[str]:
    """A process is named by its kind, and the second of a kind is numbered."""
    kinds = [str(process.get("kind")) for process in processes]
    counts = [kinds[: index + 1].count(kind) for index, kind in enumerate(kinds)]
    return [kind if count == 1 else f"{kind}_{count}" for kind, count in zip(kinds, counts, strict=True)]


def as_pipeline(definition: Json) -> Json:
    """The chain from the source through its processes to the table."""
    listed = definition.get("processes", [])
    source = {"id": SOURCE_ID, **definition["source"]}
    processes = [{"id": name, **process} for name, process in zip(default_ids(listed), listed, strict=True)]
    table: Json = {
        "id": TABLE_ID,
        "kind": TABLE_ID,
        **{key: definition[key] for key in ("mode", "repeat") if key in definition},
    }
    links = [{"from": origin["id"], "to": to["id"]} for origin, to in pairwise([source, *processes, table])]
    return {"sources": [source], "processes": processes, "targets": [table], "links": links}


def without_table(pipeline: Json) -> Json:
    """What the engine can check: a table is not among its kinds of target."""
    return {**pipeline, "targets": [], "links": pipeline["links"][:-1]}


def from_pipeline(pipeline: Json) -> Json:
    """The reverse, without the ids that go without saying."""
    elements = [*pipeline["sources"], *pipeline.get("processes", [])]
    source, *processes = (
        {key: value for key, value in element.items() if (key, value) != ("id", default)}
        for element, default in zip(elements, [SOURCE_ID, *default_ids(elements[1:])], strict=True)
    )
    return {"source": source, "processes": processes} if processes else {"source": source}
