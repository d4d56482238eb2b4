"""The columns that an element would give, found without records. Needed where an input has nothing new."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import pyarrow as pa

from streams.engine.contract import SourceState, StepFailure
from streams.engine.element import Source
from streams.engine.execution import columns
from streams.engine.execution.blame import blaming
from streams.engine.execution.converting import declared_types
from streams.engine.execution.database import Database
from streams.engine.execution.operators import RecordProcess, Setting, SummaryProcess
from streams.engine.execution.routes import Routes
from streams.engine.execution.spool import Spool
from streams.engine.values.options import Typed


def declared_as_text(source: Source) -> pa.Schema:
    return pa.schema((name, pa.string()) for name in (source.columns if isinstance(source, Typed) else ()))


class Shapes:
    def __init__(self, database: Database, routes: Routes, stored: Mapping[str, pa.Schema]) -> None:
        """`stored` has the schemas of the sources that have been opened."""
        self.database = database
        self.routes = routes
        self.stored = stored
        self._found: dict[str, pa.Schema | StepFailure] = {}

    def of(self, name: str) -> pa.Schema:
        """Fails if the element uses a column that no source declares."""
        for ancestor in self.routes.pipeline.leading_to(name) if name not in self._found else ():
            if ancestor not in self._found:
                try:
                    with blaming(ancestor):
                        self._found[ancestor] = self._shape(ancestor)
                except StepFailure as failure:
                    self._found[ancestor] = failure
        if isinstance(shape := self._found[name], StepFailure):
            raise shape
        return shape

    def known(self, names: list[str]) -> dict[str, pa.Schema]:
        shapes = {}
        for name in names:
            try:
                shapes[name] = self.of(name)
            except StepFailure:
                continue
        return shapes

    def _shape(self, name: str) -> pa.Schema:
        element: Any = self.routes.pipeline.elements[name]
        inputs = self.routes.record_inputs[name]
        if isinstance(element, Source):
            return declared_types(self.database, element, self._stored(element)).schema
        if not isinstance(element, RecordProcess | SummaryProcess):
            with element.run(
                {origin: self.of(origin).empty_table() for origin in inputs}, self.database.context
            ) as result:
                return result.schema
        setting = Setting(self.database, columns.union(self.known(inputs) or {inputs[0]: self.of(inputs[0])}))
        if reference := self.routes.references.get(name):
            setting.reference = Spool(self.database, self.of(reference))
        if isinstance(element, RecordProcess):
            return element.bind(setting).schema
        with closing(element.bind(setting)) as summary:
            return summary.schema

    def _stored(self, source: Source) -> pa.Schema:
        if source.id in self.stored:
            return self.stored[source.id]
        if self.routes.incremental(source.id):
            return declared_as_text(source)
        with closing(source.open(self.database.context, SourceState())) as reading:
            return reading.schema
