"""Entries in the form in which the engine applies them."""

from collections.abc import Mapping

import orjson
from django.db.models import Q

from streams.corrections.models import Correction, CorrectionQuerySet, State, unpacked_layout
from streams.engine.contract import Amendment
from streams.runs.previews import standing_amendments

COLUMNS = ("pk", "element", "content_json", "layout_json", "file", "line", "fingerprint", "status", "arrival")


def standing(owner: str, renames: Mapping[str, str] = {}) -> list[Amendment]:
    """The corrections and discards of whole records, which every run and preview applies."""
    whole = Correction.objects.whole_of(owner)
    return amendments(whole.filter(Q(edited=True) | Q(status=State.DISCARDED)), renames)


def amendments(entries: CorrectionQuerySet, renames: Mapping[str, str] = {}) -> list[Amendment]:
    """`renames` leads from the stored names of elements to those in the definition that is to run."""
    found = []
    rows = entries.values_list(*COLUMNS).iterator()
    for pk, element, text, layout, file, line, fingerprint, status, arrival in rows:
        content = orjson.loads(text)
        record, raw = ({}, content) if isinstance(content, str) else (content, None)
        element, discard = renames.get(element, element), status == State.DISCARDED
        layout = unpacked_layout(layout)
        found.append(Amendment(pk, element, record, raw, layout, file, line, fingerprint, discard, arrival))
    return found


standing_amendments.append(standing)
