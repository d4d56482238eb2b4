"""What holds for every list of the console, including those that are added later."""

import re
from collections import ChainMap

from django.contrib.auth.models import User

from streams.definitions.access import COMMAND_LINE, Actor
from streams.definitions.admin.pages import url_of
from streams.definitions.members import set_member
from streams.definitions.models import Role
from streams.definitions.streams import change_stream
from streams.definitions.tokens import create_token
from tests.access import world
from tests.console import browsing, count_queries
from tests.support import load, run_to_end, write


def queries_behind(client, url, navigation):
    """For each link of the page's navigation that has this label."""
    links = re.search(f'<nav [^>]*aria-label="{navigation}.*?</nav>', client.get(url).content.decode(), re.DOTALL)[0]
    return {url: count_queries(client, url) for url in re.findall('<a href="([^"]*)"', links)}


def test_every_list_in_the_navigation_takes_as_many_queries_for_more_rows(db, home):
    actor = Actor("test", User.objects.create_user("editor", is_staff=True))
    client, counts = browsing(actor), []
    for word in ("quince", "zebrawood"):
        set_member(world.build(word)["solutions"], actor.user, Role.EDITOR, by=COMMAND_LINE)
        create_token(actor.user, word, by=actor)
        counts.append(queries_behind(client, "/admin/", "Main"))
    assert len(counts[0]) > 12
    assert counts[1] == counts[0]


def test_every_tab_takes_as_many_queries_for_more_rows(admin_client, home):
    things, counts = world.build("quince"), []
    solution, stream = things["solutions"], things["streams"]
    subjects = [solution, stream, things["groups"], things["publishing-sources"]]
    for word in ("rowan", "zebrawood"):
        load(solution.name, **world.definitions(word), on_conflict="replace")
        write(solution, f"quince-{word}.csv", f"account,amount\n{word},1\n{word},{word}\n")
        source = {**stream.definition["sources"][0], "path": f"quince-{word}.csv"}
        change_stream(stream, {**stream.definition, "sources": [source]}, by=COMMAND_LINE)
        assert run_to_end(things["groups"]).steps.filter(status="succeeded").exists()
        set_member(solution, User.objects.create_user(word), Role.VIEWER, by=COMMAND_LINE)
        counts.append(dict(ChainMap(*(queries_behind(admin_client, url_of(each), "Pages of") for each in subjects))))
    assert counts[1] == counts[0]
