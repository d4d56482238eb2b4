"""Checks a source's entry by itself, without the rest of its solution. Imported when something is saved."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from publishing.engine.contract import Mode
from publishing.engine.extraction import TABLE_ID, as_pipeline, from_pipeline, without_table
from publishing.models import PLACEHOLDER, Table
from publishing.options import SourceOptions
from streams.definitions.errors import Invalid
from streams.definitions.limits import check_size
from streams.engine.contract import Json
from streams.engine.element import Flow, Options
from streams.engine.expressions.rules import tables_read
from streams.engine.expressions.syntax import BadSql
from streams.engine.faults import Fault, validated
from streams.engine.pipeline import check

KINDS = {"source": Table.Kind.READ, "script": Table.Kind.SCRIPT, "networked": Table.Kind.NETWORKED}


Model = TypeVar("Model", bound=Options)


@dataclass
class CheckedSource:
    options: SourceOptions
    kind: Table.Kind
    definition: Json
    reads: list[str]


def options_from(model: type[Model], entry: Any) -> Model:
    check_size(entry)
    faults: list[Fault] = []
    options = validated(model, entry, "", faults)
    if options is None:
        raise Invalid(faults)
    return options


def check_source(entry: Any) -> CheckedSource:
    options = options_from(SourceOptions, entry)
    given = [key for key in KINDS if getattr(options, key) is not None]
    if len(given) != 1:
        raise Invalid.at("", 'A publishing source has exactly one of "source", "script" and "networked".')
    kind, flow, reads = KINDS[given[0]], Flow.WHOLE, []
    definition = options.model_dump(mode="json", exclude_defaults=True, exclude={"groups", "status", "shared_with"})
    faults = list(_misplaced(options, kind))
    if kind == Table.Kind.READ:
        elements, flow = _check_chain(definition, faults)
        definition = elements | {key: value for key, value in definition.items() if key not in ("source", "processes")}
    elif options.script is not None:
        reads = _check_script(options.script, faults)
    faults.extend(Fault("mode", refusal) for refusal in _pairing(options, flow))
    if faults:
        raise Invalid(faults)
    return CheckedSource(options, kind, definition, reads)


def _misplaced(options: SourceOptions, kind: Table.Kind) -> Iterator[Fault]:
    if options.processes and kind != Table.Kind.READ:
        yield Fault("processes", "Only a source that is read from a file, a database or a service has processes.")
    if bool(options.key) != (options.mode == Mode.MERGE):
        yield Fault("key", "The mode merge needs a key, and no other mode takes one.")
    if options.repeated_keys != "fail" and options.mode != Mode.MERGE:
        yield Fault("repeated_keys", "This applies to the mode merge only.")
    if options.repeat and options.mode != Mode.APPEND:
        yield Fault("repeat", "This applies to the mode append only.")
    if kind == Table.Kind.NETWORKED:
        if options.mode != Mode.REPLACE:
            yield Fault("mode", "A networked source is read in place, and so has no load mode.")
        if options.groups:
            yield Fault("groups", "A networked source is loaded by its own solution, and belongs to no group here.")
        if options.shared_with:
            yield Fault("shared_with", "Only the solution that publishes a table can share it.")


def _check_chain(definition: Json, faults: list[Fault]) -> tuple[Json, Flow]:
    """The source and its processes without defaults, and what leaves the last of them."""
    pipeline = check(without_table(as_pipeline(definition)))
    # The links are ours, so a fault in one only repeats a fault in an id.
    found = [
        Fault(fault.place.replace("sources[0]", "source"), fault.message)
        for fault in pipeline.faults
        if not fault.place.startswith("links")
    ]
    for index, element in enumerate([] if found else pipeline.elements.values()):
        place = f"processes[{index - 1}]" if index else "source"
        if element.id.lower() == TABLE_ID:
            found.append(Fault(f"{place}.id", f'"{TABLE_ID}" is the id of the table itself. Choose another.'))
        elif element.kind == "lookup":
            found.append(Fault(place, "A source has one input, and so no lookup. Join other tables with a script."))
        else:
            found.extend(Fault(place, gap) for gap in element.gaps(pipeline.inputs[element.id]))
    faults.extend(found)
    if found:
        return {}, Flow(0)
    return from_pipeline(pipeline.as_json()), pipeline.flows[list(pipeline.elements)[-1]]


def _check_script(script: str, faults: list[Fault]) -> list[str]:
    try:
        return tables_read(script)
    except BadSql as error:
        if script.rstrip().endswith(PLACEHOLDER):
            # Still to be written. Like a pipeline that lacks a link, it can be saved but not run.
            return [PLACEHOLDER]
        faults.append(Fault("script", str(error)))
        return []


def _pairing(options: SourceOptions, flow: Flow) -> Iterator[str]:
    mode = options.mode
    if Flow.INCREMENTAL in flow and mode in (Mode.REPLACE, Mode.SNAPSHOT):
        yield (
            f"The source gives only new records, so with {mode} each publish would erase the last one's. "
            "Choose append or merge, or read all records in every run."
        )
    if Flow.WHOLE in flow and mode == Mode.APPEND and not options.repeat:
        yield (
            "The source gives all of its records in every run, so append would double them. "
            "Read only new records, choose replace, merge or snapshot, or set repeat if that is what you want."
        )
    if Flow.SUMMARISED in flow and mode == Mode.MERGE:
        yield (
            "The new records pass through aggregate or sql, so with merge a part would replace the total. "
            "Append the records, and total them in a grain or a script."
        )
