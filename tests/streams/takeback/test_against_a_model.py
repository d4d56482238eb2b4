"""Loads, resent files, corrections, kills and take-backs in a seeded random order.

The model replays the history without the files that were taken back. `TAKE_BACK_SEEDS=200` tries more orders.
"""

import os
import random
from datetime import date
from itertools import count

import pytest

from streams.corrections import operations as corrections
from streams.corrections.models import Correction
from streams.definitions.access import COMMAND_LINE
from streams.runs import operations as runs
from streams.runs import stages, staging
from streams.runs.models import Run, Stage, Status
from streams.runs.processes.children import Engine
from streams.runs.transitions import end_early
from streams.takeback import operations, reloading
from streams.takeback.models import Reload, Trace
from tests.streams.corrections.support import POSITIVE, deliver, delivered, incremental
from tests.streams.takeback.support import ONCE, reader
from tests.support import add_stream, work

SEEDS = range(int(os.environ.get("TAKE_BACK_SEEDS", 3)))
ACTIONS = 12
IDS = "abcdefghijklmn"


class Model:
    """Each record has a quantity of its own, by which it is known. A negative one is rejected until it is mended."""

    def __init__(self):
        self.history = []  # Files as (name, records), and mended records as (name, [record]).
        self.discarded = set()

    def files(self):
        return {name for name, _ in self.history}

    def take_back(self, names):
        self.history = [(name, records) for name, records in self.history if name not in names]

    def expected(self):
        first = {}
        for id, quantity in (record for _, records in self.history for record in records):
            if quantity > 0:
                first.setdefault(id, quantity)
        return sorted(f"{id},{quantity}" for id, quantity in first.items())

    def open(self):
        every = {quantity for _, records in self.history for _, quantity in records}
        rejected = [(name, id, -number) for name, records in self.history for id, number in records if number < 0]
        return [(name, id, number) for name, id, number in rejected if number not in every | self.discarded]


class Killed(BaseException):
    pass


class Killer:
    """Ends the worker's thread of control at a commit, leaving behind what a killed process would."""

    POINTS = ("before the intent", "after the intent", "between targets", "before the marking")

    def __init__(self, monkeypatch):
        self.point, self.spared, self.kills = None, 0, 0
        self._trap(monkeypatch, staging, "_audit", "before the intent")
        self._trap(monkeypatch, stages, "commit", "after the intent")
        self._trap(monkeypatch, stages, "_mark_committed", "before the marking")
        call, clear_up = Engine.call, staging._clear_up
        self.dying = False

        def call_in_part(engine, function, *arguments, **options):
            if function.endswith(".commit") and self._is_due("between targets"):
                *others, plans = arguments
                some = {"items": plans["items"][:1]} if "items" in plans else dict([*plans.items()][:1])
                call(engine, function, *others, some, **options)
                raise Killed
            return call(engine, function, *arguments, **options)

        monkeypatch.setattr(Engine, "call", call_in_part)
        monkeypatch.setattr(staging, "_clear_up", lambda *arguments: self.dying or clear_up(*arguments))

    def _is_due(self, point):
        if point != self.point:
            return False
        self.spared -= 1
        if self.spared < 0:
            self.point, self.dying, self.kills = None, True, self.kills + 1
        return self.dying

    def _trap(self, monkeypatch, module, name, point):
        function = getattr(module, name)

        def trapped(*arguments, **options):
            if self._is_due(point):
                raise Killed
            return function(*arguments, **options)

        monkeypatch.setattr(module, name, trapped)


class Office:
    def __init__(self, solution, crm, killer, seed):
        self.solution, self.crm, self.killer = solution, crm, killer
        self.random, self.model, self.numbers, self.free_names = random.Random(seed), Model(), count(1), []
        self.sent = []
        definition = incremental(POSITIVE, ONCE)
        definition["targets"].append({"id": "table", "kind": "sql", "connection": "db", "table": "t", "mode": "append"})
        definition["links"].append({"from": "deduplicate", "to": "table"})
        self.usage = add_stream(solution, "Usage", definition)
        self.readers = [reader(solution), reader(solution, "Report", "onward/*.csv", "report.csv", read="all")]
        self.load()
        self.never_wrong = self.model.files()

    def load(self):
        files = {}
        for _ in range(self.random.choice([1, 1, 2])):
            name = self.free_names.pop() if self.free_names else f"{next(self.numbers):03}"
            ids = self.random.choices(IDS, k=4)
            files[name] = [(id, next(self.numbers) * self.random.choice([1, 1, -1])) for id in ids]
            self.sent.append([f"{id},{quantity}" for id, quantity in files[name]])
            deliver(self.solution, *self.sent[-1], name=name)
        self.model.history += sorted(files.items())
        self.run(self.usage)

    def resend(self):
        deliver(self.solution, *self.random.choice(self.sent), name=f"resent {next(self.numbers)}")
        self.run(self.usage)

    def correct(self):
        # Distinct ids, as the order within one reprocessing is not the model's business.
        some = {id: (name, number) for name, id, number in self.model.open() if self.random.random() < 0.6}
        entries = {int(each.record["quantity"]): each for each in Correction.objects.unsettled()}
        for id, (name, number) in some.items():
            corrections.edit(entries[-number], {"quantity": number}, by=COMMAND_LINE)
            self.model.history.append((name, [(id, number)]))
        if some:
            corrections.reprocess(Correction.objects.unsettled().filter(edited=True), by=COMMAND_LINE)
            self.settle()

    def discard(self):
        for *_, number in self.model.open()[-1:]:
            corrections.discard(
                Correction.objects.filter(content_json__endswith=f'"-{number}"}}'), "Test", by=COMMAND_LINE
            )
            self.model.discarded.add(number)

    def read_on(self):
        for stream in self.readers:
            self.run(stream)

    def take_back(self):
        if self.model.files() == self.never_wrong:
            self.load()
        name = self.random.choice(sorted(self.model.files() - self.never_wrong))
        standing = Trace.objects.filter(step__stream=self.usage, seen_until=None)
        [trace] = [each for each in standing if f"in/{name}.csv" in each.deliveries]
        wrong = self.random.choice([[name], [name], [name], []])
        operations.take_back(
            trace.step, "Test", by=COMMAND_LINE, wrong=[f"in/{each}.csv" for each in wrong], later="all"
        )
        self.settle()
        self.model.take_back(wrong)
        self.free_names += wrong

    def run(self, stream):
        runs.start(stream, by=COMMAND_LINE, business_date=date(2026, 3, self.random.randint(1, 3)))
        self.settle()

    def settle(self):
        """Do what the service and an operator would, until nothing is left to do."""
        try:
            work()
        except Killed:
            self.killer.dying = False
            run = Run.objects.live().exclude(token="").get()
            end_early(run, Status.FAILED, "Worker lost.")
            if self.random.random() < 0.5:
                stages.settle(stages.orphans())
            runs.restart(run, by=COMMAND_LINE)
            work()
        stages.settle(stages.orphans())
        reloading.advance_all()
        work()
        assert list(Run.objects.exclude(status="succeeded").values_list("purpose", "detail")) == []
        assert (Reload.objects.count(), Stage.objects.count()) == (0, 0)

    def check(self):
        expected = self.model.expected()
        assert delivered(self.solution) == expected
        assert sorted(f"{row['id']},{row['quantity']}" for row in self.crm.records("t")) == expected
        queue = sorted(-int(each.record["quantity"]) for each in Correction.objects.unsettled())
        assert queue == sorted(number for *_, number in self.model.open())
        # The readers may lag behind, but never hold a record that should not be there.
        for onward in (delivered(self.solution, "onward/*.csv"), delivered(self.solution, "report.csv")):
            assert len(onward) == len(set(onward) & set(expected))


@pytest.mark.parametrize("seed", SEEDS)
def test_the_targets_equal_those_of_a_history_without_the_wrong_files(solution, crm, monkeypatch, seed):
    killer = Killer(monkeypatch)
    office = Office(solution, crm, killer, seed)
    office.read_on()
    actions = (
        [office.load] * 3 + [office.correct, office.read_on, office.take_back] * 2 + [office.resend, office.discard]
    )
    for action in [office.load, *office.random.sample(actions * 2, ACTIONS), office.take_back]:
        killer.point, killer.spared = office.random.choice(Killer.POINTS), office.random.choice([0, 0, 1, 2, 99])
        action()
        office.check()
    office.read_on()
    assert delivered(solution, "onward/*.csv") == delivered(solution, "report.csv") == office.model.expected()
    assert killer.kills
