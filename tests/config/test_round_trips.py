"""Export and import, across all sections of the document."""

import json

from django.db import transaction
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from config.reference.schema import document_schema
from streams.definitions.access import COMMAND_LINE
from streams.definitions.document import as_text, export_document
from streams.definitions.importing import import_document
from streams.definitions.limits import parse_json
from streams.definitions.models import Solution
from tests.config.every_field import EVERY_FIELD, chain, file
from tests.support import document

MODELS = document_schema()["$defs"]
# Objects whose order of keys is the order of columns.
ORDERED = ("columns", "set", "measures")


def through_an_empty_database(text):
    assert not Solution.objects.exists()
    with transaction.atomic():
        solution = import_document(parse_json(text), by=COMMAND_LINE).solution
        exported = as_text(export_document(solution, by=COMMAND_LINE))
        assert import_document(parse_json(exported), by=COMMAND_LINE, on_conflict="replace").changes == []
        transaction.set_rollback(True)
    return exported


def comparable(value, key=None):
    if isinstance(value, dict):
        return list(value.items()) if key in ORDERED else {key: comparable(each, key) for key, each in value.items()}
    return [comparable(each) for each in value] if isinstance(value, list) else value


def keys_in(value, schema, model="Document"):
    """Each model of the schema that a value holds, with each key that it sets to something other than the default."""
    for each in schema.get("anyOf", ()):
        if Draft202012Validator({**each, "$defs": MODELS}).is_valid(value):
            yield from keys_in(value, each)
    if name := schema.get("$ref", "").rpartition("/")[2]:
        yield from keys_in(value, MODELS[name], name)
    for item in value if isinstance(value, list) else ():
        yield from keys_in(item, schema.get("items", {}))
    for key, member in value.items() if isinstance(value, dict) else ():
        of_any_key = [*schema.get("patternProperties", {}).values(), schema.get("additionalProperties") or {}][0]
        field = schema.get("properties", {}).get(key, of_any_key)
        yield from [(model, key)] * (member != field.get("default"))
        yield from keys_in(member, field)


def test_v9_every_field_off_its_default_survives_export_and_import(db, home):
    models = {**MODELS, "Document": document_schema()}
    every_key = {(name, key) for name, model in models.items() for key in model.get("properties", ())}
    never_exported = {("NotificationGroupEntry", "webhook")}
    unused = every_key - set(keys_in(EVERY_FIELD, document_schema()))
    assert unused == never_exported, "Set each new option somewhere in tests/config/every_field.py."
    exported = through_an_empty_database(as_text(EVERY_FIELD))
    assert comparable(json.loads(exported)) == comparable(EVERY_FIELD)
    assert through_an_empty_database(exported) == exported


def test_each_streams_export_can_be_imported_alone(db, home):
    with transaction.atomic():
        solution = import_document(EVERY_FIELD, by=COMMAND_LINE).solution
        exports = [
            export_document(solution, job.stream, by=COMMAND_LINE) for job in solution.jobs.filter(kind="stream")
        ]
        transaction.set_rollback(True)
    for exported in exports:
        assert through_an_empty_database(as_text(exported)) == as_text(exported)
    named = {each["streams"][0]["name"]: [entry["name"] for entry in each.get("connections", ())] for each in exports}
    assert (named["A files"], named["G command"], named["I publish"]) == (["s3", "sftp"], ["web"], ["postgres"])


def test_a_copy_of_everything_leaves_the_original_as_it_is(db, home):
    import_document(EVERY_FIELD, by=COMMAND_LINE)
    changes = import_document(EVERY_FIELD, by=COMMAND_LINE, on_conflict="copy").changes
    assert {(change.action, change.name[-4:]) for change in changes} == {("create", " (2)")}


def in_order(entries):
    return sorted(entries, key=lambda entry: (entry["name"].casefold(), entry["name"]))


def some(required=(), **optional):
    return st.fixed_dictionaries({key: st.just(value) for key, value in dict(required).items()}, optional=optional)


def one(*values):
    return st.sampled_from(values)


TEXT = st.text(st.characters(exclude_categories=("Cs",), exclude_characters="\0"), min_size=1, max_size=8)
NAME = st.text(st.characters(categories=("L", "M", "N", "P", "S")) | one(*"aA \"'\\"), min_size=1, max_size=6)
NAME = NAME.map(str.strip).filter(bool)
COLUMNS = st.lists(st.text('abzéß_ 1"', min_size=1, max_size=4).map("c{}x".format), min_size=1, max_size=4, unique=True)
TYPE = one("text", "integer", "decimal(10,5)", "float", "boolean", "date", "timestamp")
EXPRESSION = TEXT.map(lambda text: "a <> '{}'".format(text.replace("'", "''")))
ZONE = one("Europe/Berlin", "America/Chicago")
EVERY = st.integers(1, 1000)
SCHEDULE = st.one_of(
    st.fixed_dictionaries({"unit": one("minute", "hour", "day"), "every": EVERY}, optional={"time_zone": ZONE}),
    some({"unit": "week", "every": 1}, at=one("00:01", "23:59"), weekdays=one(["tue"], ["mon", "sun"])),
    some({"unit": "month", "every": 2}, day=st.integers(2, 31) | one("last"), hold=one(False)),
    some({"cron": "0 3 * * *"}, start=one("2030-01-01", "2030-01-01T08:15"), end=one("2040-02-29")),
)
OPTIONS = some(pool=one("a", "B-2"), retries=st.integers(1, 100), timeout_seconds=EVERY, time_zone=ZONE)


def for_columns(values):
    return COLUMNS.flatmap(lambda names: st.fixed_dictionaries(dict.fromkeys(names, values)))


SOURCE = some(
    file("in/*.csv"), columns=for_columns(TYPE), null_values=st.lists(TEXT, min_size=1), decimal=one(",", ".")
)
PROCESS = st.one_of(
    st.fixed_dictionaries({"kind": one("filter"), "where": EXPRESSION}),
    st.fixed_dictionaries({"kind": one("map"), "set": for_columns(EXPRESSION)}, optional={"keep": COLUMNS}),
    st.fixed_dictionaries({"kind": one("deduplicate"), "key": COLUMNS}),
    st.fixed_dictionaries({"kind": one("aggregate"), "by": COLUMNS}),
    st.builds(lambda check, text: {"kind": "validate", "rules": [{"check": check, "message": text}]}, EXPRESSION, TEXT),
)
TARGET = one(file("out/{run}.parquet"), file("ü.csv", separator=";"))
DEFINITION = st.one_of(
    st.builds(lambda a, b, c: chain("", a, *b, target=c), SOURCE, st.lists(PROCESS, max_size=3), TARGET),
    st.fixed_dictionaries({"command": st.lists(TEXT, min_size=1, max_size=3)}),
    some({"publish": "all"}, max_rejects=st.integers(0, 10**15) | one("0.5%", "100%")),
)


@st.composite
def documents(draw):
    """As an export has them, but for the order of streams."""
    group, *names = draw(st.lists(NAME, min_size=2, max_size=6, unique=True))
    grouped = names[: draw(one(0, 2, 3))] if len(names) > 2 else []
    streams = [{**draw(DEFINITION), **draw(OPTIONS), "name": name} for name in names]
    for stream in streams[len(grouped) :]:
        stream |= draw(some(schedule=SCHEDULE))
    listening = [{"to": draw(one(*names)), "events": draw(one(["failed"], ["failed", "recovered"]))}]
    sections = {
        "groups": [{"name": group, "streams": grouped, **draw(some(schedule=SCHEDULE))}] * bool(grouped),
        "notification_groups": draw(st.lists(some({"name": draw(NAME)}, subscriptions=st.just(listening)), max_size=1)),
        "connections": in_order({"name": name, "url": "sqlite:///a.db"} for name in draw(st.sets(NAME, max_size=3))),
        "publishing": draw(some(sources=SOURCE.map(lambda source: [{"name": "usage", "source": source}]))),
    }
    return document(draw(NAME), streams=streams, **{key: part for key, part in sections.items() if part})


@seed(7)
@settings(max_examples=20, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(drawn=documents())
def test_a_random_document_comes_back_as_it_went_in(db, home, drawn):
    Draft202012Validator(document_schema()).validate(drawn)
    exported = json.loads(through_an_empty_database(json.dumps(drawn)))
    assert comparable(exported) == comparable({**drawn, "streams": in_order(drawn["streams"])})
