"""A stream's definition on its own page: the graph with the last run's counts, or the command."""

import json

from django.http import HttpRequest
from django.template.loader import render_to_string

from streams.definitions.admin.outlines import outline_of
from streams.definitions.admin.registry import Panel, add
from streams.definitions.models import Stream
from streams.definitions.stream_types import PIPELINE
from streams.runs.models import Status


def definition_panel(request: HttpRequest, stream: Stream) -> str:
    context = outline_of(stream, stream.definition)
    if stream.type == PIPELINE:
        # A reprocess or a take-back moves a few records only, and would pass for the stream's usual work.
        usual = stream.steps.filter(status=Status.SUCCEEDED, audit__isnull=False, run__purpose="")
        step = usual.select_related("run", "audit").order_by("-pk").first()
        context |= {"live": True, "step": step, "tallies": json.dumps(step.audit.tallies if step else [])}
    return render_to_string("definitions/outline.html", context, request)


add(Stream, Panel(definition_panel, order=20))
