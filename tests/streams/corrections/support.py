from streams.corrections import operations
from streams.corrections.models import Correction
from streams.definitions.access import COMMAND_LINE
from tests.support import add_stream, finish, pipeline, rows, write

COLUMNS = {"id": "text", "quantity": "integer"}
POSITIVE = {"kind": "validate", "rules": [{"check": "quantity > 0", "message": "Quantity must be positive"}]}


def incremental(*processes, target="out/{run}.csv", **options):
    source = {"path": "in/*.csv", "read": "new", "columns": COLUMNS}
    return pipeline(source, *processes, target=target, **{"max_rejects": "100%", **options})


def whole(*processes, source="in/usage.csv", target="out/all.csv"):
    return pipeline({"path": source, "columns": COLUMNS}, *processes, target=target, max_rejects="100%")


def usage_stream(solution, definition, *lines):
    deliver(solution, *lines)
    return add_stream(solution, "Usage", definition)


def deliver(solution, *lines, name="usage"):
    write(solution, f"in/{name}.csv", "\n".join(["id,quantity", *lines, ""]))


def delivered(solution, pattern="out/*.csv"):
    return sorted(f"{row['id']},{row['quantity']}" for row in rows(solution, pattern))


def everything():
    return Correction.objects.order_by("pk")


def entry(id):
    (found,) = (each for each in everything() if each.record.get("id") == id)
    return found


def only(*ids):
    return everything().filter(pk__in=[entry(id).pk for id in ids])


def states():
    return [(each.record.get("id"), each.status) for each in everything()]


def mend(id, /, by=COMMAND_LINE, **values):
    operations.edit(entry(id), values, by=by)


def queue(entries=None, **options):
    return operations.reprocess(everything() if entries is None else entries, by=COMMAND_LINE, **options)


def reprocess(entries=None, **options):
    run = finish(queue(entries, **options))
    assert run.status == "succeeded", run.detail
    return run
