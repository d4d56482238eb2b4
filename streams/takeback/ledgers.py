"""The ledger of a stream or a publishing source, as operators see and change it."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet

from streams.corrections.bulk import batches
from streams.corrections.owners import Owner, owner_of
from streams.definitions.access import Actor, enter
from streams.definitions.errors import Refused
from streams.definitions.models import Role
from streams.runs.models import LedgerLine
from streams.takeback.footprints import Effect
from streams.takeback.models import Trace

State = LedgerLine.State
AT_ONCE = 500


def lines_of(owner: Owner, search: str = "") -> QuerySet[LedgerLine]:
    lines = LedgerLine.objects.filter(owner=owner.key).order_by("-pk")
    return lines.filter(name__icontains=search.replace("\0", "")) if search else lines


def why_not_read_again(line: LedgerLine) -> str:
    if line.state == State.SEEN:
        return (
            f'"{line}" is loaded, or is the same as a file that is. Take back run {line.run_number} to read it again.'
        )
    return f'"{line}" is to be read already.' if line.state == State.APPROVED else ""


@transaction.atomic
def read_again(line: LedgerLine, *, by: Actor) -> None:
    """Have the next run read a file that was taken back or skipped."""
    enter(by, Role.OPERATOR, line.solution_id, line)
    if reason := why_not_read_again(line):
        raise Refused(reason)
    _record("chose to read a file of", line, State.APPROVED, by)
    _release([line])


def why_not_skip(line: LedgerLine) -> str:
    return "" if line.state == State.APPROVED else "Only a file that is to be read can be skipped."


@transaction.atomic
def skip(line: LedgerLine, *, by: Actor) -> None:
    enter(by, Role.OPERATOR, line.solution_id, line)
    if reason := why_not_skip(line):
        raise Refused(reason)
    # Only a line that a step made has been loaded, and has then been taken back.
    state = State.TAKEN_BACK if line.step_number else State.SKIPPED
    _record("chose to skip a file of", line, state, by)
    LedgerLine.objects.filter(pk=line.pk).update(state=state)


def take_back(trace: Trace, wrong: Collection[str], lost: Collection[tuple[str, str]]) -> dict[str, list[str]]:
    """Skip a step's wrong files, forget those that are lost, and give by owner those that are to be read again."""
    read = {(each.owner, line["name"], line["digest"]) for each in trace.inputs for line in each.ledger}
    made = LedgerLine.objects.filter(owner__in={owner for owner, *_ in read}, step_number=trace.step_id)
    lines = [line for line in made if (line.owner, line.name, line.digest) in read]
    for some in batches((line.pk for line in lines if line.name in wrong), AT_ONCE):
        LedgerLine.objects.filter(pk__in=some).update(state=State.TAKEN_BACK)
    others = [line for line in lines if line.name not in wrong]
    _release(others)
    for some in batches((line.pk for line in others if (line.owner, line.name) in lost), AT_ONCE):
        LedgerLine.objects.filter(pk__in=some).delete()
    _forget_awaited(trace)
    again: dict[str, list[str]] = {}
    for line in others:
        if (line.owner, line.name) not in lost:
            again.setdefault(line.owner, []).append(line.name)
    return again


def _release(lines: list[LedgerLine]) -> None:
    for owner, element in {(line.owner, line.element) for line in lines}:
        ledger = LedgerLine.objects.filter(owner=owner, element=element)
        for some in batches((line for line in lines if (line.owner, line.element) == (owner, element)), AT_ONCE):
            ids = [line.pk for line in some]
            # The line of a copy under another name would keep the content from being read.
            ledger.filter(digest__in=[line.digest for line in some]).exclude(pk__in=ids).delete()
            ledger.filter(pk__in=ids).update(state=State.APPROVED)


def _forget_awaited(trace: Trace) -> None:
    """After an earlier take-back, another stream may still be waiting to read again the files that go now."""
    gone = {address for output in trace.outputs if output.effect == Effect.ADDED for address in output.addresses}
    awaited = LedgerLine.objects.filter(solution=trace.step.run.solution_id, state=State.APPROVED)
    for reader in Trace.objects.filter(step__in=awaited.values("step_number")) if gone else ():
        for read in reader.inputs:
            for some in batches((name for name in read.files if read.address(name) in gone), AT_ONCE):
                awaited.filter(owner=read.owner, step_number=reader.step_id, name__in=some).delete()


def _record(action: str, line: LedgerLine, state: str, by: Actor) -> None:
    before, after = ({"file": line.name, "state": each} for each in (line.state, state))
    by.record(action, owner_of(line.owner).subject, line.solution_id, before, after)
