"""The Files tab of a solution: its folder, a file's first records, and what can be done to them."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.core.paginator import Paginator
from django.forms.widgets import Script
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.http import urlencode

from streams.definitions.admin.controls import listed, report
from streams.definitions.admin.pages import actor_of, reporting, show, url_of
from streams.definitions.admin.registry import Page, add, file_pages
from streams.definitions.errors import Declined, Invalid, Refused
from streams.definitions.models import Role, Solution
from streams.runs import folder, previews

ENTRIES_PER_PAGE = 100
RECORDS_SHOWN = 50
FORM = ("GET", "HEAD", "POST")

View = Callable[[HttpRequest, Solution, folder.Entry], HttpResponseBase]


class FilesInput(forms.FileInput):
    allow_multiple_selected = True

    class Media:
        js = [Script("console/upload.js", type="module")]


class FilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> list[UploadedFile]:
        clean_one = super().clean
        files = [clean_one(each) for each in data or [None]]
        try:
            folder.check_upload(sum(file.size for file in files))
        except Invalid as invalid:
            raise forms.ValidationError(str(invalid)) from None
        return files


class UploadForm(forms.Form):
    files = FilesField(allow_empty_file=True, widget=FilesInput)  # type: ignore[assignment]
    into = forms.CharField(
        label="Folder",
        required=False,
        strip=False,
        max_length=folder.LONGEST_PATH,
        help_text="Such as inbox. It is made if it is missing. Leave it empty for the solution's own folder.",
    )
    replace = forms.BooleanField(label="Replace files of the same name", required=False)

    def clean_into(self) -> str:
        """No stream would find a file in "inbox ", so a stray space counts only if the folder was opened with it."""
        into: str = self.cleaned_data["into"]
        return into if into == self.initial["into"] else "/".join(part.strip() for part in into.split("/")).strip("/")


class FolderForm(forms.Form):
    path = forms.CharField(label="Name", max_length=folder.LONGEST_PATH, widget=forms.TextInput({"autofocus": True}))


def file_url(solution: Solution, path: str, page: str = "") -> str:
    return url_of(solution, f"files/{page}" if page else "files") + (f"?{urlencode({'path': path})}" if path else "")


def at_path(view: View) -> Callable[[HttpRequest, Solution], HttpResponseBase]:
    """Gives the view what `?path=` names, or says why that cannot be shown."""

    @wraps(view)
    def found(request: HttpRequest, solution: Solution) -> HttpResponseBase:
        try:
            entry = folder.entry_at(solution, request.GET.get("path", ""), by=actor_of(request))
            return view(request, solution, entry)
        except Refused as refused:
            is_missing = isinstance(refused, folder.Missing)
            response = _show(request, "files", solution, "", refused=refused, is_missing=is_missing)
            response.status_code = 404 if is_missing else 200
            return response

    return found


def browse(request: HttpRequest, solution: Solution, entry: folder.Entry) -> HttpResponse:
    if not entry.is_folder:
        return _show(request, "file", solution, entry.path, entry=entry, **_first_records(request, solution, entry))
    search = request.GET.get("q", "").strip()
    entries = folder.list_folder(solution, entry.path, by=actor_of(request))
    matching = [each for each in entries if search.casefold() in each.name.casefold()]
    page = Paginator(matching, ENTRIES_PER_PAGE).get_page(request.GET.get("p"))
    return _show(request, "files", solution, entry.path, entry=entry, page=page, search=search)


def _first_records(request: HttpRequest, solution: Solution, entry: folder.Entry) -> dict[str, Any]:
    try:
        preview = previews.preview_file(solution, entry.path, by=actor_of(request), limit=RECORDS_SHOWN)
    except Declined as declined:
        return {"no_preview": declined}
    rows = [[record.get(column) for column in preview.columns] for record in preview.records]
    header = f"Its columns are: {', '.join(preview.columns)}" if preview.columns else ""
    return {"columns": list(preview.columns), "header": header, "rows": rows, "rejects": preview.rejects}


def download(request: HttpRequest, solution: Solution, entry: folder.Entry) -> HttpResponseBase:
    return folder.download(solution, entry.path, by=actor_of(request))


def upload(request: HttpRequest, solution: Solution, entry: folder.Entry) -> HttpResponse:
    data = request.POST if request.method == "POST" else None
    form = UploadForm(data, request.FILES or None, initial={"into": entry.path}, label_suffix="")
    most_bytes, most_files = settings.MOST_UPLOAD_BYTES, settings.DATA_UPLOAD_MAX_NUMBER_FILES
    form.fields["files"].help_text = f"Up to {most_files} files, of {most_bytes / 1_000_000:,.0f} MB together."
    form.fields["files"].widget.attrs |= {"data-most-bytes": most_bytes, "data-most-files": most_files}
    if not actor_of(request).may(Role.EDITOR, solution.pk):
        del form.fields["replace"]
    if form.is_valid():
        stored, left = _store(request, solution, **form.cleaned_data)
        if stored:
            report(request, f"Uploaded {listed([each.name for each in stored])}.", left)
            return HttpResponseRedirect(file_url(solution, _parent(stored[0].path)))
        for why in dict.fromkeys(left.values()):
            form.add_error(None, why)
    return _ask(request, solution, entry.path, "Upload files", "Upload", form=form)


def _store(
    request: HttpRequest, solution: Solution, files: list[UploadedFile], into: str, replace: bool = False
) -> tuple[list[folder.Entry], dict[UploadedFile, str]]:
    stored: list[folder.Entry] = []
    left = {}
    for file in files:
        # With `replace`, the second of two would silently take the place of the first.
        if any(each.name == file.name for each in stored):
            left[file] = "Another of the chosen files has this name."
            continue
        try:
            path = _within(into, str(file.name))
            stored.append(folder.upload(solution, path, file.chunks(), by=actor_of(request), replace=replace))
        except Declined as declined:
            left[file] = declined.faults[0].message if isinstance(declined, Invalid) else str(declined)
    return stored, left


def make_folder(request: HttpRequest, solution: Solution, entry: folder.Entry) -> HttpResponse:
    form = FolderForm(request.POST if request.method == "POST" else None, label_suffix="")
    if form.is_valid():
        with reporting(form):
            made = folder.make_folder(solution, _within(entry.path, form.cleaned_data["path"]), by=actor_of(request))
            messages.success(request, f'Made the folder "{made.path}".')
            return HttpResponseRedirect(file_url(solution, made.path))
    return _ask(request, solution, entry.path, "New folder", "Make folder", form=form)


def delete(request: HttpRequest, solution: Solution, entry: folder.Entry) -> HttpResponse:
    if request.method == "POST":
        with reporting(request):
            folder.delete(solution, entry.path, by=actor_of(request))
            messages.success(request, f'Deleted "{entry.path}".')
        return HttpResponseRedirect(file_url(solution, _parent(entry.path)))
    question = "Only an empty folder can be deleted." if entry.is_folder else "The file is deleted for good."
    return _ask(request, solution, _parent(entry.path), f'Delete "{entry.path}"', "Delete", danger=question)


def _within(parent: str, name: str) -> str:
    return f"{parent}/{name}" if parent else name


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


def _ask(request: HttpRequest, solution: Solution, path: str, title: str, verb: str, **context: Any) -> HttpResponse:
    back = file_url(solution, path)
    return show(request, "definitions/form_page.html", solution, title=title, verb=verb, back=back, **context)


def _show(request: HttpRequest, page: str, solution: Solution, path: str, /, **context: Any) -> HttpResponse:
    parts, actor = path.split("/") if path else [], actor_of(request)
    trail = [(name, file_url(solution, "/".join(parts[:depth]))) for depth, name in enumerate(["Files", *parts])]
    rights = {"may_add": actor.may(Role.OPERATOR, solution.pk), "may_delete": actor.may(Role.EDITOR, solution.pk)}
    about = {"title": f"{path or 'Files'}: {solution}", "trail": trail, "files_url": file_url(solution, "")}
    return show(request, f"runs/{page}.html", solution, **about, **rights, **context)


file_pages.append(file_url)
add(
    Solution,
    Page("files", at_path(browse), label="Files", tab=True, order=30),
    Page("download_file", at_path(download), route="files/download/"),
    Page("upload_files", at_path(upload), route="files/upload/", role=Role.OPERATOR, methods=FORM),
    Page("make_folder", at_path(make_folder), route="files/new-folder/", role=Role.OPERATOR, methods=FORM),
    Page("delete_file", at_path(delete), route="files/delete/", role=Role.EDITOR, methods=FORM),
)
