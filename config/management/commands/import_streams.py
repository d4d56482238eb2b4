import sys
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from config.management.base import HeadraceCommand
from streams.definitions.access import COMMAND_LINE
from streams.definitions.document import OnConflict
from streams.definitions.errors import Invalid
from streams.definitions.importing import import_document
from streams.definitions.limits import MOST_BYTES, parse_json


class Command(HeadraceCommand):
    help = "Import all of a document, or none of it."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="The document, or - for standard input.")
        parser.add_argument("--on-conflict", choices=[choice.value for choice in OnConflict], default="fail")
        parser.add_argument("--dry-run", action="store_true", help="Show the changes, and make none.")

    def handle(self, *args: Any, file: str, on_conflict: str, dry_run: bool, **options: Any) -> None:
        try:
            with sys.stdin.buffer if file == "-" else Path(file).open("rb") as source:
                content = source.read(MOST_BYTES + 1)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
        try:
            done = import_document(
                parse_json(content), by=COMMAND_LINE, on_conflict=OnConflict(on_conflict), dry_run=dry_run
            )
        except Invalid as error:
            raise CommandError(f"Nothing was imported.\n{error}") from None
        for change in done.changes:
            self.stdout.write(str(change))
        counted = f"{len(done.changes):,} change{'' if len(done.changes) == 1 else 's'}"
        ending = "would be made. Nothing was imported." if dry_run else f"made. Its files are in {done.solution.folder}"
        self.stdout.write(f'"{done.solution}": {counted} {ending}')
