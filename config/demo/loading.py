from pathlib import Path

from django.db import transaction

from config.demo.inputs import write_inputs
from streams.definitions.access import SERVICE
from streams.definitions.importing import import_document
from streams.definitions.limits import parse_json
from streams.definitions.models import Activity, Solution
from streams.runs.operations import today

NAME = "Demo billing"


@transaction.atomic
def load_demo() -> None:
    """Only once, so that a demo that someone has changed, renamed or deleted stays as they left it."""
    created = Activity.objects.filter(subject_type="solution", action="created", subject=NAME)
    if created.exists() or Solution.objects.filter(name=NAME).exists():
        return
    document = parse_json(Path(__file__).with_name("billing.json").read_bytes())
    write_inputs(import_document(document, by=SERVICE).solution.folder, today())
