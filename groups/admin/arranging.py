"""Create group and Edit: one page on which streams are chosen and put in order."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect

from groups import operations
from groups.models import Group
from streams.definitions.admin.controls import report
from streams.definitions.admin.editors import choose_solution, solutions_to_add_to
from streams.definitions.admin.pages import actor_of, reporting, show, url_of, way_back
from streams.definitions.models import LONGEST_NAME, Role, Solution, Stream


class GroupForm(forms.Form):
    name = forms.CharField(max_length=LONGEST_NAME)
    streams = forms.Field(required=False, widget=forms.MultipleHiddenInput)
    based_on = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, request: HttpRequest, solution: Solution, initial: dict[str, Any]) -> None:
        super().__init__(request.POST if request.method == "POST" else None, initial=initial, label_suffix="")
        streams = Stream.objects.filter(solution=solution).defer("definition")
        self.known = {str(stream.pk): stream for stream in streams.select_related("membership", "schedule")}

    def chosen(self) -> list[Stream]:
        return [self.known[key] for key in dict.fromkeys(map(str, self["streams"].value() or ())) if key in self.known]

    def clean_streams(self) -> list[Stream]:
        if any(key not in self.known for key in self.cleaned_data["streams"] or ()):
            raise forms.ValidationError("One of the streams has been deleted, or is not in this solution.")
        return self.chosen()

    def others(self, group: Group | None) -> list[tuple[str, str, str]]:
        """The streams that Add streams lists, each with the reason why it cannot join, if there is one."""
        chosen, own = set(self.chosen()), group.pk if group else None
        free = (
            each for each in self.known.values() if not hasattr(each, "membership") or each.membership.group_id == own
        )
        return [(str(stream.pk), stream.name, _hindrance(stream)) for stream in free if stream not in chosen]


def _hindrance(stream: Stream) -> str:
    if hasattr(stream, "membership"):
        return ""
    return "has a schedule" if hasattr(stream, "schedule") else "unfinished" if stream.gaps else ""


def from_selection(request: HttpRequest, chosen: QuerySet[Stream]) -> HttpResponse:
    back = way_back(request, request.get_full_path())
    streams = list(chosen.defer("definition")[: operations.MOST_STREAMS + 1])
    if not 2 <= len(streams) <= operations.MOST_STREAMS:
        messages.error(request, f"Select at least two streams, and at most {operations.MOST_STREAMS}.")
    elif len({stream.solution_id for stream in streams}) > 1:
        messages.error(request, "All streams of a group must belong to one solution.")
    elif not actor_of(request).may(Role.EDITOR, streams[0].solution_id):
        messages.error(request, "This needs the editor role in the solution.")
    else:
        left = dict(operations.why_not_join(None, streams))
        report(request, "", left)
        joining = "&".join(f"streams={stream.pk}" for stream in streams if stream not in left)
        return HttpResponseRedirect(f"{url_of(streams[0].solution, 'create_group')}?{joining}")
    return HttpResponseRedirect(back)


def add_view(request: HttpRequest) -> HttpResponse:
    solutions = solutions_to_add_to(request)
    if len(solutions) != 1:
        return choose_solution(request, Group, "Create group", solutions)
    return create_view(request, solutions[0])


def create_view(request: HttpRequest, solution: Solution) -> HttpResponse:
    form = GroupForm(request, solution, {"streams": request.GET.getlist("streams")})
    if form.is_valid():
        with reporting(form):
            data = form.cleaned_data
            group = operations.create_group(solution, data["name"], data["streams"], by=actor_of(request))
            messages.success(request, f'Created the group "{group}".')
            return HttpResponseRedirect(url_of(solution))
    context = {"title": "Create group", "others": form.others(None), "back": url_of(solution), "verb": "Create"}
    return show(request, "console/arrange.html", solution, form=form, **context)


def edit_view(request: HttpRequest, group: Group) -> HttpResponse:
    order = list(group.memberships.values_list("stream", flat=True))
    stored, back = ",".join(map(str, order)), way_back(request, url_of(group))
    form = GroupForm(request, group.solution, {"name": group.name, "streams": order, "based_on": stored})
    if form.is_valid() and form.cleaned_data["based_on"] not in ("", stored):
        names = ", ".join(form.known[str(pk)].name for pk in order)
        form.add_error(None, f"Someone has changed this group meanwhile, to: {names}. Save again to replace that.")
        form.data = request.POST.copy()
        form.data["based_on"] = stored
    if form.is_valid():
        with reporting(form):
            operations.edit_group(group, form.cleaned_data["name"], form.cleaned_data["streams"], by=actor_of(request))
            messages.success(request, f'Saved "{group}".')
            return HttpResponseRedirect(back)
    locked = operations.order_is_locked(group)
    if locked and form.is_bound:
        form.data = request.POST.copy()
        form.data.setlist("streams", list(map(str, order)))
    context = {"title": f'Edit "{group}"', "others": form.others(group), "back": back, "verb": "Save"}
    return show(request, "console/arrange.html", group, form=form, locked=locked and operations.ORDER_LOCKED, **context)
