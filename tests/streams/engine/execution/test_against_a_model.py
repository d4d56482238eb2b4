"""Random pipelines, compared with the same work done one record at a time in Python."""

from dataclasses import dataclass, field

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from streams.engine.contract import Tally
from tests.streams.engine.support import Engine, amended, file

REFERENCE = {"a": 1, "b": 2}
RECORDS = st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["-1", "0", "1", "2", "7", "", "x"])), max_size=14)
PROCESSES = {
    "filter": {"where": "n <> 1"},
    "map": {"set": {"n": "14 // n"}},
    "validate": {"rules": [{"check": "n >= 0"}]},
    "deduplicate": {"key": ["k", "n"]},
    "lookup": {"reference": "ref", "on": ["k"]},
    "aggregate": {"by": ["k"], "set": {"n": "count(n)"}},
}
GRAPHS = st.lists(
    st.tuples(st.sampled_from(list(PROCESSES)), st.lists(st.integers(0, 9), min_size=1, max_size=2)), max_size=5
)
seeded = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


@dataclass
class Model:
    out: dict = field(default_factory=dict)  # Records are (k, n, line).
    tallies: dict = field(default_factory=dict)
    rejects: list = field(default_factory=list)

    def work(self, name, kind, records):
        tally = self.tallies[name] = Tally(entered=len(records))
        out = self.out[name] = []
        if kind == "aggregate":
            for key in sorted({k for k, _, _ in records}):
                out.append((key, sum(k == key and n is not None for k, n, _ in records), None))
            records = []
        for k, n, line in records:
            if self.refuses(kind, k, n):
                tally.rejected += 1
                self.rejects.append((name, line or 0, k, str(n)))
            elif kind == "filter" and n in (None, 1):
                tally.filtered += 1
            elif kind == "deduplicate" and any((k, n) == earlier[:2] for earlier in out):
                tally.duplicates += 1
            elif kind == "source":
                out.append((k, int(n) if n else None, line))
            else:
                out.append((k, int(14 / n) if kind == "map" and n else n, line))
        tally.out = len(out)

    @staticmethod
    def refuses(kind, k, n):
        if kind == "validate":
            return n is None or n < 0
        return {"source": n == "x", "map": n == 0, "lookup": k not in REFERENCE}.get(kind, False)


def build(engine, records, graph):
    """Every process gets a target of its own, so that all of them can be checked."""
    engine.write("in.csv", "k,n\n" + "".join(f"{k},{n}\n" for k, n in records))
    engine.write("ref.csv", "k\n" + "".join(f"{k}\n" for k in REFERENCE))
    model = Model()
    model.work("in", "source", [(k, n, line) for line, (k, n) in enumerate(records, 2)])
    definition = {"sources": [file("in", columns={"n": "integer"}), file("ref")], "processes": [], "links": []}
    for number, (kind, picks) in enumerate(graph):
        name, earlier = f"p{number}", list(model.out)
        inputs = list(dict.fromkeys(earlier[-1 - pick % len(earlier)] for pick in picks))
        definition["processes"].append({"id": name, "kind": kind, **PROCESSES[kind]})
        definition["links"] += [{"from": origin, "to": name} for origin in inputs + ["ref"] * (kind == "lookup")]
        model.work(name, kind, [record for origin in inputs for record in model.out[origin]])
    definition["targets"] = [file(f"out-{name}") for name in (*model.out, "ref")]
    definition["links"] += [{"from": name, "to": f"out-{name}"} for name in (*model.out, "ref")]
    return definition, model


def assert_delivered(engine, model):
    for name, records in model.out.items():
        rows = engine.rows(f"out-{name}.csv")
        assert [(row["k"], row["n"]) for row in rows] == [(k, "" if n is None else str(n)) for k, n, _ in records]


@settings(seeded, max_examples=25)
@given(records=RECORDS, graph=GRAPHS)
def test_records_tallies_and_rejects_are_those_of_the_model(tmp_path_factory, any_size, records, graph):
    engine = Engine(tmp_path_factory.mktemp("model"))
    definition, model = build(engine, records, graph)
    outcome = engine.run(definition, accept_rejects=True)
    assert_delivered(engine, model)
    assert {name: outcome.tallies[name] for name in model.tallies} == model.tallies
    found = [(each.element, each.line or 0, each.record["k"], str(each.record["n"])) for each in outcome.rejects]
    assert sorted(found) == sorted(model.rejects)


@settings(seeded, max_examples=12)
@given(records=RECORDS, graph=GRAPHS)
def test_discarding_every_reject_changes_no_output_and_leaves_none(tmp_path_factory, tiny_chunks, records, graph):
    engine = Engine(tmp_path_factory.mktemp("model"))
    definition, model = build(engine, records, graph)
    rejects = engine.run(definition, accept_rejects=True).rejects
    outcome = engine.run(definition, amendments=[amended(each, n, discard=True) for n, each in enumerate(rejects)])
    assert (outcome.rejects, outcome.amended) == ([], list(range(len(rejects))))
    assert_delivered(engine, model)
