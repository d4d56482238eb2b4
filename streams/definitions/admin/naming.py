from django import forms

from streams.definitions.admin.controls import ControlForm
from streams.definitions.models import LONGEST_NAME


class RenameForm(ControlForm):
    name = forms.CharField(max_length=LONGEST_NAME, widget=forms.TextInput({"autofocus": True}))

    def prepare(self) -> None:
        self.initial["name"] = self.subjects[0].name
