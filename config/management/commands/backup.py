import sqlite3
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils import timezone

from config.backup import back_up
from config.management.base import HeadraceCommand


class Command(HeadraceCommand):
    help = "Copy the database, the secret key and all solutions' files, even while Headrace runs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", nargs="?", type=Path, help="A new folder. By default a dated one, here.")

    def handle(self, *args: Any, folder: Path | None, **options: Any) -> None:
        folder = folder or Path(f"headrace-backup-{timezone.now():%Y%m%d-%H%M%S}")
        try:
            back_up(folder.absolute())
        except (OSError, sqlite3.Error) as error:
            raise CommandError(f"No backup was made: {error}") from None
        self.stdout.write(f"Backed up to {folder}. To restore, start Headrace with a copy of it as HEADRACE_HOME.")
