"""What every target promises. A connector joins by adding a module to `harnesses`."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from operator import itemgetter

import pyarrow.parquet as pq
import pytest

from streams.engine.contract import Context, StepFailure
from streams.engine.execution import steps
from streams.engine.pipeline import runnable
from tests.streams.engine.contracts.records import AWKWARD, SCHEMA, numbered, record, table, typed
from tests.streams.engine.support import chain

OLD, NEW = numbered(0, 3), numbered(3, 8)


@dataclass
class Step:
    definition: dict
    context: Context
    plans: dict

    def commit(self):
        steps.commit(self.definition, self.context, self.plans)

    def discard(self):
        steps.discard(self.definition, self.context)

    def complete(self):
        self.commit()
        self.discard()


def stage(target, engine, records, *processes):
    pq.write_table(table(records), engine.folder / "given.parquet")
    work = engine.work(chain("given.parquet", *processes, target=target.element()))
    plans = {name: staged.plan for name, staged in steps.stage(work).staged.items()}
    # As the service stores them.
    return Step(work.definition, work.context, json.loads(json.dumps(plans)))


def held(target):
    return sorted(typed(target.read()), key=itemgetter("id"))


@pytest.fixture
def filled(target, engine):
    stage(target, engine, OLD).complete()
    return target


def after_new(target):
    return NEW if target.replaces else OLD + NEW


def test_V1_V2_values_arrive_exactly(target, engine):
    records = [*AWKWARD[:-1], *([record(8, note="")] if target.keeps_empty_text else []), *AWKWARD[-1:]]
    stage(target, engine, records).complete()
    assert held(target) == records


def test_records_written_in_uneven_parts_all_arrive(target, engine):
    work = engine.work(chain("unread.csv", target=target.element()))
    work.context.scratch.mkdir()
    [element] = runnable(work.definition).targets
    with closing(element.open(work.context, SCHEMA)) as writing:
        for start, stop in ((0, 1), (1, 1), (1, 700), (700, 1000), (1000, 1203)):
            writing.write(table(numbered(0, stop)).slice(start))
        plan = writing.finish().plan
    Step(work.definition, work.context, {"out": plan}).complete()
    assert held(target) == numbered(0, 1203)


def test_nothing_shows_before_the_commit_and_nothing_is_left_after_it(filled, engine):
    step = stage(filled, engine, NEW)
    assert held(filled) == OLD
    step.complete()
    assert (held(filled), filled.leftovers()) == (after_new(filled), [])


def test_D3_a_commit_may_be_repeated_at_any_point(filled, engine):
    step = stage(filled, engine, NEW)
    step.commit()
    step.complete()
    step.complete()
    assert (held(filled), filled.leftovers()) == (after_new(filled), [])


def test_R2_a_commit_repeated_late_does_not_undo_a_later_run(target, engine):
    early = stage(target, engine, OLD)
    early.complete()
    stage(target, engine, NEW).complete()
    early.complete()
    assert held(target) == after_new(target)


def test_D3_two_commits_at_once_deliver_once(filled, engine):
    step = stage(filled, engine, NEW)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(Step.commit, [step, step]))
    step.discard()
    assert held(filled) == after_new(filled)


def test_D3_another_process_completes_the_commit(filled, engine, another_process):
    step = stage(filled, engine, NEW)
    if filled.shared:
        shutil.rmtree(step.context.scratch, ignore_errors=True)
        (home := engine.home / "another machine").mkdir()
        step.context = replace(step.context, folder=home, scratch=home / "scratch")
    another_process.submit(steps.commit, step.definition, step.context, step.plans).result()
    another_process.submit(steps.discard, step.definition, step.context).result()
    assert (held(filled), filled.leftovers()) == (after_new(filled), [])


def test_D4_a_discarded_stage_leaves_the_target_as_it_was(filled, engine):
    step = stage(filled, engine, NEW)
    step.discard()
    step.discard()
    assert (held(filled), filled.leftovers()) == (OLD, [])


def test_D4_a_failed_run_leaves_the_target_as_it_was(filled, engine):
    with pytest.raises(StepFailure, match="too dear"):
        stage(filled, engine, NEW, {"kind": "validate", "rules": [{"check": "id < 4", "message": "too dear"}]})
    assert (held(filled), filled.leftovers()) == (OLD, [])


def test_R2_an_abandoned_stage_does_not_disturb_its_successor(target, engine):
    abandoned = stage(target, engine, OLD)
    successor = stage(target, engine, NEW)
    abandoned.discard()
    successor.complete()
    assert (held(target), target.leftovers()) == (NEW, [])


def test_a_run_whose_records_are_all_filtered_out_leaves_no_stale_copy(filled, engine):
    stage(filled, engine, NEW, {"kind": "filter", "where": "id < 0"}).complete()
    assert held(filled) == ([] if filled.replaces else OLD)


def test_V8_the_plan_and_the_log_hold_no_secret(target, engine, notes):
    step = stage(target, engine, NEW)
    step.complete()
    assert step.plans
    assert [secret for secret in target.secrets() if secret in repr((step.plans, notes))] == []
