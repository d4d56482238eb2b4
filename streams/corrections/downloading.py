from typing import BinaryIO

import orjson

from streams.corrections.models import CorrectionQuerySet, fields_of, packed
from streams.corrections.owners import Owner
from streams.definitions.access import Actor
from streams.definitions.errors import Refused
from streams.definitions.models import Role
from streams.runs.trials import trial

MOST_CELLS = 2_500_000
COLUMNS = ("pk", "status", "element", "reason", "field", "file", "line", "business_date", "content_json")


def workbook_of(owner: Owner, entries: CorrectionQuerySet, *, by: Actor) -> BinaryIO:
    """An open file, which has no name any more and goes when it is closed."""
    by.require(Role.VIEWER, owner.solution.pk)
    count = cells = 0
    with trial(owner.solution, {}) as engine:
        listing, workbook = (engine.context.scratch / name for name in ("entries.jsonl", "entries.xlsx"))
        with listing.open("w", encoding="utf-8") as lines:
            for *about, day, content in entries.filter(owner=owner.key).order_by("pk").values_list(*COLUMNS).iterator():
                fields = fields_of(orjson.loads(content))
                count, cells = count + 1, cells + len(COLUMNS) + len(fields)
                if cells > MOST_CELLS:
                    raise Refused(f"A download has at most {MOST_CELLS:,} cells. Narrow it by error, file or date.")
                print(packed([*about, str(day), fields]), file=lines)
        engine.call("streams.corrections.workbook.write", listing, workbook)
        by.record("exported corrections of", owner.subject, owner.solution.pk, after={"entries": count})
        return workbook.open("rb")
