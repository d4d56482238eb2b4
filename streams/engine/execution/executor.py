"""Runs a pipeline once.

Elements are worked in order. Each pass starts at a source, or at an element that had to wait for all of its input,
and takes in every element downstream that can handle records as they come.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import chain
from typing import Any

import pyarrow as pa

from streams.engine import reporting
from streams.engine.contract import Amendment, Outcome, SourceState, StepFailure, Work
from streams.engine.element import Flow, Reading, Source, Target, Writing
from streams.engine.execution import columns
from streams.engine.execution.accounts import Accounts
from streams.engine.execution.amending import Amender
from streams.engine.execution.blame import blamed, blaming
from streams.engine.execution.chunks import Chunk, resized
from streams.engine.execution.converting import declared_types
from streams.engine.execution.database import Database
from streams.engine.execution.keys import Key
from streams.engine.execution.limits import Limits
from streams.engine.execution.merging import Arrivals, Merged
from streams.engine.execution.operators import Operator, RecordProcess, Setting, Summary, SummaryProcess
from streams.engine.execution.provenance import Place
from streams.engine.execution.pump import Receiver, Sink, Station, pump
from streams.engine.execution.routes import Routes, is_query
from streams.engine.execution.shapes import Shapes, declared_as_text
from streams.engine.execution.spool import QueryInput, Spool
from streams.engine.execution.texts import counted
from streams.engine.pipeline import Pipeline


class Executor:
    def __init__(self, pipeline: Pipeline, work: Work, resources: ExitStack, most_kept: int | None = None) -> None:
        self.pipeline = pipeline
        self.work = work
        self.resources = resources
        self.database = resources.enter_context(Database(work.context))
        self.accounts = Accounts(self.database, pipeline.elements, most_kept)
        self.arrivals = Arrivals(work, self.accounts.provenance)
        self.accounts.arrival_of = self.arrivals.of
        self.amenders = self._amenders()
        self.readings: dict[str, Reading] = {}
        self.stored: dict[str, pa.Schema] = {}  # What each opened source gives.
        self.schemas: dict[str, pa.Schema] = {}  # What leaves each element.
        self.operators: dict[str, Operator] = {}
        self.summaries: dict[str, Summary] = {}
        self.unfinished: list[str] = []  # The summaries of the current pass.
        self.writings: dict[str, Writing] = {}
        self.merged: dict[str, Merged] = {}
        self.spools: dict[str, Spool] = {}
        self.query_inputs: dict[str, QueryInput] = {}
        self.attached: set[str] = set()  # The elements that get their records in the pass of an earlier one.
        self.done: set[str] = set()

        incremental = [source for source in pipeline.sources if Flow.INCREMENTAL in pipeline.flows[source.id]]
        with_input = [source.id for source in incremental if not work.reprocess and self._open(source).has_input]
        self.routes = Routes(pipeline, work, with_input, [name for name, each in self.amenders.items() if each.to_feed])
        self.shapes = Shapes(self.database, self.routes, self.stored)
        self.limits = Limits(work, self.accounts, self.routes)
        self.accounts.on_rejects = self.limits.check_count

    def run(self) -> None:
        for name in self.routes.order:
            with blaming(name):
                if name not in self.attached:
                    self._start_at(name)
                if name in self.summaries:
                    with closing(self.summaries[name]) as summary:
                        self._pass_on(name, summary.schema, summary.results())
            self.done.add(name)
            self._release(self.routes.origins(name))

    def outcome(self) -> Outcome:
        tallies = self.accounts.tallies
        for name, element in self.pipeline.elements.items():
            tallies[name].summarises = is_query(element) or isinstance(element, SummaryProcess)
        sources = {source.id: tallies[source.id].entered for source in self.pipeline.sources}
        read = sum(count for name, count in sources.items() if name in self.routes.delivering)
        self.limits.check_all(read, sum(sources.values()) - read)
        read += sum(len(amender.to_feed) for name, amender in self.amenders.items() if name not in sources)
        written = sum(tallies[name].out for name in self.writings)
        outcome = Outcome({"read": read, "rejected": self.accounts.rejected, "written": written}, tallies)
        outcome.rejects = self.accounts.rejects(self.readings)
        outcome.keys = {name: operator.keys for name, operator in self.operators.items() if operator.keys}
        outcome.met_keys = [path for operator in self.operators.values() for path in operator.met_keys]
        outcome.amended = sorted({entry for amender in self.amenders.values() for entry in amender.met})
        outcome.line_arrivals = self.arrivals.of_malformed(self.readings)
        if self.work.remember_merges or self.accounts.rejected:
            outcome.merged_keys = {name: each.files() for name, each in self.merged.items() if each.shelf.count}
        for name, reading in self.readings.items():
            with blaming(name):
                outcome.receipts[name] = reading.finish()
        for name, writing in self.writings.items():
            if self.work.reprocess and not tallies[name].out and Flow.WHOLE not in self.pipeline.flows[name]:
                continue  # No corrected record got this far, so the target has no new input.
            with blaming(name):
                outcome.staged[name] = writing.finish()
        return outcome

    def _amenders(self) -> dict[str, Amender]:
        amendments: dict[str, list[Amendment]] = {name: [] for name in self.pipeline.elements}
        for amendment in self.work.amendments:
            if amendment.element in amendments:
                amendments[amendment.element].append(amendment)
            elif not amendment.fingerprint:
                raise StepFailure(f'The stream has no element "{amendment.element}" to feed corrections into.')
        return {name: Amender(each, amendments[name], self.accounts) for name, each in self.pipeline.elements.items()}

    def _open(self, source: Source) -> Reading:
        with blaming(source.id):
            reading = source.before(self.pipeline.following(source.id)).open(
                self.work.context, self.work.states.get(source.id, SourceState())
            )
        self.readings[source.id] = self.resources.enter_context(closing(reading))
        self.stored[source.id] = reading.schema
        return reading

    def _start_at(self, name: str) -> None:
        element: Any = self.pipeline.elements[name]
        if isinstance(element, Source):
            self._read(element)
        elif is_query(element):
            with element.run(self._query_inputs(name), self.work.context) as result:
                self._pass_on(name, result.schema, map(pa.table, result))
        else:
            self._resume(name)

    def _read(self, source: Source) -> None:
        name, amender = source.id, self.amenders[source.id]
        if not self.routes.incremental(name):
            self._open(source)
        declared = declared_as_text(source)
        schema = amender.fed_schema(self.stored.get(name, declared))
        read = (Chunk(columns.conform(chunk.records, schema), chunk.ids) for chunk in self._batches(name))
        chunks = chain(map(amender.amend, resized(read)), resized(amender.feed(schema, declared.names)))
        operator = declared_types(self.database, source, schema)
        self._pump(name, chunks, [Station(name, operator.apply, self._outlet(name, operator.schema))])

    def _batches(self, name: str) -> Iterator[Chunk]:
        whole, count = not self.routes.incremental(name), 0
        for batch in self.readings[name].batches() if name in self.readings else ():
            if not whole:
                self.arrivals.expect(name, batch)
            first = Place(whole, batch.origin, batch.first, name)
            chunk = Chunk(batch.records, self.accounts.provenance.run_of(len(batch.records), first))
            yield self.amenders[name].malformed(chunk, batch, self.readings[name], whole)
            count += len(batch.records) + len(batch.malformed)
            reporting.progress(f'"{name}": {counted(count, "record")} read ({batch.origin})')

    def _resume(self, name: str) -> None:
        """Work an element whose inputs have waited for it."""
        amender, carriers = self.amenders[name], self.routes.carriers[name]
        inputs = self.routes.record_inputs[name]
        schemas = self.shapes.known([origin for origin in inputs if origin not in carriers])
        schemas |= {origin: self.schemas[origin] for origin in carriers}
        schema = amender.fed_schema(columns.union({origin: schemas[origin] for origin in inputs if origin in schemas}))
        required = columns.union(self.shapes.known(inputs)).names if amender.to_feed else []
        arrived = (
            Chunk(columns.conform(chunk.records, schema), chunk.ids)
            for origin in carriers
            for chunk in self.spools[origin]
        )
        chunks: Iterable[Chunk] = chain(map(amender.amend, resized(arrived)), resized(amender.feed(schema, required)))
        receiver = self._receiver(name, schema)
        if isinstance(receiver, Station):
            operator = self.operators[name]
            receiver.onward = self._outlet(name, operator.schema)
            if operator.survey:
                reporting.progress(f'"{name}": comparing records')
                as_it_came = self._is_plain(name)
                chunks = operator.survey(self.spools[carriers[0]] if as_it_came else self._spool(schema, chunks))
        self._pump(name, self._reported(name, chunks), [receiver])

    def _query_inputs(self, name: str) -> dict[str, Any]:
        inputs = {}
        for origin in self.routes.record_inputs[name]:
            if origin in self.routes.carriers[name]:
                inputs[origin] = self.query_inputs[origin].contents()
                self.accounts.count(name, entered=self.query_inputs[origin].count)
            else:
                inputs[origin] = self.shapes.of(origin).empty_table()
        reporting.progress(f'"{name}": running its query')
        return inputs

    def _pass_on(self, name: str, schema: pa.Schema, results: Iterable[pa.Table]) -> None:
        """Send on records that an element made anew."""
        place = Place(whole=not self.routes.incremental(name))

        def chunks() -> Iterator[Chunk]:
            for table in results:
                self.accounts.count(name, out=len(table))
                yield Chunk(table, self.accounts.provenance.run_of(len(table), place))

        self._pump(name, self._reported(name, resized(chunks())), self._outlet(name, schema))

    def _pump(self, name: str, chunks: Iterable[Chunk], receivers: list[Receiver]) -> None:
        pump(filter(None, blamed(name, chunks)), receivers, self.accounts)
        # Not left for its turn: an unfinished query would hold its memory, and a thread, through other passes.
        while self.unfinished:
            with blaming(summary := self.unfinished.pop()):
                self.summaries[summary].finish()

    def _reported(self, name: str, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        count = 0
        for chunk in chunks:
            yield chunk
            count += len(chunk)
            reporting.progress(f'"{name}": {counted(count, "record")}')

    def _outlet(self, name: str, schema: pa.Schema) -> list[Receiver]:
        """The tree of all that can take an element's records as they come, with sinks for all that must wait."""
        top: list[Receiver] = []
        waiting = [(name, schema, top)]
        while waiting:
            origin, schema, receivers = waiting.pop()
            self.schemas[origin] = schema
            for consumer in self.routes.consumers[origin]:
                with blaming(consumer):
                    receiver = self._attach(consumer, origin, schema)
                if isinstance(receiver, Station):
                    waiting.append((consumer, self.operators[consumer].schema, receiver.onward))
                if receiver:
                    receivers.append(receiver)
        return top

    def _attach(self, name: str, origin: str, schema: pa.Schema) -> Receiver | None:
        """What takes `origin`'s records for this element. None if they are being kept for another already."""
        if is_query(self.pipeline.elements[name]):
            if origin in self.query_inputs:
                return None
            shelf = self.query_inputs[origin] = self.resources.enter_context(closing(QueryInput(self.database, schema)))
            return Sink(name, lambda chunk: shelf.add(chunk.records))
        reference = self.routes.references.get(name)
        if self._is_plain(name) and (reference is None or reference in self.done):
            receiver = self._receiver(name, schema)
            if isinstance(receiver, Sink) or not self.operators[name].survey:
                self.attached.add(name)
                return receiver
        if origin in self.spools:
            return None
        self.spools[origin] = self._spool(schema)
        return Sink(name, self.spools[origin].add)

    def _is_plain(self, name: str) -> bool:
        """Whether the element takes one input's records just as they are."""
        amender = self.amenders[name]
        return len(self.routes.record_inputs[name]) == 1 and not amender.standing and not amender.to_feed

    def _receiver(self, name: str, schema: pa.Schema) -> Receiver:
        element = self.pipeline.elements[name]
        setting = Setting(self.database, schema, remembered_keys=tuple(self.work.remembered_keys.get(name, ())))
        if isinstance(element, RecordProcess):
            if reference := self.routes.references.get(name):
                setting.reference = self.spools[reference]
            if name not in self.operators:
                self.operators[name] = element.bind(setting)
            return Station(name, self.operators[name].apply)
        if isinstance(element, SummaryProcess):
            self.summaries[name] = self.resources.enter_context(closing(element.bind(setting)))
            self.unfinished.append(name)
        elif isinstance(element, Target):
            self.writings[name] = self.resources.enter_context(closing(element.open(self.work.context, schema)))
            self._watch_merges(element, schema)
        return Sink(name, lambda chunk: self._take(name, chunk))

    def _watch_merges(self, target: Target, schema: pa.Schema) -> None:
        name, key = target.id, target.merge_key()
        # A key that the records lack is for the target to explain.
        complete = {part.lower() for part in key} <= {column.lower() for column in schema.names}
        if key and complete and self.work.first_arrival and self.routes.incremental(name):
            merged = Merged(self.database, name, Key(schema, key), self.arrivals, self.work.merged_keys.get(name, ()))
            self.merged[name] = self.resources.enter_context(closing(merged))

    def _take(self, name: str, chunk: Chunk) -> None:
        if name in self.summaries:
            self.summaries[name].add(chunk)
            self.accounts.count(name, entered=len(chunk))
        else:
            kept = self.merged[name].not_overtaken(chunk) if name in self.merged else chunk
            self.writings[name].write(kept.records)
            self.accounts.count(name, entered=len(chunk), out=len(kept), duplicates=len(chunk) - len(kept))

    def _spool(self, schema: pa.Schema, chunks: Iterable[Chunk] = ()) -> Spool:
        spool = self.resources.enter_context(closing(Spool(self.database, schema)))
        for chunk in chunks:
            spool.add(chunk)
        return spool

    def _release(self, origins: list[str]) -> None:
        for origin in origins:
            if self.done.issuperset(self.routes.consumers[origin]):
                for kept in (self.spools.pop(origin, None), self.query_inputs.pop(origin, None)):
                    if kept:
                        kept.close()
