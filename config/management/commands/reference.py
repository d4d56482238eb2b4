from typing import Any

from django.core.management import CommandParser

from config.management.base import HeadraceCommand
from config.reference.elements import elements_page
from config.reference.schema import document_schema
from streams.definitions.document import as_text


class Command(HeadraceCommand):
    help = "Print the JSON Schema of the export document, or the reference page of the elements."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("part", choices=["schema", "elements"])

    def handle(self, *args: Any, part: str, **options: Any) -> None:
        self.stdout.write(as_text(document_schema()) if part == "schema" else elements_page(), ending="")
