"""Give up a target of a blocked commit."""

from collections.abc import Sequence
from typing import Any

from django import forms

from streams.definitions.admin.controls import ControlForm
from streams.definitions.admin.registry import Control, Loader, add
from streams.runs import unblocking
from streams.runs.models import Step


class TargetForm(ControlForm):
    target = forms.ChoiceField(widget=forms.RadioSelect)
    reason = forms.CharField(max_length=2000, widget=forms.Textarea({"rows": 3}))

    def prepare(self) -> None:
        stage = unblocking.blocked_stages().filter(step=self.subjects[0]).first()
        choices = [(name, name) for name in (stage.plans if stage else ())]
        self.fields["target"] = forms.ChoiceField(choices=choices, widget=forms.RadioSelect)


def _load(steps: Sequence[Any]) -> None:
    errors = dict(unblocking.blocked_stages().values_list("step", "error"))
    for step in steps:
        step.blocked_by = errors.get(step.pk, "")


add(
    Step,
    Loader(_load),
    Control(
        "give_up_target",
        "Give up a target",
        unblocking.give_up_target,
        why_not=lambda step: "" if step.blocked_by else "It has no blocked commit.",
        confirm=lambda step: (
            f"{step.blocked_by} Mend the cause if you can, and Headrace completes the commit. If you give a target up, "
            "it never gets the records that it has not taken yet, and they are not read again. This cannot be undone."
        ),
        form=TargetForm,
        done="The commit of {names} goes on without that target.",
        many=False,
        danger=True,
    ),
)
