"""Which elements and links carry records in this run, and in which order they are worked."""

from collections.abc import Collection

from streams.engine.contract import StepFailure, Work
from streams.engine.element import Element, Flow, Process, Source, Target
from streams.engine.execution.operators import RecordProcess, SummaryProcess
from streams.engine.pipeline import Pipeline


def is_query(element: Element) -> bool:
    """Whether the element takes its inputs apart, by name, and not as a union."""
    return isinstance(element, Process) and not isinstance(element, RecordProcess | SummaryProcess)


class Routes:
    def __init__(self, pipeline: Pipeline, work: Work, with_input: Collection[str], fed: Collection[str]) -> None:
        """`with_input` names the incremental sources that have something new."""
        self.pipeline = pipeline
        self.references = {
            name: reference
            for name, element in pipeline.elements.items()
            if isinstance(element, RecordProcess) and (reference := element.reference_input())
        }
        self.record_inputs = {
            name: [origin for origin in inputs if origin != self.references.get(name)]
            for name, inputs in pipeline.inputs.items()
        }
        self._only_fed = work.reprocess and bool(fed) and not work.rerun_whole
        self._all_whole = work.reprocess and work.rerun_whole
        self._check_fed(fed)
        # For each element that works in this run: the inputs that bring it records, without its reference.
        self.carriers = self._carriers(self._live({*with_input, *fed}))
        self.consumers: dict[str, list[str]] = {name: [] for name in self.carriers}
        self.order = self._references_first()
        for name in self.order:
            for origin in self.origins(name):
                self.consumers[origin].append(name)
        self.delivering = self._delivering()
        self.misleading = self._misleading()
        if work.reprocess:
            self._check_repeats()

    def incremental(self, name: str) -> bool:
        return Flow.INCREMENTAL in self.pipeline.flows[name]

    def origins(self, name: str) -> list[str]:
        return [*self.carriers[name], *([self.references[name]] if name in self.references else [])]

    def _check_fed(self, fed: Collection[str]) -> None:
        for name in fed:
            if not isinstance(self.pipeline.elements.get(name), Source | RecordProcess):
                raise StepFailure(f'The stream has no element "{name}" to feed corrections into. Restore it.')
            if not self.incremental(name):
                raise StepFailure(
                    f'"{name}" now gets all its records on every run, so feeding in corrections of earlier, '
                    "incremental runs could double or erase records. Discard them, or read only what is new again."
                )

    def _check_repeats(self) -> None:
        for target in self.pipeline.targets:
            whole = Flow.WHOLE in self.pipeline.flows[target.id] and not self._only_fed
            if whole and target.id in self.carriers and getattr(target, "repeat", False):
                raise StepFailure(
                    f'Reprocessing would deliver every record to "{target.id}" again, as it has `repeat`.'
                )

    def _live(self, arriving: set[str]) -> set[str]:
        """The elements that have input."""
        live = set()
        for name, inputs in self.record_inputs.items():
            element = self.pipeline.elements[name]
            if self.incremental(name) and (self._only_fed or Flow.WHOLE not in self.pipeline.flows[name]):
                inputs = list(filter(self.incremental, inputs))
            whole_source = isinstance(element, Source) and not self.incremental(name)
            if whole_source or name in arriving or any(origin in live for origin in inputs):
                live.add(name)
        return live

    def _carriers(self, live: set[str]) -> dict[str, list[str]]:
        carriers: dict[str, list[str]] = {}
        needed = {
            target.id
            for target in self.pipeline.targets
            if target.id in live and (self.incremental(target.id) or not self._only_fed)
        }
        if self._all_whole:
            # Even those that no record is waiting for, such as a reference: their rejects are to be tried again.
            needed.update(name for name in live if not self.incremental(name))
        for name in reversed(self.pipeline.inputs):
            if name in needed:
                inputs = [origin for origin in self.record_inputs[name] if origin in live]
                if self._only_fed and self.incremental(name) and not is_query(self.pipeline.elements[name]):
                    inputs = list(filter(self.incremental, inputs))
                carriers[name] = inputs
                needed.update(inputs, [self.references[name]] if name in self.references else [])
        return carriers

    def _references_first(self) -> list[str]:
        """So that a lookup finds its reference complete, and its records need not wait on disk."""
        early = set()
        for name in self.carriers:
            if name in early:
                early.update(self.origins(name))
            elif name in self.references:
                early.add(self.references[name])
        return sorted(filter(self.carriers.__contains__, self.pipeline.inputs), key=lambda name: name not in early)

    def _delivering(self) -> set[str]:
        """The elements whose records reach a target other than through a reference."""
        delivering = set()
        for name, inputs in self.carriers.items():
            if name in delivering or isinstance(self.pipeline.elements[name], Target):
                delivering.update([name, *inputs])
        return delivering

    def _misleading(self) -> dict[str, str]:
        """The elements at which a reject would make a lookup's results wrong unnoticed, each with that lookup."""
        feeds: dict[str, str] = {}
        misleading: dict[str, str] = {}
        for name, inputs in self.carriers.items():
            element = self.pipeline.elements[name]
            passes_gaps_on = isinstance(element, RecordProcess) and not element.compares_records
            if name in feeds:
                feeds.update(dict.fromkeys(inputs, feeds[name]))
                if name in misleading or not passes_gaps_on:
                    misleading.update(dict.fromkeys(self.origins(name), misleading.get(name, feeds[name])))
            if isinstance(element, RecordProcess) and name in self.references:
                feeds[self.references[name]] = name
                if not element.rejects_unmatched():
                    misleading[self.references[name]] = name
        return misleading
