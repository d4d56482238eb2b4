from streams.definitions.access import COMMAND_LINE
from streams.runs.models import LedgerLine, Run
from streams.takeback import operations
from streams.takeback.models import Reload
from tests.streams.corrections.support import COLUMNS, POSITIVE, deliver, incremental
from tests.support import add_stream, finish, pipeline, succeeds

ONCE = {"kind": "deduplicate", "key": ["id"], "remember_days": 30}


def usage(solution, **options):
    return add_stream(solution, "Usage", incremental(POSITIVE, ONCE, **options))


def reader(solution, name="Reader", source="out/*.csv", target="onward/{run}.csv", read="new"):
    return add_stream(solution, name, pipeline({"path": source, "read": read, "columns": COLUMNS}, target=target))


def cursor_stream(solution, crm, target="out/{run}.csv", id_type="integer"):
    crm.run(f"CREATE TABLE calls (id {id_type}, quantity integer)")
    source = {"kind": "sql", "connection": "db", "table": "calls", "cursor": "id", "key": ["id"]}
    return add_stream(solution, "Calls", pipeline(source, target=target))


def loads(stream, name, *lines, day=None):
    deliver(stream.solution, *lines, name=name)
    return succeeds(stream, day)


def step_of(run):
    return run.current_steps()[0]


def preview(run, **choices):
    return operations.preview(step_of(run), by=COMMAND_LINE, **choices)


def findings(run, **choices):
    found = preview(run, **choices)
    return found.findings[found.plan.root]


def later_runs(run, **choices):
    return [each.trace.step.run_id for each in preview(run, **choices).plan.later]


def ask(run, **choices):
    return operations.take_back(step_of(run), "Wrong file", by=COMMAND_LINE, **choices)


def take_back(run, **choices):
    """To its end, with all that is loaded again."""
    undoing = finish(ask(run, **choices))
    assert list(Run.objects.filter(pk__gte=undoing.pk).exclude(status="succeeded").values_list("detail")) == []
    assert not Reload.objects.exists()
    return undoing


def ledger():
    return dict(LedgerLine.objects.values_list("name", "state"))
