"""Start a job, and stop, cancel, interrupt, restart or dismiss its run: on the run, and on the job."""

from dataclasses import replace
from datetime import date
from typing import Any

from django import forms

from streams.definitions.access import Actor
from streams.definitions.admin.controls import ControlForm
from streams.definitions.admin.registry import Control, add
from streams.definitions.errors import Refused
from streams.definitions.models import Job
from streams.runs import operations
from streams.runs.admin.state import job_state, run_state
from streams.runs.models import Run

FILE_CHOICES = [
    ("read", "Read it. Records that the earlier file also held are loaded again."),
    ("skip", "Skip it. Its new content is never loaded."),
]
MOST_FILES_CHOSEN_SINGLY = 50


def run_of(subject: Any) -> Any:
    return subject if isinstance(subject, Run) else job_state(subject).current


class DateForm(ControlForm):
    business_date = forms.DateField(
        widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"),
        help_text="Paths get it as {date}, and SQL and commands as a parameter.",
        initial=operations.today,
    )

    def clean_business_date(self) -> date:
        day: date = self.cleaned_data["business_date"]
        if not 1900 <= day.year <= 2999:
            raise forms.ValidationError("Give a year from 1900 to 2999.")
        return day


class NoteForm(ControlForm):
    note = forms.CharField(
        label="Why will it not be restarted?", max_length=2000, widget=forms.Textarea({"rows": 3, "autofocus": True})
    )


class RestartForm(ControlForm):
    """Offers the decisions that the failed steps wait for. Nothing is chosen beforehand."""

    def prepare(self) -> None:
        self.runs = [run for run in map(run_of, self.subjects) if run]
        troubles = [run_state(run).trouble for run in self.runs]
        self.rejects = [
            (run, each["rejects"]) for run, each in zip(self.runs, troubles, strict=True) if "rejects" in each
        ]
        self.changed = [file["name"] for each in troubles for file in each.get("changed_files", {}).get("files", ())]
        if self.rejects:
            self.fields["accept_rejects"] = forms.BooleanField(
                required=False,
                label="Accept the rejects",
                help_text="The good records are written, and the rejected ones wait in Data correction. "
                "Leave this off if you have mended the input or the stream.",
            )
        self.singly = len(self.runs) == 1 and len(self.changed) <= MOST_FILES_CHOSEN_SINGLY
        labels = self.changed if self.singly else [f"Each of the {len(self.changed):,} changed files"]
        for number, label in enumerate(labels if self.changed else ()):
            choices = [*FILE_CHOICES, ("", "Neither: I have put the earlier file back, or removed it.")]
            self.fields[f"file_{number}"] = forms.ChoiceField(
                label=label, choices=choices, required=False, widget=forms.RadioSelect
            )
        if self.rejects or self.changed:
            self.fields["seen"] = forms.CharField(widget=forms.HiddenInput, required=False)
            self.initial["seen"] = " ".join(f"{run.pk}.{run.attempt}" for run in self.runs)

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        choices = {name: data.get(f"file_{number}") for number, name in enumerate(self.changed)}
        files = {name: choice for name, choice in choices.items() if choice} if self.singly else data.get("file_0")
        decisions = {"accept_rejects": data.get("accept_rejects", False), "changed_files": files or None}
        return {**decisions, "seen": data.get("seen", "").split()}


def restart(run: Run, *, by: Actor, seen: list[str], **decisions: Any) -> None:
    if any(decisions.values()) and f"{run.pk}.{run.attempt}" not in seen:
        raise Refused("The run has been tried again since you opened this page. Go back, and look at it first.")
    operations.restart(run, by=by, **decisions)


RUN_CONTROLS = [
    Control(
        "stop",
        "Stop",
        operations.stop,
        why_not=operations.why_not_stop,
        done="Stopping {names}.",
        prominent=True,
        icon="stop",
        order=12,
    ),
    Control(
        "restart",
        "Restart",
        restart,
        why_not=lambda run: run_state(run).why_not_restart,
        confirm="The run continues at the step that did not succeed. Steps that succeeded do not run again.",
        form=RestartForm,
        asks=lambda run: bool(run_state(run).trouble),
        template="console/restart.html",
        done="Restarted {names}.",
        prominent=True,
        icon="restart",
        order=8,
    ),
    Control(
        "dismiss",
        "Dismiss",
        lambda run, by, note: operations.dismiss(run, note, by=by),
        why_not=operations.why_not_dismiss,
        confirm="A dismissed run cannot be restarted, and no longer holds the schedule.",
        form=NoteForm,
        done="Dismissed {names}.",
        order=14,
    ),
    Control(
        "cancel",
        "Cancel",
        operations.cancel,
        why_not=operations.why_not_cancel,
        confirm="A cancelled run ends for good, and cannot be restarted. What its finished steps wrote is kept.",
        template="console/cancel.html",
        done="Cancelled {names}.",
        prominent=lambda subject: run_of(subject).status == "queued",
        danger=True,
        order=15,
    ),
    Control(
        "interrupt",
        "Interrupt",
        operations.interrupt,
        why_not=operations.why_not_interrupt,
        confirm="This is for a run that is stuck. It fails at once, without its worker's help, and its processes are "
        "ended where they can be reached. You can then restart it.",
        done="Interrupted {names}.",
        danger=True,
        order=16,
    ),
]


def for_jobs(control: Control) -> Control:
    return replace(
        control,
        operation=lambda job, **arguments: control.operation(run_of(job), **arguments),
        why_not=lambda job: control.why_not(run_of(job)) if run_of(job) else "It has no run of its own.",
        asks=lambda job: bool(run_of(job)) and control.asks_about(run_of(job)),
        stands_for=run_of,
    )


def why_not_start(job: Any) -> str:
    return operations.why_busy_with(job_state(job).live) or getattr(job, "why_unfinished", "")


START = Control(
    "start",
    "Start",
    operations.start,
    why_not=why_not_start,
    asks=lambda job: job_state(job).holding is not None,
    template="console/start.html",
    done="Started {names}.",
    prominent=lambda job: not job_state(job).holding,
    icon="play",
    order=10,
)
RUN_MANUALLY = replace(
    START, name="run_manually", label="Run manually", form=DateForm, asks=None, prominent=False, icon="", order=11
)

add(Run, *RUN_CONTROLS)
add(Job, START, RUN_MANUALLY, *map(for_jobs, RUN_CONTROLS))
