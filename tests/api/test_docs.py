import json
import re
from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from jsonschema import Draft202012Validator

from config.reference.schema import document_schema
from streams.definitions.api.routing import routes
from tests.installation import PROJECT
from tests.pages import follow

DOCS = PROJECT / "docs"


@pytest.mark.parametrize(("part", "file"), [("schema", "document.schema.json"), ("elements", "elements.md")])
def test_the_generated_pages_are_current(part, file):
    call_command("reference", part, stdout=(printed := StringIO()))
    is_current = (DOCS / file).read_text() == printed.getvalue()
    assert is_current, f"Run: python manage.py reference {part} > docs/{file}"


def test_the_schema_takes_the_shipped_documents_and_no_unknown_key():
    Draft202012Validator.check_schema(document_schema())
    validator = Draft202012Validator(document_schema())
    for file in [*DOCS.glob("examples/*.json"), PROJECT / "config/demo/billing.json"]:
        validator.validate(document := json.loads(file.read_text()))
        document["streams"][0]["colour"] = "red"
        assert not validator.is_valid(document)


def test_the_page_names_every_route(api):
    assert api.get("schema/")["paths"].keys() == {"/api/" + re.sub(r"<int:(\w+)>", r"{\1}", at) for at in routes}
    named = {word for code in re.findall(r"`([^`\n]+/)`", (DOCS / "rest.md").read_text()) for word in code.split("/")}
    assert {word for at in routes for word in at.split("/") if "<" not in word} <= named


@pytest.mark.parametrize("solution", [None])  # The page creates its own.
def test_the_curl_examples_print_what_they_say(home, service, tmp_path):
    User.objects.create_superuser("admin")
    service.serve()
    variables = {name: service.environment[name] for name in ("HEADRACE_HOME", "DATABASE_URL")}
    assert follow(DOCS / "rest.md", tmp_path, **variables, SERVER=service.url) == 7
