"""Looks after the warehouses on this machine's disk."""

import logging
import time

from publishing.engine.clearing import clear
from publishing.engine.layout import Layout
from publishing.models import Warehouse
from streams.definitions.errors import Refused
from streams.runs.chores import Chore, chores
from streams.runs.models import Stage

logger = logging.getLogger(__name__)

GRACE_SECONDS = 3600


def tend_warehouses(now: float | None = None) -> None:
    for warehouse in Warehouse.objects.select_related("solution"):
        try:
            _tend(warehouse, now or time.time())
        except (OSError, ValueError, Refused) as error:
            logger.warning("The warehouse of %s could not be looked after: %s", warehouse.solution, error)


def _tend(warehouse: Warehouse, now: float) -> None:
    from streams.runs.trials import trial

    layout = Layout(warehouse.solution.folder)
    if not layout.root.exists():
        return
    if layout.has_moved():
        with trial(warehouse.solution, {}) as engine:
            engine.call("publishing.engine.catalog.follow_move", engine.context)
    layout.point_at_newest()

    def in_use() -> tuple[set[str], int]:
        stages = Stage.objects.filter(step__run__solution=warehouse.solution_id).values_list("pk", flat=True)
        return {pk.hex for pk in stages}, Warehouse.objects.values_list("version", flat=True).get(pk=warehouse.pk)

    clear(layout, now - GRACE_SECONDS, in_use)


chores.append(Chore(tend_warehouses, 300))
