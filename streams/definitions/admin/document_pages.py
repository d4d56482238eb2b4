"""Export, and an import that shows its changes before it makes them."""

from collections import Counter
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.forms.widgets import Script
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.template.defaultfilters import pluralize
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from streams.definitions.admin.differences import differences
from streams.definitions.admin.editors import FORM
from streams.definitions.admin.pages import actor_of, list_url, show, url_of
from streams.definitions.admin.registry import Link, Page, add
from streams.definitions.document import Change, OnConflict, as_text, export_document
from streams.definitions.errors import Declined, Invalid
from streams.definitions.importing import Imported, import_document
from streams.definitions.limits import MOST_BYTES, check_size, parse_json
from streams.definitions.models import Role, Solution, Stream
from streams.engine.faults import Fault

MOST_COMPARED = 200
CONFLICTS = [
    (OnConflict.FAIL.value, "Import nothing"),
    (OnConflict.REPLACE.value, "Replace what has the name, and keep its history"),
    (OnConflict.COPY.value, "Import a copy under another name"),
]
TONES = {"create": "good", "change": "warning", "remove": "bad", "unpublish": "bad"}


def export(request: HttpRequest, subject: Solution | Stream) -> HttpResponse:
    solution, stream = (subject.solution, subject) if isinstance(subject, Stream) else (subject, None)
    text = as_text(export_document(solution, stream, by=actor_of(request)))
    if "download" in request.GET:
        disposition = content_disposition_header(True, f"{slugify(subject.name, allow_unicode=True) or 'export'}.json")
        return HttpResponse(text, "application/json", headers={"Content-Disposition": disposition})
    return show(request, "definitions/export.html", subject, title=f'Export "{subject}"', text=text)


class ImportForm(forms.Form):
    file = forms.FileField(
        required=False,
        help_text=f"An export, of at most {MOST_BYTES // 1_000_000} MB. It takes the place of any text below.",
        widget=forms.FileInput({"accept": ".json,application/json", "data-most-bytes": MOST_BYTES}),
    )
    text = forms.CharField(
        label="Or paste its text",
        required=False,
        strip=False,
        widget=forms.Textarea({"class": "document", "rows": 12, "spellcheck": "false"}),
    )
    solution: "forms.ModelChoiceField[Solution]" = forms.ModelChoiceField(
        None, label="Into", required=False, empty_label="The solution that it names"
    )
    on_conflict = forms.TypedChoiceField(
        label="If a name is taken", choices=CONFLICTS, coerce=OnConflict, initial="fail", widget=forms.RadioSelect
    )

    class Media:
        js = [Script("console/upload.js", type="module")]

    def document(self) -> Any:
        file, text, solution = (self.cleaned_data[name] for name in ("file", "text", "solution"))
        if not file and not text.strip():
            raise Invalid.at("", "Choose a file, or paste a document.")
        document = parse_json(file.read(MOST_BYTES + 1) if file else text)
        if file:
            check_size(document)
            # A browser does not send the file again, so the next page carries it as text.
            self.data = {**dict(self.data.items()), "text": as_text(document)}
        return {**document, "solution": solution.name} if solution and isinstance(document, dict) else document


def may_import(request: HttpRequest) -> bool:
    return actor_of(request).may_somewhere(Role.EDITOR) or actor_of(request).has("add_solution")


def import_page(request: HttpRequest) -> HttpResponse:
    if not may_import(request):
        raise PermissionDenied
    data = request.POST if request.method == "POST" else None
    form = ImportForm(data, request.FILES or None, initial={"solution": request.GET.get("solution")}, label_suffix="")
    into: Any = form.fields["solution"]
    into.queryset = actor_of(request).scope(Solution.objects.all(), "pk", Role.EDITOR)
    faults: list[Fault] = []
    if form.is_valid() and "edit" not in request.POST:
        try:
            return _import(request, form)
        except Declined as declined:
            faults = declined.faults if isinstance(declined, Invalid) else [Fault("", str(declined))]
    return _show(request, "import", form=form, faults=faults, verb="Show changes", back=list_url(Solution))


def _import(request: HttpRequest, form: ImportForm) -> HttpResponse:
    reviewed, on_conflict, by = request.POST.get("reviewed"), form.cleaned_data["on_conflict"], actor_of(request)
    done = import_document(form.document(), by=by, on_conflict=on_conflict, dry_run=reviewed is None, reviewed=reviewed)
    if reviewed is None:
        return _show(request, "import_changes", form=form, **_review(done))
    count = len(done.changes)
    messages.success(request, f'Imported into "{done.solution}", with {count:,} change{pluralize(count)}.')
    return HttpResponseRedirect(url_of(done.solution))


def _review(done: Imported) -> dict[str, Any]:
    # What is overwritten or lost needs a look more than what is new.
    changes = sorted(done.changes, key=lambda change: change.action == "create")
    rows = [(each, TONES[each.action], _lines(each) if at < MOST_COMPARED else []) for at, each in enumerate(changes)]
    return {"done": done, "rows": rows, "counts": Counter(change.action for change in changes).items()}


def _lines(change: Change) -> list[Any]:
    return differences(change.before, change.after) if isinstance(change.before or change.after, dict) else []


def _show(request: HttpRequest, page: str, /, **context: Any) -> HttpResponse:
    return show(request, f"definitions/{page}.html", Solution, title="Import", **context)


exporting = Page("export", export, label="Export", icon="download", dialog=True, order=75)
importing: dict[str, Any] = {"when": may_import, "personal": True, "on_list": True, "icon": "upload", "order": 5}
add(Stream, exporting, Link("Import", lambda request: list_url(Solution, "import"), **importing))
add(
    Solution,
    exporting,
    Page("import", import_page, label="Import", methods=FORM, **importing),
    Link(
        "Import",
        lambda solution: list_url(Solution, "import", solution=solution.pk),
        role=Role.EDITOR,
        icon="upload",
        order=74,
    ),
)
