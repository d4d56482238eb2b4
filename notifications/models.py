from datetime import datetime
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.utils import timezone

from streams.definitions.models import LONGEST_NAME, Job, Solution
from streams.engine.mail.addresses import LONGEST_ADDRESS
from streams.runs.models import Run

DEFAULT_FOLD_MINUTES = 30
DEFAULT_OVERDUE_MINUTES = 60
NO_SERVER = "No mail server is set. Set EMAIL_URL and start Headrace again."


class Kind(models.TextChoices):
    """What a notification group can hear of."""

    FAILED = "failed"
    SUCCEEDED = "succeeded"
    RECOVERED = "recovered"
    STOPPED = "stopped"
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    HELD = "held"
    OVERDUE = "overdue"
    NO_FILE = "no_file", "No file"
    NEW_CORRECTIONS = "new_corrections", "New corrections"


class NotificationGroup(models.Model):
    """A named mailing list of addresses and staff users, and perhaps a webhook."""

    solution = models.ForeignKey(Solution, models.CASCADE, related_name="notification_groups")
    name = models.CharField(max_length=LONGEST_NAME)
    emails = models.JSONField(default=list)
    users = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    # Names from an imported document that this installation had no user for. They count once it has one.
    awaited_users = models.JSONField(default=list)
    fold_minutes = models.PositiveIntegerField(default=DEFAULT_FOLD_MINUTES)
    sealed_webhook = models.TextField(blank=True, editable=False)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["solution", "name"], name="one_notification_group_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def usernames(self) -> list[str]:
        return sorted({*self.awaited_users, *(user.get_username() for user in self.users.all())})


class Subscription(models.Model):
    group = models.ForeignKey(NotificationGroup, models.CASCADE, related_name="subscriptions")
    job = models.ForeignKey(Job, models.CASCADE, null=True, related_name="subscriptions")  # None: the whole solution.
    events = models.JSONField()
    overdue_minutes = models.PositiveIntegerField(default=DEFAULT_OVERDUE_MINUTES)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["group", "job"], name="one_subscription_per_job"),
            models.UniqueConstraint(fields=["group"], condition=Q(job__isnull=True), name="one_solution_subscription"),
        ]

    def __str__(self) -> str:
        return f"{self.group} to {self.job or 'the whole solution'}"


class MailDomain(models.Model):
    """A domain to which the solution's mail targets may send records."""

    solution = models.ForeignKey(Solution, models.CASCADE, related_name="mail_domains")
    name = models.CharField(max_length=LONGEST_ADDRESS)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["solution", "name"], name="one_mail_domain_per_name")]

    def __str__(self) -> str:
        return self.name


class Attachment(models.Model):
    """It is in the database so that any machine can send it."""

    solution = models.ForeignKey(Solution, models.CASCADE, related_name="+")
    name = models.TextField()
    content = models.BinaryField()

    def __str__(self) -> str:
        return self.name


class MessageQuerySet(models.QuerySet["Message"]):
    def waiting(self) -> "MessageQuerySet":
        return self.filter(state=Message.State.WAITING)

    def unsent(self) -> "MessageQuerySet":
        return self.filter(state__in=(Message.State.WAITING, Message.State.REFUSED))

    def due(self, now: datetime) -> "MessageQuerySet":
        return self.waiting().filter(next_try_at__lte=now)


class Message(models.Model):
    """A row of the outbox: one mail to one address, or one post to a notification group's webhook."""

    class State(models.TextChoices):
        STAGED = "staged"  # A mail target's, until its step's commit is complete.
        WAITING = "waiting"
        SENT = "sent"
        REFUSED = "refused"  # For good, so it is tried again only when someone asks.
        DISCARDED = "discarded"

    solution = models.ForeignKey(Solution, models.CASCADE, related_name="+")
    key = models.UUIDField(default=uuid4, editable=False)  # The same in every try, so that a receiver knows a repeat.
    address = models.CharField(max_length=LONGEST_ADDRESS, blank=True)  # Empty for a webhook.
    group = models.ForeignKey(NotificationGroup, models.SET_NULL, null=True, related_name="+")
    # Whose address it is, if it was reached as a user's. They must still see the solution when the mail leaves.
    user_number = models.BigIntegerField(null=True)
    subject = models.TextField()
    notice = models.JSONField()
    attachment = models.ForeignKey(Attachment, models.CASCADE, null=True, related_name="messages")
    run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="+")
    stage = models.UUIDField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    state = models.CharField(max_length=10, choices=State.choices, default=State.WAITING)
    tries = models.PositiveIntegerField(default=0)
    next_try_at = models.DateTimeField(default=timezone.now)
    error = models.TextField(blank=True)
    awaits_server = models.BooleanField(default=False)  # Its last try did not get as far as the message itself.
    sent_at = models.DateTimeField(null=True)

    objects = MessageQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["state", "next_try_at"], name="message_by_state")]

    def __str__(self) -> str:
        return self.subject

    @property
    def recipient(self) -> str:
        return self.address or f'Webhook of "{self.group or "a deleted group"}"'

    @property
    def reason(self) -> str:
        """Why it has not left."""
        if self.state == Message.State.STAGED:
            return "It waits for its step's commit."
        if self.state == Message.State.WAITING and self.address and not settings.EMAIL_URL:
            return NO_SERVER
        return self.error


class Fold(models.Model):
    """A recipient has just heard of something. Until the cool-down ends, its repeats are only counted."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+")
    recipient = models.CharField(max_length=LONGEST_ADDRESS)
    kind = models.CharField(max_length=20)
    place = models.TextField(blank=True)  # The step and element. The same thing at another place is no repeat.
    since = models.DateTimeField()
    until = models.DateTimeField(db_index=True)
    count = models.PositiveIntegerField(default=0)
    # The latest repeat: its run, the jobs whose subscribers hear of it, and what they would have been told.
    latest = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "recipient", "kind", "place"], name="one_fold")]

    def __str__(self) -> str:
        return f"{self.count} more of {self.kind}"


class Outage(models.Model):
    """A job has failed, or broken its group's run, and has not succeeded since."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="+")
    purpose = models.CharField(max_length=20, blank=True)  # A reprocess that succeeds does not mend the nightly run.
    since = models.DateTimeField()
    failures = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "purpose"], name="one_outage")]

    def __str__(self) -> str:
        return f"Outage of {self.job}"


class Reminder(models.Model):
    """A recipient has heard that this attempt of a run is overdue."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    attempt = models.PositiveIntegerField()
    recipient = models.CharField(max_length=LONGEST_ADDRESS)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "attempt", "recipient"], name="one_reminder")]

    def __str__(self) -> str:
        return f"Reminder of run {self.run_id}"
