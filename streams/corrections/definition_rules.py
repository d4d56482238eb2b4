"""What corrections mean for changes to definitions. Other owners than streams call the same four functions."""

from collections.abc import Iterator, Mapping
from uuid import uuid4

from django.db.models import Count

from streams.corrections.models import Correction, Reprocessing
from streams.definitions import solutions, streams
from streams.definitions.models import Solution, Stream
from streams.engine.contract import Json

REMEDY = "Reprocess or discard them first."


def why_not_delete(owner: str, name: object) -> Iterator[str]:
    if count := Correction.objects.filter(owner=owner).unsettled().count():
        yield f'"{name}" has open corrections ({count:,}). {REMEDY}'


def why_not_change(owner: str, before: Json, after: Json, renames: Mapping[str, str]) -> Iterator[str]:
    """`before` and `after` are pipelines."""
    gone = streams.elements_of(before).keys() - streams.elements_of(after).keys() - renames.keys()
    stranded = Correction.objects.filter(owner=owner, element__in=gone).unsettled()
    for element, count in stranded.values_list("element").annotate(count=Count("*")).order_by("element"):
        yield f'The element "{element}" has open corrections ({count:,}), so it cannot be deleted. {REMEDY}'


def follow_renames(owner: str, renames: Mapping[str, str]) -> None:
    entries = Correction.objects.filter(owner=owner)
    for old, new in renames.items():
        # An earlier element of the new name may have left entries. They are kept, apart.
        entries.filter(element=new).update(element=f"{new} (former, {uuid4().hex[:6]})")
        entries.filter(element=old).update(element=new)


def forget(owner: str) -> None:
    Correction.objects.filter(owner=owner).only("pk").delete()
    Reprocessing.objects.filter(owner=owner).delete()


@streams.before_delete.add
def _stream_with_open_corrections_stays(stream: Stream) -> Iterator[str]:
    return why_not_delete(stream.owner, stream)


@streams.before_change.add
def _element_with_open_corrections_stays(stream: Stream, definition: Json, renames: Mapping[str, str]) -> Iterator[str]:
    return why_not_change(stream.owner, stream.definition, definition, renames)


@streams.changing.add
def _corrections_follow_renames(stream: Stream, definition: Json, renames: Mapping[str, str]) -> None:
    follow_renames(stream.owner, renames)


@streams.deleting.add
def _forget_stream(stream: Stream) -> None:
    forget(stream.owner)


@solutions.before_delete.add
def _solution_with_open_corrections_stays(solution: Solution) -> Iterator[str]:
    if Correction.objects.filter(solution=solution).unsettled().exists():
        yield f'"{solution}" has open corrections. {REMEDY}'
