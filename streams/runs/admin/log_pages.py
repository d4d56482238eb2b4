"""The Log tab of a stream or group."""

from itertools import groupby
from operator import attrgetter

from django import forms
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from streams.definitions.admin.pages import show
from streams.definitions.admin.registry import Page, add
from streams.definitions.models import Job
from streams.runs import logs
from streams.runs.models import Event, Run

LEVELS = [("", "All levels"), ("warning", "Warnings and errors"), ("error", "Errors")]


class LogFilters(forms.Form):
    q = forms.CharField(required=False, max_length=1000)
    level = forms.ChoiceField(required=False, choices=LEVELS, widget=forms.Select({"aria-label": "Level"}))
    run = forms.IntegerField(required=False, min_value=0, max_value=2**63 - 1)
    before = forms.IntegerField(required=False)


def log(request: HttpRequest, job: Job) -> HttpResponse:
    form = _filters(request)
    asked = form.cleaned_data
    before = Event.objects.filter(pk=asked["before"], run__solution=job.solution_id).first()
    piece = logs.job_piece(job, before, text=asked["q"], level=asked["level"], run=asked["run"])
    runs = Run.objects.in_bulk({event.run_id for event in piece.events})
    sections = [
        (runs[number], [(event, logs.found_in(event, asked["q"])) for event in own])
        for number, own in groupby(piece.events, attrgetter("run_id"))
        if number in runs
    ]
    about = {"form": form, "asked": asked, "sections": sections, "following": before is None}
    earlier = piece.events[0].pk if piece.has_earlier else None
    return show(request, "runs/job_log.html", job, title=f"Log: {job}", earlier=earlier, **about)


def download(request: HttpRequest, job: Job) -> StreamingHttpResponse:
    asked = _filters(request).cleaned_data
    events = logs.events_of(job, text=asked["q"], level=asked["level"], run=asked["run"])
    disposition = content_disposition_header(True, f"{slugify(f'{job} log')}.txt")
    headers = {"Content-Disposition": disposition, "Content-Type": "text/plain; charset=utf-8"}
    return StreamingHttpResponse(logs.as_text(events, asked["q"]), headers=headers)


def _filters(request: HttpRequest) -> LogFilters:
    form = LogFilters(request.GET)
    if not form.is_valid():
        raise Http404
    return form


add(Job, Page("log", log, label="Log", tab=True, order=30), Page("log_download", download, route="log/download/"))
