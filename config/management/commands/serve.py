import secrets
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import CommandParser, call_command

from config.management.base import HeadraceCommand, needs_migrating
from config.service import web, work
from config.service.supervisor import Supervisor
from streams.definitions.models import DEFAULT_POOL


class Command(HeadraceCommand):
    help = "Migrate, then run the web server and the workers until stopped."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--port", type=int, default=8000, metavar="N")
        parser.add_argument("--host", default="127.0.0.1", help="The address to listen on.")
        parser.add_argument("--demo", action="store_true", help="Load the demo solution, if it was never loaded.")

    def handle(self, *args: Any, host: str, port: int, demo: bool, **options: Any) -> None:
        listener = web.listen(host, port)
        if needs_migrating():
            call_command("migrate", interactive=False, verbosity=0)
        if demo:
            from config.demo.loading import load_demo

            load_demo()
        address = settings.PUBLIC_URL or f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        settings.BASE_URL = address
        lines = [f"Headrace is at {address}/ (Ctrl-C stops it).", *_first_user()]
        tasks = {"web": web.task(listener), **work.tasks_of(DEFAULT_POOL, settings.WORKERS)}
        Supervisor(tasks).run(lambda: self._announce(lines))

    def _announce(self, lines: list[str]) -> None:
        self.stdout.write("\n".join(lines))
        self.stdout.flush()


def _first_user() -> list[str]:
    if User.objects.filter(is_superuser=True).exists() or User.objects.filter(username="admin").exists():
        return []
    password = secrets.token_urlsafe(15)
    User.objects.create_superuser("admin", password=password)
    return [f"Log in as admin, with the password {password}", "It is shown only this once."]
