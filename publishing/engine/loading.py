"""Runs a source's pipeline into a file of the warehouse."""

from dataclasses import asdict
from typing import Any

import pyarrow as pa

from publishing.engine.contract import Loading, Mode
from publishing.engine.extraction import TABLE_ID, without_table
from publishing.engine.parts import PartWriter, stamps_for
from streams.engine.contract import Context, Json, Outcome, Staged, StepFailure, Work
from streams.engine.element import Target, Writing
from streams.engine.execution.steps import execute
from streams.engine.links import Link
from streams.engine.pipeline import check


class TableWriting(Writing):
    def __init__(self, loading: Loading, context: Context, schema: pa.Schema) -> None:
        self.table = loading.table
        self.writer = PartWriter(context, schema, stamps_for(loading, context))

    def write(self, records: pa.Table) -> None:
        self.writer.write(records)

    def finish(self) -> Staged:
        return Staged(asdict(self.writer.finish()), [self.table])

    def close(self) -> None:
        self.writer.close()


class TableTarget(Target):
    loading: Any

    def open(self, context: Context, schema: pa.Schema) -> Writing:
        return TableWriting(self.loading, context, schema)

    def commit(self, context: Context, plan: Json) -> None:
        """The group commits all of its tables together."""

    def discard(self, context: Context) -> None:
        """The group discards all of its files together."""

    def overwrites(self) -> bool:
        return self.loading.mode in (Mode.REPLACE, Mode.SNAPSHOT)

    def merge_key(self) -> tuple[str, ...]:
        return self.loading.key if self.loading.mode == Mode.MERGE else ()


def load(work: Work, loading: Loading) -> Outcome:
    pipeline = check(without_table(work.definition))
    if pipeline.faults:
        raise StepFailure(f"The source cannot run as it is defined. {' '.join(map(str, pipeline.faults))}")
    last = list(pipeline.elements)[-1]
    pipeline.elements[TABLE_ID] = TableTarget(id=TABLE_ID, kind=TABLE_ID, loading=loading)
    pipeline.links.append(Link.model_validate({"from": last, "to": TABLE_ID}))
    pipeline.inputs[TABLE_ID], pipeline.flows[TABLE_ID] = [last], pipeline.flows[last]
    return execute(pipeline, work)
