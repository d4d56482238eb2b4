from typing import Any

from django.core.management import CommandError

from config.management.base import HeadraceCommand
from notifications.chores import do_all_once
from notifications.models import Message


class Command(HeadraceCommand):
    help = "Send the mail and webhook posts that are due, as a worker does all the time. Exit 1 if any are left."

    def handle(self, *args: Any, **options: Any) -> None:
        do_all_once()
        if oldest := Message.objects.unsent().last():
            left = Message.objects.unsent().count()
            raise CommandError(f"Left in the outbox: {left:,}. The oldest is to {oldest.recipient}. {oldest.reason}")
