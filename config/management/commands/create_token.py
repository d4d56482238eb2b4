from typing import Any

from django.contrib.auth.models import User
from django.core.management import CommandError, CommandParser

from config.management.base import HeadraceCommand
from streams.definitions.access import COMMAND_LINE
from streams.definitions.tokens import create_token


class Command(HeadraceCommand):
    help = "Print a new API token, which has the user's rights. It is shown only this once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")
        parser.add_argument("--name", default="Command line", help="What the token is for.")
        parser.add_argument("--days", type=int, metavar="N", help="Let it expire after so many days.")

    def handle(self, *args: Any, username: str, name: str, days: int | None, **options: Any) -> None:
        user = User.objects.filter(username=username).first()
        if user is None:
            raise CommandError(f'There is no user named "{username}". Add one in the admin, or with createsuperuser.')
        self.stdout.write(create_token(user, name, days=days, by=COMMAND_LINE)[1])
