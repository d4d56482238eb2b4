"""Deletes the files that were taken back, once their time is over."""

import logging
from collections.abc import Iterable
from datetime import timedelta

from django.utils import timezone

from streams.definitions.errors import Refused
from streams.engine.contract import Json
from streams.runs.chores import Chore, chores
from streams.runs.disks import this_disk
from streams.runs.models import Stage
from streams.runs.trials import trial
from streams.takeback.models import KeptAside

logger = logging.getLogger(__name__)

KEPT_DAYS = 30
TRIED_DAYS = 30
FILES_AT_ONCE = 200  # A trial has a time limit.


def keep(stage: Stage, items: Iterable[Json]) -> None:
    about = {"solution_id": stage.step.run.solution_id, "disk": stage.disk}
    until = timezone.now() + timedelta(KEPT_DAYS)
    KeptAside.objects.bulk_create(KeptAside(item=item, until=until, **about) for item in items)


def purge() -> None:
    now = timezone.now()
    for kept in KeptAside.objects.filter(until__lt=now, disk__in=("", this_disk())).select_related("solution"):
        try:
            _delete_files(kept)
        except Refused as failure:
            if now < kept.until + timedelta(TRIED_DAYS):
                continue
            logger.warning("Files that were taken back could not be deleted, and are left: %s", failure)
        kept.delete()


def _delete_files(kept: KeptAside) -> None:
    target, plan = kept.item["target"], kept.item["plan"]
    for start in range(0, len(plan["files"]), FILES_AT_ONCE):
        some = {"target": target, "plan": {**plan, "files": plan["files"][start : start + FILES_AT_ONCE]}}
        with trial(kept.solution, {"targets": [target]}) as engine:
            engine.call("streams.engine.taking_back.purge", engine.context, some)


chores.append(Chore(purge, 3600))
