"""A form for an element's or a task's options, made from their JSON Schema."""

from collections.abc import Collection, Iterator
from typing import Any

from django import forms
from django.utils.text import capfirst
from pydantic import BaseModel

from publishing.admin.editing import ColumnsField
from streams.engine.contract import Json
from streams.engine.faults import Fault

CODE = {"class": "code", "spellcheck": "false"}
# Shown at once, like the required options and those that are set. The others are under "More options".
USUAL = ("connection", "table", "query", "path", "read", "columns", "by", "set", "rename", "drop", "remember_days")


class LinesField(forms.CharField):
    """One entry a line, in two parts. An indented line goes on with the one before it."""

    between = " = "
    example = "name = value"

    def __init__(self, *, help_text: str, **kwargs: Any) -> None:
        help_text = f"{help_text} One a line, as: {self.example}"
        super().__init__(widget=forms.Textarea({**CODE, "rows": 3}), help_text=help_text, **kwargs)

    def pairs(self, value: Any) -> list[tuple[str, str]]:
        return list(value.items())

    def prepare_value(self, value: Any) -> Any:
        if value is None or isinstance(value, str):
            return value
        return "\n".join(self.between.join(filter(None, pair)).replace("\n", "\n ") for pair in self.pairs(value))

    def lines(self, text: str) -> list[tuple[str, str]]:
        joined = text.replace("\r\n", "\n").replace("\n ", "\0").split("\n")
        parts = (line.replace("\0", "\n").partition(self.between.strip()) for line in joined if line.strip())
        return [(first.strip(), second.strip()) for first, _, second in parts]

    def clean(self, value: Any) -> Any:
        pairs = self.lines(super().clean(value))
        if wrong := [name for name, value in pairs if not name or not value]:
            raise forms.ValidationError(f'Write the line with "{wrong[0]}" as: {self.example}')
        if len(dict(pairs)) < len(pairs):
            raise forms.ValidationError("A name stands here twice.")
        return dict(pairs)


class RulesField(LinesField):
    between = " -- "
    example = "quantity > 0 -- The message for a record that fails"

    def pairs(self, value: Any) -> list[tuple[str, str]]:
        return [(rule["check"], rule.get("message", "")) for rule in value]

    def clean(self, value: Any) -> Any:
        return [{"check": check, "message": text} for check, text in self.lines(forms.CharField.clean(self, value))]


class OptionsForm(forms.Form):
    """The operation checks the values. A nested option's field is named `outer.inner`."""

    use_required_attribute = False

    def __init__(
        self,
        model: type[BaseModel],
        data: Any,
        held: Json,
        *,
        prefix: str,
        without: Collection[str] = (),
        connections: Collection[str] = (),
    ) -> None:
        schema = model.model_json_schema()
        initial = dict(held)
        for outer, nested in held.items():
            initial |= {f"{outer}.{key}": value for key, value in nested.items()} if isinstance(nested, dict) else {}
        super().__init__(data, initial=initial, prefix=prefix)
        self.about = schema.get("description", "")
        self.usual = {*USUAL, *initial, *schema.get("required", ())}
        for name, option in _flattened(schema, schema.get("$defs", {})):
            if name not in without:
                self.fields[name] = _field(name, option, connections, initial.get(name))
        self.order_fields([*schema.get("required", ()), *USUAL])

    def shown(self) -> list[Any]:
        return [field for field in self if field.name in self.usual]

    def further(self) -> list[Any]:
        return [field for field in self if field.name not in self.usual]

    def further_is_open(self) -> bool:
        return any(field.errors or (self.is_bound and field.data) for field in self.further())

    def options(self) -> Json:
        options: Json = {}
        for name, field in self.fields.items():
            value, held = self.cleaned_data[name], self.initial.get(name)
            # What was not touched stays exactly as it is, even where text cannot show it.
            if held is not None and str(field.prepare_value(held)).split("\n") == str(self[name].data).splitlines():
                value = held
            if value is not False and value not in field.empty_values:
                outer, _, key = name.rpartition(".")
                (options.setdefault(outer, {}) if outer else options)[key] = value
        return options

    def add_fault(self, fault: Fault) -> None:
        place = fault.place.partition("[")[0]
        name = next((each for each in (place, place.partition(".")[0]) if each in self.fields), None)
        self.add_error(name, fault.message if name == fault.place else str(fault))


def _flattened(schema: Json, definitions: Json, outer: str = "") -> Iterator[tuple[str, Json]]:
    for name, option in schema["properties"].items():
        kinds = [each for each in option.get("anyOf", ()) if each.get("type") != "null"]
        option = {**kinds[-1], **option} if kinds else option
        if "$ref" in option:
            yield from _flattened(definitions[option["$ref"].rpartition("/")[2]], definitions, f"{name}.")
        else:
            yield outer + name, option


def _field(name: str, option: Json, connections: Collection[str], held: Any) -> forms.Field:
    label = capfirst(name.replace(".", ": ").replace("_", " "))
    about = {"label": label, "required": False, "help_text": option.get("description", "").replace("`", "")}
    default = "" if option.get("default") is None else str(option["default"])
    if name == "connection" or "enum" in option:
        values = option.get("enum") or dict.fromkeys([*connections, *filter(None, [held])])
        others = ((value, value) for value in values if value != default)
        return forms.ChoiceField(choices=[("", default or "Not set"), *others], **about)
    match option["type"]:
        case "boolean":
            return forms.BooleanField(**about)
        case "integer":
            return forms.IntegerField(widget=forms.NumberInput({"placeholder": default}), **about)
        case "object":
            return LinesField(**about)
        case "array":
            return RulesField(**about) if "$ref" in option["items"] else ColumnsField(**about)
    if str(option.get("format")).startswith("sql") or "\n" in str(held):
        return forms.CharField(widget=forms.Textarea({**CODE, "rows": 5 if name == "query" else 2}), **about)
    return forms.CharField(widget=forms.TextInput({"placeholder": default}), strip=name != "separator", **about)
