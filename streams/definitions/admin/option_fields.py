"""Form fields for the options of a pydantic model or of elements. A page needs only `{{ form.media }}`."""

import json
from collections.abc import Collection
from typing import Any

from django import forms
from django.forms.widgets import Script
from django.utils.html import format_html
from pydantic import BaseModel

from streams.definitions.admin.pages import url_of
from streams.definitions.admin.shapes import Shapes, from_form, to_form
from streams.definitions.errors import Invalid
from streams.definitions.limits import check_size, parse_json
from streams.definitions.models import Solution
from streams.engine.contract import Json
from streams.engine.faults import Fault


class OptionsWidget(forms.Widget):
    use_fieldset = True

    class Media:
        css = {"all": ["definitions/options.css"]}
        js = [Script("definitions/widget.js", type="module")]

    def __init__(self, shape: Json, propose_url: str = "") -> None:
        super().__init__()
        self.shape, self.propose_url = shape, propose_url

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> Any:
        # Text is what the browser sent, and goes back as it was typed.
        text = value if isinstance(value, str) else json.dumps(to_form(value, self.shape))
        return format_html(
            '<div class="options" data-shape="{}" data-propose="{}"><input type="hidden" name="{}" value="{}"></div>',
            *(json.dumps(self.shape), self.propose_url, name, text),
        )


class ShapedField(forms.Field):
    def __init__(self, shape: Json, propose_url: str = "", **options: Any) -> None:
        self.shape = shape
        super().__init__(widget=OptionsWidget(shape, propose_url), **options)

    def to_python(self, text: Any) -> Any:
        faults: list[Fault] = []
        try:
            check_size(typed := parse_json(text or "null"))
        except Invalid as invalid:
            raise forms.ValidationError(str(invalid)) from None
        empty: Any = [] if self.shape["type"] == "list" else {}
        value = from_form(typed or empty, self.shape, "", faults)
        if not isinstance(value, type(empty)):
            faults.append(Fault("", "This is not what the form sends. Load the page again."))
        if faults:
            raise forms.ValidationError([str(fault) for fault in faults])
        return value


class OptionsField(ShapedField):
    """Gives the options as a dictionary, for an operation to check."""

    def __init__(self, model: type[BaseModel], solution: Solution, without: Collection[str] = (), **options: Any):
        super().__init__(Shapes(solution).of_model(model, without), **{"required": False, **options})


class ElementField(ShapedField):
    """Gives one element of the section, or with `many` a list. Their ids may be left blank."""

    def __init__(self, section: str, solution: Solution, *, many: bool = False, **options: Any) -> None:
        shape = Shapes(solution).of_section(section)
        for kind in shape["kinds"].values():
            kind["fields"][0] |= {"required": False, "rare": True}
        propose_url = url_of(solution, "propose_columns") if section == "sources" else ""
        super().__init__({"type": "list", "item": shape} if many else shape, propose_url, **options)
