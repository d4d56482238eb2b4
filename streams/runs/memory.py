"""Hands a pipeline what it knows from earlier runs, and keeps what it has learnt: ledgers, cursors and keys."""

import os
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from uuid import UUID, uuid4

from django.conf import settings
from django.utils import timezone

from streams.engine.contract import Json, Outcome, SeenFile, SourceState
from streams.runs.models import Cursor, KeyBatch, LedgerLine, Run, Step

MODELS = (LedgerLine, Cursor, KeyBatch)


def source_states(owner: str, definition: Json, renames: Mapping[str, str] = {}) -> dict[str, SourceState]:
    """`renames` leads from the names in this definition to the stored ones."""
    incremental = [source for source in definition.get("sources", ()) if source.get("read") or source.get("cursor")]
    stored = {source["id"]: {**source, "id": renames.get(source["id"], source["id"])} for source in incremental}
    return {name: _state(owner, source, {each["id"] for each in stored.values()}) for name, source in stored.items()}


def _state(owner: str, source: Json, incremental: set[str]) -> SourceState:
    if source.get("cursor"):
        latest = Cursor.objects.filter(owner=owner, element=source["id"]).order_by("pk").last()
        return SourceState(cursor=latest.value if latest else None)
    # Lines of a source that has been removed count for the others: replacing a source must not load its files again.
    lines = LedgerLine.objects.filter(owner=owner).exclude(element__in=incremental - {source["id"]}).order_by("pk")
    ledger, approved, taken_back = [], set(), set()
    columns = lines.values_list("state", "name", "digest", "size", "stamp", "records")
    for state, name, digest, size, stamp, records in columns:
        if state == LedgerLine.State.APPROVED:
            approved.add(digest)
        else:
            ledger.append(SeenFile(name, digest, size, stamp, records))
        if state == LedgerLine.State.TAKEN_BACK:
            taken_back.add(digest)
    return SourceState(ledger, frozenset(approved), taken_back=frozenset(taken_back))


def remembered_keys(
    owner: str, definition: Json, business_date: date, renames: Mapping[str, str] = {}
) -> dict[str, list[Path]]:
    keys = {}
    for element, days in _remembering(definition).items():
        batches = KeyBatch.objects.filter(owner=owner, element=renames.get(element, element), first_arrival=None)
        unexpired = batches.filter(business_date__gte=_days_before(business_date, days)).order_by("at")
        keys[element] = [cached(pk) for pk in unexpired.values_list("pk", flat=True)]
    return keys


def keep(owner: str, step: Step, definition: Json, outcome: Outcome, renames: Mapping[str, str]) -> None:
    """Part of recording the intent to commit. `renames` has the elements that were renamed while the step ran."""
    run, about = step.run, _made_by(owner, step)
    for source, receipt in outcome.receipts.items():
        element = renames.get(source, source)
        if receipt.ledger:
            _add_lines(about, element, receipt.ledger, LedgerLine.State.SEEN)
        if receipt.cursor is not None:
            Cursor.objects.create(**about, element=element, value=receipt.cursor)
    for name, days in _remembering(definition).items():
        element = renames.get(name, name)
        keep_keys(owner, step, element, outcome.keys.get(name, ()))
        # By both dates, so that neither a run for the past nor one for the future makes keys go early.
        oldest = _days_before(min(run.business_date, timezone.localdate()), days)
        batches = KeyBatch.objects.filter(owner=owner, element=element)
        batches.filter(business_date__lt=oldest, at__date__lt=_days_before(timezone.localdate(), days)).delete()


def keep_keys(owner: str, step: Step, element: str, files: Sequence[Path], first_arrival: int | None = None) -> None:
    about = {**_made_by(owner, step), "element": element, "business_date": step.run.business_date}
    for file in files:
        KeyBatch.objects.create(**about, first_arrival=first_arrival, content=file.read_bytes())


def decide(run: Run, trouble: Json, choices: str | Mapping[str, str]) -> dict[str, str]:
    """Store an operator's choice, "read" or "skip", for files with a known name and new content."""
    about = {"solution_id": run.solution_id, "owner": trouble["owner"], "run_number": run.pk}
    states = {"read": LedgerLine.State.APPROVED, "skip": LedgerLine.State.SKIPPED}
    decided = {}
    for file in trouble["files"]:
        choice = choices if isinstance(choices, str) else choices.get(file["name"])
        if choice in states:
            _add_lines(about, trouble["source"], [SeenFile(**file)], states[choice])
            decided[file["name"]] = choice
    return decided


def rename_elements(owner: str, renames: Mapping[str, str]) -> None:
    for old, new in renames.items():
        # An earlier element of the new name may have left lines. They are kept, apart.
        LedgerLine.objects.filter(owner=owner, element=new).update(element=uuid4().hex)
        for model in MODELS:
            model.objects.filter(owner=owner, element=old).update(element=new)


def forget(owner: str) -> None:
    for model in MODELS:
        model.objects.filter(owner=owner).delete()


def prune_key_cache() -> None:
    kept = {pk.hex for pk in KeyBatch.objects.values_list("pk", flat=True)}
    an_hour_ago = timezone.now().timestamp() - 3600
    for file in _key_cache().iterdir():
        if file.name not in kept and file.stat().st_mtime < an_hour_ago:
            file.unlink(missing_ok=True)


def _made_by(owner: str, step: Step) -> Json:
    return {"solution_id": step.run.solution_id, "owner": owner, "run_number": step.run_id, "step_number": step.pk}


def _add_lines(about: Json, element: str, files: Sequence[SeenFile], state: str) -> None:
    # A choice to read a file has served once the file is read, and the line then belongs to the run that read it.
    chosen = LedgerLine.objects.filter(owner=about["owner"], element=element, state=LedgerLine.State.APPROVED)
    digests = {file.digest for file in files}
    if served := [pk for pk, digest in chosen.values_list("pk", "digest") if digest in digests]:
        chosen.filter(pk__in=served).delete()
    distinct = {(file.name, file.digest): file for file in files}.values()
    LedgerLine.objects.bulk_create(
        (LedgerLine(**about, element=element, state=state, **vars(file)) for file in distinct),
        batch_size=1000,
        update_conflicts=True,
        unique_fields=["owner", "element", "name", "digest"],
        update_fields=["stamp"],
    )


def _remembering(definition: Json) -> dict[str, int]:
    processes = definition.get("processes", ())
    return {process["id"]: process["remember_days"] for process in processes if process.get("remember_days")}


def _days_before(day: date, days: int) -> date:
    return day - timedelta(min(days, day.toordinal() - 1))


def _key_cache() -> Path:
    folder = Path(settings.HOME) / "keys"
    folder.mkdir(exist_ok=True)
    return folder


def cached(batch: UUID) -> Path:
    path = _key_cache() / batch.hex
    if not path.exists():
        draft = path.with_name(uuid4().hex)
        with draft.open("wb") as file:
            file.write(KeyBatch.objects.values_list("content", flat=True).get(pk=batch))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    return path
