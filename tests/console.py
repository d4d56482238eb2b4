"""Reads and uses the console's pages through Django's test client."""

import re
from html import unescape

from django.contrib.messages import get_messages
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils.html import strip_tags

from streams.definitions.admin.pages import list_url, url_of


def browsing(actor):
    client = Client()
    client.force_login(actor.user)
    return client


def words(html):
    return " ".join(unescape(strip_tags(html.replace("<", " <"))).split())


def content(response):
    assert response.status_code == 200
    return response.content.decode().partition("<main")[2].partition(">")[2].partition("</main>")[0]


def text_of(response):
    return words(content(response))


def read(client, url):
    return text_of(client.get(url))


def offered(client, subject):
    """The labels of the buttons beside the object's name, and in their menu."""
    heading = re.split(r'<nav class="tabs"|<div id="summary"', content(client.get(url_of(subject))))[0]
    return {words(face) for face in re.findall(r'class="(?:button|item)[^>]*>(.*?)</(?:a|button)>', heading)} - {""}


def use(client, subject, control, **data):
    return client.post(url_of(subject, f"do/{control}"), {"confirmed": "yes", **data})


def use_on_many(client, subjects, control, **data):
    chosen = {"action": control, "index": 0, "_selected_action": [subject.pk for subject in subjects]}
    return client.post(list_url(type(subjects[0])), {**chosen, **data})


def said(response):
    """The messages that wait for the next page."""
    assert response.status_code == 302, text_of(response)
    return " ".join(map(str, get_messages(response.wsgi_request)))


def count_queries(client, url):
    with CaptureQueriesContext(connection) as queries:
        assert client.get(url, follow=True).status_code == 200
    return len(queries)
