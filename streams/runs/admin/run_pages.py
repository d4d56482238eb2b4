"""The list of runs, and a run's own page."""

from typing import Any

from django.contrib import admin
from django.contrib.admin import SimpleListFilter
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.html import format_html

from streams.definitions.admin.base import ScopedAdmin
from streams.definitions.admin.pages import actor_of, admin_of, job_url, list_url, number_in, url_at, url_of
from streams.definitions.admin.registry import Link, Loader, Page, add, load
from streams.definitions.admin.widgets import NOTHING, duration, link, when
from streams.definitions.models import Job, Stream
from streams.runs.admin import run_log, timeline
from streams.runs.admin.looks import run_badge
from streams.runs.admin.state import load_runs, run_state
from streams.runs.models import LIVE, Run, Status, Step


class ShowFilter(SimpleListFilter):
    title = parameter_name = "show"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [("active", "Active"), ("completed", "Completed")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Run]) -> QuerySet[Run]:
        if self.value() == "completed":
            return queryset.exclude(status__in=LIVE)
        return queryset.filter(status__in=LIVE) if self.value() == "active" else queryset


class StatusFilter(SimpleListFilter):
    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        statuses = [(status.value, status.label) for status in Status if status != Status.PENDING]
        return [*statuses, ("rejects", "With rejects")]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Run]) -> QuerySet[Run]:
        if self.value() == "rejects":
            return queryset.filter(rejected__gt=0)
        return queryset.filter(status=self.value()) if self.value() in Status.values else queryset


@admin.register(Run)
class RunAdmin(ScopedAdmin):
    section, menu_order, menu_icon = "Operate", 10, "play"
    empty_text = "Start a stream or a group, and its run appears here."
    live = True
    list_display = ["run", "state", "date", "started", "took"]
    list_filter = [ShowFilter, StatusFilter, "solution"]
    search_fields = ["name"]
    search_help_text = "Name or number"
    sortable_by = ()
    detail_template = "console/run.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        # A join would keep SQLite from stopping after the first page's rows.
        return super().get_queryset(request).prefetch_related("solution")

    def get_search_results(self, request: HttpRequest, queryset: QuerySet[Run], term: str) -> tuple[Any, bool]:
        """By way of the jobs, which are few."""
        if not (term := term.strip()):
            return queryset, False
        if (number := number_in(term.removeprefix("#"))) and (numbered := queryset.filter(pk=number)).exists():
            return numbered, False
        jobs = actor_of(request).scope(Job.objects.filter(name__icontains=term))
        found, of_deleted_jobs = Q(job__in=list(jobs.values_list("pk", flat=True))), Q(job=None, name__icontains=term)
        return queryset.filter(found | of_deleted_jobs if queryset.filter(of_deleted_jobs).exists() else found), False

    def run(self, run: Run) -> str:
        return format_html('{} <span class="quiet">#{}{}</span>', run.name, run.pk, run.purpose and f", {run.purpose}")

    def subline(self, run: Run) -> str:
        return ". ".join(filter(None, [run.solution.name, (run_state(run).waiting or run.detail)[:400]]))

    @admin.display(description="Status")
    def state(self, run: Run) -> str:
        return run_badge(run)

    @admin.display(description="Business date")
    def date(self, run: Run) -> str:
        return format_html("<time>{}</time>", run.business_date.isoformat())

    def started(self, run: Run) -> str:
        at = run.slot if run.status == Status.SKIPPED else run.started_at
        return format_html('{}<div class="why">by {}</div>', when(at), run.started_by)

    @admin.display(description="Duration")
    def took(self, run: Run) -> str:
        return duration(run.duration)

    def facts(self, run: Run) -> list[tuple[str, Any]]:
        job = format_html('<a href="{}">{}</a>', job_url(run.job), run.job) if run.job else f"{run.name} (deleted)"
        facts = [(run.job.kind.title() if run.job else "Job", job), ("Solution", link(run.solution))]
        if run.status == Status.SKIPPED:
            dates = run.skipped_dates
            span = f"{dates[0]} to {dates[-1]}" if len(dates) > 1 else "".join(dates) or NOTHING
            return [
                *facts,
                ("First slot", when(run.slot)),
                ("Last slot", when(run.last_slot)),
                ("Business dates", span),
            ]
        return [
            *facts,
            ("Business date", self.date(run)),
            ("Started by", run.started_by),
            ("Started", when(run.started_at)),
            ("Finished", when(run.finished_at)),
            ("Duration", duration(run.duration)),
            *([("Attempt", run.attempt)] if run.attempt > 1 else []),
        ]

    def detail_context(self, request: HttpRequest, run: Run) -> dict[str, Any]:
        rows = timeline.rows_of(run)
        load([row.step for row in rows])
        current = [row for row in rows if not row.step.superseded]
        return {
            "badge": run_badge(run),
            "rows": current,
            "done": sum(row.step.status == Status.SUCCEEDED for row in current),
            "earlier": sorted((row for row in rows if row.step.superseded), key=lambda row: -row.step.pk),
            "last_line": run.events.values_list("pk", flat=True).last() or 0,
            "log": None if "X-Live" in request.headers else run_log.piece(run),
        }


@admin.register(Step)
class StepAdmin(ScopedAdmin):
    """Steps are shown on their run's page. This gives their controls a home."""

    solution_path = "run__solution"

    def place(self, step: Any) -> str:
        return f"{url_of(step.run)}#step-{step.pk}" if step else list_url(Run)

    def crumbs(self, step: Any) -> list[tuple[str, str]]:
        return admin_of(Run).crumbs(step and step.run)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return HttpResponseRedirect(self.place(None))

    def detail_view(self, request: HttpRequest, step: Step) -> HttpResponse:
        return HttpResponseRedirect(self.place(step))


add(Run, Loader(load_runs), Page("lines", run_log.lines_view), Page("log_file", run_log.download_view))
add(
    Step,
    Link(
        "Audit",
        lambda step: f"{url_at(Stream, step.stream_id, 'audit')}?run={step.run_id}",
        when=lambda step: bool(step.stream_id and step.counts),
    ),
)
