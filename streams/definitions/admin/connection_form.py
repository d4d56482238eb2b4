"""The form of one kind of connection. No secret ever goes back to the browser."""

from typing import Any

from django import forms

from streams.definitions.admin.option_fields import OptionsField
from streams.definitions.connections import LONGEST_URL, VARIABLE
from streams.definitions.models import LONGEST_NAME, Connection
from streams.engine.connections import Kind, kind_of, split_secrets
from streams.engine.contract import Json

SEVERAL_LINES = ("private_key",)


class SecretTextarea(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None


def label_of(name: str) -> str:
    return name.replace("_", " ").capitalize().replace(" id", " ID")


class ConnectionForm(forms.Form):
    name = forms.CharField(max_length=LONGEST_NAME, help_text="Sources and targets choose it by this name.")
    url = forms.CharField(label="URL", max_length=LONGEST_URL, widget=forms.TextInput({"spellcheck": "false"}))

    def __init__(self, data: Any, connection: Connection, kind: Kind) -> None:
        initial = {"name": connection.name, "url": connection.url, "options": connection.options}
        super().__init__(data, initial=initial, label_suffix="")
        self.connection, self.kind = connection, kind
        self.fields["url"].help_text = f"Such as {kind.example}"
        if kind.options.model_fields:
            self.fields["options"] = OptionsField(kind.options, connection.solution)
        for name in kind.secret_names:
            self._add_secret(name)

    def _add_secret(self, name: str) -> None:
        is_stored = name in self.connection.sealed_secrets
        looks = {"autocomplete": "new-password", "spellcheck": "false"}
        self.fields[name] = forms.CharField(
            label=label_of(name),
            required=False,
            strip=False,
            help_text="One is stored. Leave this empty to keep it." if is_stored else "",
            widget=SecretTextarea({**looks, "rows": 3}) if name in SEVERAL_LINES else forms.PasswordInput(looks),
        )
        self.fields[f"{name}_variable"] = forms.RegexField(
            rf"^{VARIABLE.pattern}\Z",
            label="Or from the environment variable",
            required=False,
            strip=True,
            initial=self.connection.secret_variables.get(name),
            error_messages={"invalid": "Give the variable's name, in letters, digits and underscores."},
            widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
        )
        if is_stored:
            self.fields[f"{name}_remove"] = forms.BooleanField(label="Remove the stored one", required=False)

    def secret_fields(self) -> list[tuple[str, list[forms.BoundField]]]:
        return [
            (
                label_of(name),
                [self[each] for each in self.fields if each in (name, f"{name}_variable", f"{name}_remove")],
            )
            for name in self.kind.secret_names
        ]

    def clean_url(self) -> str:
        url: str = self.cleaned_data["url"]
        if kind_of(url) is not self.kind:
            raise forms.ValidationError(f"The URL of this kind of connection starts with {self.kind.schemes[0]}://.")
        return url

    def clean(self) -> None:
        for name in self.kind.secret_names:
            if self.cleaned_data.get(name) and self.cleaned_data.get(f"{name}_variable"):
                self.add_error(f"{name}_variable", "Give the secret or a variable, not both.")

    def ask_for_secrets_again(self) -> None:
        """Otherwise the mended form would be saved without them, unnoticed."""
        for name in self.kind.secret_names:
            if self.data.get(name):
                self.add_error(name, "Enter it again: a secret is never sent back to the browser.")

    def entry(self) -> Json:
        """What `save_connection` takes."""
        data = self.cleaned_data
        _, pasted = split_secrets(data["url"])
        secrets: Json = {}
        for name in self.kind.secret_names:
            if data[name]:
                secrets[name] = data[name].replace("\r\n", "\n")
            elif name in pasted:
                continue
            elif variable := data[f"{name}_variable"]:
                secrets[name] = {"env": variable}
            elif data.get(f"{name}_remove") or name in self.connection.secret_variables:
                secrets[name] = None
        return {"name": data["name"], "url": data["url"], "options": data.get("options", {}), "secrets": secrets}
