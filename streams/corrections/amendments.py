"""Entries in the form in which the engine applies them."""

from collections.abc import Mapping

import orjson
from django.db.models import Q

from streams.corrections.models import Correction, CorrectionQuerySet, State, unpacked_layout
from streams.engine.contract import Amendment
from streams.runs.previews import standing_amendments

COLUMNS = ("pk", "element", "content_json", "layout_json", "file", "line", "fingerprint", "status")


def standing(owner: str, renames: Mapping[str, str] = {}) -> list[Amendment]:
    """The corrections and discards of whole records, which every run and preview applies."""
    whole = Correction.objects.whole_of(owner)
    return amendments(whole.filter(Q(edited=True) | Q(status=State.DISCARDED)), renames)


def amendments(entries: CorrectionQuerySet, renames: Mapping[str, str] = {}) -> list[Amendment]:
    """`renames` leads from the stored names of elements to those in the definition that is to run."""
    found = []
    for pk, element, text, layout, file, line, fingerprint, status in entries.values_list(*COLUMNS).iterator():
        content = orjson.loads(text)
        record, raw = ({}, content) if isinstance(content, str) else (content, None)
        element, discard = renames.get(element, element), status == State.DISCARDED
        found.append(Amendment(pk, element, record, raw, unpacked_layout(layout), file, line, fingerprint, discard))
    return found


standing_amendments.append(standing)
