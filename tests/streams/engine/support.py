"""Runs a definition in this process, in a folder of its own."""

import csv
from dataclasses import replace
from datetime import date
from itertools import pairwise

from streams.engine.contract import Amendment, Context, SourceState, Work


def links(*paths):
    """`links("a b c", "r b")` links a to b, b to c and r to b."""
    return [{"from": origin, "to": to} for path in paths for origin, to in pairwise(path.split())]


def chain(source, *processes, target="out.csv", **stream_options):
    """One source, processes and one target in a row. A string stands for a file, and ids default to `in`, the
    process's kind and `out`."""
    source = {"id": "in", "kind": "file", **({"path": source} if isinstance(source, str) else source)}
    target = {"id": "out", "kind": "file", **({"path": target} if isinstance(target, str) else target)}
    processes = [{"id": process["kind"], **process} for process in processes]
    path = " ".join(element["id"] for element in (source, *processes, target))
    return {"sources": [source], "processes": processes, "targets": [target], "links": links(path), **stream_options}


def file(name, path=None, **options):
    """A file source or target, by default the CSV file named after its id."""
    return {"id": name, "kind": "file", "path": path or f"{name}.csv", **options}


def amended(reject, entry=1, *, discard=False, raw=None, **changes):
    """The amendment that the service makes of a reject, with some fields changed."""
    record, raw = {**reject.record, **changes}, reject.raw if raw is None else raw
    place = reject.file, reject.line, reject.fingerprint
    return Amendment(entry, reject.element, record, raw, reject.layout, *place, discard=discard)


class Engine:
    """Stands in for the service: numbers the runs, and keeps ledgers, cursors and remembered keys between them."""

    def __init__(self, home):
        self.home = home
        self.folder = home / "files"
        self.folder.mkdir()
        self.context = Context(self.folder, home / "scratch-0", "stage0", 0, date(2026, 11, 30))
        self.states = {}
        self.keys = {}

    def configure(self, **changes):
        """Change the context of later runs, such as `connections` or `time_zone`."""
        self.context = replace(self.context, **changes)

    def work(self, definition, **options):
        """The work of the next run. `self.context` becomes its context."""
        run = self.context.run_id + 1
        self.configure(run_id=run, stage_id=f"stage{run}", scratch=self.home / f"scratch-{run}")
        return Work(definition, self.context, **{"states": self.states, "remembered_keys": self.keys, **options})

    def run(self, definition, **options):
        """Stage, commit and clean up. Keywords are fields of `Work`."""
        from streams.engine.execution import steps

        work = self.work(definition, **options)
        try:
            outcome = steps.stage(work)
            steps.commit(definition, work.context, {name: staged.plan for name, staged in outcome.staged.items()})
            self._remember(outcome)
            outcome.rejects = list(outcome.rejects)
        finally:
            steps.discard(definition, work.context)
        return outcome

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def rows(self, name="out.csv"):
        """The records of the CSV files that match, as text, in the order of the files' names."""
        records = []
        for path in sorted(self.folder.glob(name)):
            with path.open(newline="", encoding="utf-8") as file:
                records.extend(csv.DictReader(file))
        return records

    def column(self, column, name="out.csv"):
        return [row[column] for row in self.rows(name)]

    def _remember(self, outcome):
        for source, receipt in outcome.receipts.items():
            state = self.states.get(source, SourceState())
            ledger = {(seen.name, seen.digest): seen for seen in (*state.ledger, *receipt.ledger)}
            cursor = state.cursor if receipt.cursor is None else receipt.cursor
            self.states[source] = replace(state, ledger=list(ledger.values()), cursor=cursor)
        for element, paths in outcome.keys.items():
            kept = self.keys.setdefault(element, [])
            for path in paths:
                kept.append(path.rename(self.home / f"keys-{self.context.run_id}-{path.name}"))
