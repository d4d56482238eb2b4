from typing import Any

from django.core.management import CommandError, CommandParser

from config.management.base import HeadraceCommand, find_job, find_solution
from streams.definitions.access import COMMAND_LINE
from streams.definitions.document import as_text, export_document
from streams.definitions.models import Stream


class Command(HeadraceCommand):
    help = "Print the document of a solution, or of one of its streams."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("solution")
        parser.add_argument("--stream", metavar="NAME", help="Only this stream, and what it needs.")

    def handle(self, *args: Any, solution: str, stream: str | None, **options: Any) -> None:
        found = find_solution(solution)
        only = None if stream is None else Stream.objects.filter(pk=find_job(found, stream).pk).first()
        if stream is not None and only is None:
            raise CommandError(f'"{stream}" is a group. Export the whole solution to get its groups.')
        self.stdout.write(as_text(export_document(found, only, by=COMMAND_LINE)), ending="")
