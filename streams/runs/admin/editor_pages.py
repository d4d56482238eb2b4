"""The editor of pipelines and commands, and the answers that it asks the server for."""

from collections.abc import Callable
from typing import Literal, TypeVar

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from pydantic import BaseModel

from streams.definitions.admin.drafts import Draft, Drafted, draft_of, shapes_of
from streams.definitions.admin.editors import Editor, register
from streams.definitions.admin.pages import actor_of, show, url_of
from streams.definitions.admin.registry import Page, add
from streams.definitions.admin.shapes import Shapes, from_form
from streams.definitions.errors import Declined, Invalid, Refused
from streams.definitions.limits import MOST_BYTES, check_size, parse_json
from streams.definitions.models import Role, Solution, Stream
from streams.definitions.names import free_job_name
from streams.definitions.stream_types import COMMAND, PIPELINE
from streams.definitions.streams import change_stream, create_stream
from streams.engine.contract import Json
from streams.engine.faults import Fault, validated
from streams.runs import previews

Asked = TypeVar("Asked", bound=BaseModel)


class Question(BaseModel):
    action: Literal["check", "link", "preview", "save"]
    draft: Draft
    link: tuple[int, int] = (-1, -1)
    element: int = -1


class Sampled(BaseModel):
    source: Json


def editor(request: HttpRequest, stream: Stream) -> HttpResponse:
    if request.method == "POST":
        return _answered(request, Question, lambda question: _answer(request, stream, question))
    shapes = shapes_of(stream.solution, stream.type)
    subject = f"{stream.type} {stream.pk}" if stream.pk else f"new {stream.type} in {stream.solution_id}"
    setup = {
        "shapes": shapes,
        "draft": draft_of(stream.definition, shapes, stream.version),
        "isNew": not stream.pk,
        "storageKey": f"headrace draft of user {request.user.pk}: {subject}",
        "proposeUrl": url_of(stream.solution, "propose_columns"),
    }
    about = stream if stream.pk else stream.solution
    title = f'Edit "{stream}"' if stream.pk else f"Add {stream.type}"
    return show(request, "runs/editor.html", about, title=title, setup=setup, back=url_of(about))


def propose_columns(request: HttpRequest, solution: Solution) -> HttpResponse:
    def propose(sampled: Sampled) -> Json:
        source = from_form(sampled.source, Shapes(solution).of_section("sources"), "", [])
        return {"columns": list(previews.propose_columns(solution, source, by=actor_of(request)).items())}

    return _answered(request, Sampled, propose)


def _answered(request: HttpRequest, model: type[Asked], answer: Callable[[Asked], Json]) -> JsonResponse:
    """A refusal is an answer like any other: the editor asks in order to hear of them."""
    faults: list[Fault] = []
    try:
        check_size(body := parse_json(request.read(MOST_BYTES + 1)))
        if (question := validated(model, body, "", faults)) is None:
            raise Invalid(faults)
        return JsonResponse(answer(question))
    except Declined as declined:
        return JsonResponse({"refused": str(declined)})


def _answer(request: HttpRequest, stream: Stream, question: Question) -> Json:
    drafted = Drafted(question.draft, stream.solution, stream.type)
    match question.action:
        case "link":
            return {"refused": drafted.why_not_link(*question.link)}
        case "preview":
            return _preview(request, stream, drafted, question.element)
        case "save":
            return _save(request, stream, drafted, question.draft)
    return drafted.review()


def _preview(request: HttpRequest, stream: Stream, drafted: Drafted, key: int) -> Json:
    if reason := drafted.why_not_preview(key):
        raise Refused(reason)
    found = previews.preview(
        stream.solution,
        drafted.definition,
        drafted.id_of.get(key, ""),
        by=actor_of(request),
        stream=stream if stream.pk else None,
        renames=drafted.renames,
    )
    return {
        "columns": list(found.columns.items()),
        "records": [[record[name] for name in found.columns] for record in found.records],
        "rejects": [
            [each.element, each.file, each.line, each.reason, each.raw or _in_a_line(each.record)]
            for each in found.rejects
        ],
    }


def _in_a_line(record: dict[str, str | None]) -> str:
    return ", ".join(f"{name}: {value}" for name, value in record.items() if value is not None)


def _save(request: HttpRequest, stream: Stream, drafted: Drafted, draft: Draft) -> Json:
    review, by = drafted.review(), actor_of(request)
    if not stream.pk:
        review["faults"] += drafted.placed(_name_faults(draft.name, stream.solution_id))
    if review["faults"]:
        return {**review, "refused": "Nothing was saved. Mend the faults, then save again."}
    if not stream.pk:
        stream, changed = create_stream(stream.solution, draft.name, drafted.definition, by=by), True
    else:
        try:
            changed = change_stream(stream, drafted.definition, by=by, based_on=draft.based_on, renames=drafted.renames)
        except Refused as refusal:
            if draft.based_on == stream.version:
                raise
            theirs = f"{url_of(stream, 'versions/compare')}?from={draft.based_on}&to={stream.version}"
            return {"refused": str(refusal), "conflict": {"version": stream.version, "url": theirs}}
    messages.success(request, f'Saved "{stream}" as version {stream.version}.' if changed else "Nothing had changed.")
    return {"saved": url_of(stream)}


def _name_faults(name: str, solution_id: int) -> list[Fault]:
    try:
        free_job_name(name, solution_id)
    except Invalid as invalid:
        return invalid.faults
    except Refused as refusal:
        return [Fault("name", str(refusal))]
    return []


register(Editor(PIPELINE, "Pipeline", "Reads records, works on them and writes them.", editor, order=10))
register(
    Editor(
        COMMAND,
        "Command",
        "Runs a batch program in the solution's folder.",
        editor,
        icon="server",
        permission="define_commands",
        order=20,
    )
)
add(Solution, Page("propose_columns", propose_columns, role=Role.EDITOR, methods=("POST",)))
