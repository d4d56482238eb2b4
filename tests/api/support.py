"""Calls the API through Django's test client, as a program with a token does."""

import json

from django.contrib.auth.models import Permission, User
from django.test import Client

from streams.definitions.access import COMMAND_LINE
from streams.definitions.tokens import create_token


class Api:
    """Each method gives the reply's JSON, and fails unless the status is the expected one."""

    def __init__(self, user):
        self.user = getattr(user, "user", user)
        self.token = create_token(self.user, "Tests", by=COMMAND_LINE)[1]
        self.client = Client(headers={"Authorization": f"Token {self.token}"})

    def send(self, method, path, body=None, **headers):
        content = body if isinstance(body, str | bytes) else "" if body is None else json.dumps(body)
        url = path if path.startswith(("/", "http")) else f"/api/{path}"
        return self.client.generic(method, url, content, "application/json", headers=headers)

    def call(self, method, path, body=None, status=None, **headers):
        reply = self.send(method, path, body, **headers)
        assert reply.status_code in ([status] if status else (200, 201, 204)), (reply.status_code, reply.content)
        return reply.json() if reply.content else None

    def get(self, path, status=None):
        return self.call("GET", path, status=status)

    def post(self, path, body=None, status=None, **headers):
        return self.call("POST", path, body, status, **headers)

    def put(self, path, body=None, status=None):
        return self.call("PUT", path, body, status)

    def patch(self, path, body=None, status=None):
        return self.call("PATCH", path, body, status)

    def delete(self, path, status=None):
        return self.call("DELETE", path, status=status)

    def all(self, path):
        found = []
        while path:
            page = self.get(path)
            found, path = found + page["results"], page["next"]
        return found

    def names(self, path):
        return [row["name"] for row in self.all(path)]

    def one(self, path):
        (row,) = self.all(path)
        return row

    def faults(self, method, path, body=None):
        return {fault["place"]: fault["message"] for fault in self.call(method, path, body, 400)["faults"]}


def superuser_api():
    return Api(User.objects.create_superuser("root"))


def permit(user, *codenames):
    user.user_permissions.add(*Permission.objects.filter(codename__in=codenames))
