"""Shows the first records at an element, by running all that leads to it into a target that only listens."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from uuid import uuid4

import pyarrow as pa

from streams.engine.contract import Context, Json, Preview, Staged, StepFailure, Work
from streams.engine.element import Source, Target, Writing
from streams.engine.execution import columns, texts
from streams.engine.execution.executor import Executor
from streams.engine.pipeline import Pipeline, check


class Enough(Exception):
    pass


class Sampling(Writing):
    def __init__(self, schema: pa.Schema, limit: int) -> None:
        self.records = schema.empty_table()
        self.limit = limit

    def write(self, records: pa.Table) -> None:
        self.records = pa.concat_tables([self.records, records.slice(0, self.limit - len(self.records))])
        if len(self.records) >= self.limit:
            raise Enough

    def finish(self) -> Staged:
        return Staged({})


class Sample(Target):
    limit: int

    def open(self, context: Context, schema: pa.Schema) -> Writing:
        return Sampling(schema, self.limit)

    def commit(self, context: Context, plan: Json) -> None:
        """A sample is never committed."""

    def discard(self, context: Context) -> None:
        """A sample leaves nothing behind."""


def previewed(work: Work, element: str, limit: int) -> Preview:
    pipeline, sample = _sampled(check(work.definition), element, limit)
    standing = [amendment for amendment in work.amendments if amendment.fingerprint]
    with ExitStack() as resources:
        work = replace(work, accept_rejects=True, reprocess=False, amendments=standing)
        executor = Executor(pipeline, work, resources, most_kept=limit)
        with suppress(Enough):
            executor.run()
        if isinstance(sampling := executor.writings.get(sample), Sampling):
            records = sampling.records
        else:
            records = columns.union(executor.shapes.known(pipeline.inputs[sample])).empty_table()
        return Preview(
            {column.name: columns.type_label(column.type) for column in records.schema},
            texts.as_records(texts.as_text(executor.database, records)),
            list(executor.accounts.rejects(executor.readings)),
        )


def _sampled(whole: Pipeline, name: str, limit: int) -> tuple[Pipeline, str]:
    """The part of a pipeline that leads to an element, ending in a sample, and the sample's id."""
    faults = " ".join(map(str, whole.faults))
    if name not in whole.inputs:
        raise StepFailure(f'The stream has no element "{name}". {faults}'.rstrip())
    part = Pipeline()
    for each in whole.leading_to(name):
        inputs = whole.inputs[each]
        if (element := whole.elements.get(each)) is None:
            raise StepFailure(f'"{each}" cannot be previewed as it is defined. {faults}')
        if not inputs and not isinstance(element, Source):
            raise StepFailure(f'Nothing is linked to "{each}". Link a source or a process to it.')
        if reasons := list(element.gaps(inputs)):
            raise StepFailure(" ".join(reasons))
        if not isinstance(element, Target) and (reasons := list(element.refusals({i: whole.flows[i] for i in inputs}))):
            raise StepFailure(" ".join(reasons))
        part.elements[each], part.inputs[each], part.flows[each] = element, inputs, whole.flows[each]
    sample = name if isinstance(part.elements[name], Target) else uuid4().hex
    part.elements[sample] = Sample(id=sample, kind="sample", limit=limit)
    part.inputs.setdefault(sample, [name])
    part.flows[sample] = part.flows[name]
    return part, sample
