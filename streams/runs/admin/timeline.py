"""A run's steps, as its page shows them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from django.db.models import OuterRef, Subquery

from streams.definitions.admin.pages import url_at
from streams.definitions.admin.registry import file_pages
from streams.definitions.admin.widgets import look, moment
from streams.definitions.models import Stream, Version
from streams.definitions.streams import elements_of
from streams.runs.admin.looks import shown_as, step_badge
from streams.runs.admin.state import stuck_stages
from streams.runs.models import Run, Status, Step

MOST_FILES_SHOWN = 20


@dataclass
class Files:
    verb: str
    element: str
    names: list[tuple[str, str]]  # Each with its page, if it has one.
    more: int


@dataclass
class Row:
    step: Step
    left: str = ""
    width: str = ""
    files: list[Files] = field(default_factory=list)
    blocked: str = ""

    @property
    def badge(self) -> str:
        return step_badge(self.step)

    @property
    def tone(self) -> str:
        if self.step.taken_back_in:
            return "neutral"
        return look(shown_as(self.step.status, self.step.counts.get("rejected"))[0])[0]

    @property
    def stream_url(self) -> str:
        return url_at(Stream, self.step.stream_id) if self.step.stream_id else ""

    @property
    def counts(self) -> str:
        counts = self.step.counts
        named = [name for name in ("read", "rejected", "written", "removed") if name in counts]
        return ", ".join(f"{counts[name]:,} {name}" for name in named if counts[name] or name != "rejected")

    @property
    def record(self) -> str:
        step = self.step
        times = " to ".join(moment(at) for at in (step.started_at, step.finished_at) if at)
        retry = f", retry {step.retry}" if step.retry else ""
        return f"{times}. Attempt {step.attempt}{retry}, with version {step.version} of the stream."

    @property
    def needs_reading(self) -> bool:
        return self.step.status == Status.FAILED and not self.step.superseded


def rows_of(run: Run) -> list[Row]:
    """Those of earlier attempts too."""
    rows = [Row(step) for step in run.steps.select_related("audit").defer("audit__tallies")]
    _place([row for row in rows if row.step.started_at and not row.step.superseded])
    ran = Version.objects.filter(stream=OuterRef("stream"), number=OuterRef("version")).values("definition")
    audited = run.steps.filter(audit__isnull=False).annotate(ran=Subquery(ran)).values_list("pk", "ran")
    definitions = dict(audited)
    errors = dict(stuck_stages().values_list("step", "error"))
    for row in rows:
        row.blocked = errors.get(row.step.pk, "")
        if hasattr(row.step, "audit"):
            row.files = list(_files(run, row.step, elements_of(definitions.get(row.step.pk) or {})))
    return rows


def _place(rows: Sequence[Row]) -> None:
    """The hours between a failure and its restart are left out, or they would be all that the timeline shows."""
    spans, elapsed, previous = [], timedelta(), None
    for row in rows:
        step = row.step
        if previous and previous.finished_at and step.started_at and previous.attempt == step.attempt:
            elapsed += max(step.started_at - previous.finished_at, timedelta())
        length = max(step.duration or timedelta(), timedelta())
        spans.append((elapsed, length))
        elapsed, previous = elapsed + length, step
    whole = elapsed or timedelta(seconds=1)
    for row, (start, length) in zip(rows, spans, strict=True):
        row.left, row.width = f"{min(100 * start / whole, 99):.1f}%", f"{max(100 * length / whole, 1):.1f}%"


def _files(run: Run, step: Step, elements: dict[str, dict[str, str]]) -> Iterator[Files]:
    for verb, by_element in (("Read", step.audit.read), ("Wrote", step.audit.written)):
        for element, names in by_element.items():
            options = elements.get(element, {})
            pages = file_pages if options.get("kind") == "file" and not options.get("connection") else []
            shown = [(name, pages[0](run.solution, name) if pages else "") for name in names[:MOST_FILES_SHOWN]]
            if shown:
                yield Files(verb, element, shown, len(names) - len(shown))
