from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from config.management.base import HeadraceCommand, needs_migrating
from config.service import work
from config.service.supervisor import Supervisor
from streams.definitions.models import DEFAULT_POOL, POOL_NAME


class Command(HeadraceCommand):
    help = "Run workers for one pool until stopped."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--pool", metavar="NAME", default=DEFAULT_POOL)

    def handle(self, *args: Any, pool: str, **options: Any) -> None:
        if not POOL_NAME.fullmatch(pool):
            raise CommandError("A pool's name has 1 to 60 letters, digits, dashes or underscores.")
        if needs_migrating():
            raise CommandError("The database is not set up for this version of Headrace. Run `migrate` first.")
        Supervisor(work.tasks_of(pool, settings.WORKERS)).run(lambda: self._announce(pool))

    def _announce(self, pool: str) -> None:
        self.stdout.write(f'Working for the pool "{pool}", {settings.WORKERS} runs at a time. Ctrl-C stops.')
        self.stdout.flush()
