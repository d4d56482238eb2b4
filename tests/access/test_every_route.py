import re
from html import unescape

from django.contrib.auth.models import User

from streams.definitions.api.routing import routes as api_routes
from streams.definitions.models import Member, Role
from tests.access import world
from tests.access.routes import EDITOR, LOGIN, MORE, NEEDS, NOTHING, VIEWER, Need
from tests.access.walking import Visitor, all_routes

OURS, THEIRS = "quince", "zebrawood"
# These say "not found", or "not yet", to those who may use them too.
FINDS_NOTHING = {
    "GET /api/anything_else/",
    "GET /healthz",
    "GET /api/streams/#/schedule/",
    "DELETE /api/solutions/#/file/",
    "POST /admin/definitions/solution/#/files/delete/",
}
# These redirect everybody to a page that is walked as well.
LEADS_ON = {("", "logout"), ("auth/user", "#"), ("auth/group", "#"), ("runs/step", "."), ("runs/ledgerline", ".")}
FILTERS_BY_ID = {"solution": "solutions", "stream": "streams", "group": "groups", "job": "groups", "run": "runs"}
FILTERS_BY_ID |= {"source": "publishing-sources", "subject_id": "streams"}


def test_every_route_is_known():
    found = {route.key for route in all_routes()}
    unknown, gone = sorted(found - NEEDS.keys()), sorted(NEEDS.keys() - found)
    assert not unknown, f"Say in tests/access/routes.py who may use these: {unknown}"
    assert not gone, f"These have gone: {gone}"


def test_each_role_gets_what_it_should_from_every_route_and_nothing_of_another_solution(db, home):
    ours, theirs = world.build(OURS), world.build(THEIRS)
    visitors = {NOTHING: Visitor(), LOGIN: Visitor(User.objects.create_user("outsider", is_staff=True))}
    for role in Role:
        user = User.objects.create_user(role.name.lower(), is_staff=True)
        Member.objects.create(solution=ours["solutions"], user=user, role=role)
        visitors[Need(role)] = Visitor(user)
    visitors[MORE] = Visitor(User.objects.create_superuser("root"))
    faults = []
    for route in all_routes():
        found = [*walk(route, visitors, ours), *walk_next_door(route, visitors[EDITOR], ours, theirs)]
        if (route.method, route.rest) == ("GET", ".") and route.thing in theirs and NEEDS[route.key] < MORE:
            found += use_list(route, visitors, ours, theirs)
        faults += [f"{route} {fault}" for fault in found]
    assert not faults, "\n".join(faults)


def walk(route, visitors, ours):
    need = NEEDS[route.key]
    for level, visitor in visitors.items():
        # The superuser only shows that a route works which nobody else may use.
        if level < MORE or (need == MORE and route.thing):
            reply = visitor.visit(route, ours)
            faults = [*(allowed if level >= need else refused)(route, reply)]
            faults += shown(route, reply, *[THEIRS] * (level < MORE), *[OURS] * (level < VIEWER))
            yield from (f"as {visitor.name}: {fault}" for fault in faults)


def walk_next_door(route, editor, ours, theirs):
    is_about_one = (route.url(ours), route.body(ours)) != (route.url(theirs), route.body(theirs))
    if NEEDS[route.key] >= VIEWER and is_about_one:
        reply = editor.visit(route, theirs)
        faults = [*shown(route, reply, THEIRS), *["writes"] * reply.wrote]
        if "#" in route.path and NEEDS[route.key] < MORE and reply.status != 404:
            faults.append(f"is found ({reply.status})")
        yield from (f"for another solution: {fault}" for fault in faults)


def use_list(route, visitors, ours, theirs):
    url, editor = route.url(theirs), visitors[EDITOR]
    page = visitors[MORE].send("GET", url)
    assert THEIRS in page.text or page.status == 302, f"{url} has nothing that could leak."
    for query in searches_and_filters(route, page.text, theirs):
        reply = editor.send("GET", url + query)
        if reply.status >= 500 or (THEIRS not in query and THEIRS in reply.text):
            yield f"{query} gives {reply.status}, or shows the other solution"
    menu = re.search(r'<select name="action".*?</select>', page.text, re.DOTALL)
    for action in re.findall(r'<option value="(\w+)"', menu[0]) if menu else ():
        for visitor, things in ((visitors[VIEWER], ours), (editor, theirs)):
            reply = visitor.submit(url, action=action, index=0, _selected_action=things[route.thing].pk)
            if reply.wrote or reply.status >= 500 or THEIRS in reply.text:
                yield f"lets {visitor.name} {action} a selection ({reply.status})"


def searches_and_filters(route, page, theirs):
    if route.site == "admin":
        links = sorted({unescape(query) for query in re.findall(r'(?:href|value)="(\?[^"]+)"', page)})
        # One link of each filter. The last is that of the newer solution.
        return [f"?q={THEIRS[:-1]}", *{query.partition("=")[0]: query for query in links}.values()]
    filters = api_routes[f"{route.thing}/"]["GET"].query_shape.model_fields
    return [f"?{name}={theirs[thing].pk}" for name, thing in FILTERS_BY_ID.items() if name in filters]


def allowed(route, reply):
    logs_out = route.rest == "logout"
    if (reply.to_login and not logs_out) or reply.status in (401, 403, 500):
        yield f"is not let in ({reply.status})"
    if reply.status == 404 and str(route) not in FINDS_NOTHING:
        yield "finds nothing"


def refused(route, reply):
    unknown_id = reply.status == 400 and re.search(r"There is no (solution|correction) \d", reply.text)
    leads_on = reply.status == 302 and (route.thing, route.rest) in LEADS_ON
    if not (reply.to_login or reply.status in (401, 403, 404, 405) or unknown_id or leads_on):
        yield f"is let in ({reply.status})"
    if reply.wrote:
        yield "writes"


def shown(route, reply, *words):
    # A refused import repeats the name that it was given.
    text = re.sub(r"Solution \w+", "", reply.text) if route.thing == "import" else reply.text
    return [f"shows {found[0]!r}" for word in words if (found := re.search(f".{{0,40}}{word}.{{0,20}}", text))]
