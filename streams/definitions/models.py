import re
from pathlib import Path
from typing import Any, NoReturn

from django.conf import settings
from django.db import models
from django.utils import timezone

from streams.definitions.fields import OrderedJSONField

LONGEST_NAME = 200
DEFAULT_POOL = "default"
DEFAULT_RETRY_DELAY_SECONDS = 5
POOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,60}")


class Solution(models.Model):
    name = models.CharField(max_length=LONGEST_NAME, unique=True)
    slug = models.SlugField("folder", max_length=80, unique=True, allow_unicode=True, editable=False)
    disk = models.CharField(max_length=40, blank=True, editable=False)  # Which holds its folder, once that is used.

    class Meta:
        ordering = ["name"]
        permissions = [
            ("define_commands", "Can create and change command streams"),
            ("define_connections", "Can create and change connections"),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def folder(self) -> Path:
        return Path(settings.HOME) / "files" / self.slug


class Role(models.IntegerChoices):
    """Each role may do all that the ones before it may."""

    VIEWER = 1
    OPERATOR = 2
    EDITOR = 3


class Member(models.Model):
    solution = models.ForeignKey(Solution, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, related_name="+")
    group = models.ForeignKey("auth.Group", models.CASCADE, null=True, blank=True, related_name="+")
    role = models.PositiveSmallIntegerField(choices=Role.choices, default=Role.VIEWER)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(user__isnull=True) ^ models.Q(group__isnull=True),
                name="member_is_user_or_group",
                violation_error_message="Choose either a user or a group.",
            ),
            models.UniqueConstraint(fields=["solution", "user"], name="one_role_per_user"),
            models.UniqueConstraint(fields=["solution", "group"], name="one_role_per_group"),
        ]

    def __str__(self) -> str:
        return f"{self.user or self.group} ({self.get_role_display().lower()})"


class Job(models.Model):
    """What can be started. Streams and groups are both jobs, and so share one namespace."""

    class Kind(models.TextChoices):
        STREAM = "stream"
        GROUP = "group"

    solution = models.ForeignKey(Solution, models.PROTECT, related_name="jobs")
    name = models.CharField(max_length=LONGEST_NAME)
    kind = models.CharField(max_length=10, choices=Kind.choices, editable=False)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["solution", "name"], name="one_job_per_name")]

    def __str__(self) -> str:
        return self.name


class Stream(Job):
    type = models.CharField(max_length=20, editable=False)
    # The stream as in the export document, less its name and schedule.
    definition: Any = OrderedJSONField(editable=False)
    version = models.PositiveIntegerField(default=0, editable=False)
    # Why it cannot be started. Kept so that lists and starts need not check the pipeline again.
    gaps = models.JSONField(default=list, editable=False)

    class Meta:
        ordering = ["name"]

    @property
    def pool(self) -> str:
        return str(self.definition.get("pool", DEFAULT_POOL))

    @property
    def owner(self) -> str:
        """The name under which its ledgers, cursors, keys and corrections are kept."""
        return f"stream {self.pk}"

    @property
    def why_unfinished(self) -> str:
        return f'The stream "{self.name}" is unfinished. {" ".join(self.gaps)}' if self.gaps else ""


class Version(models.Model):
    stream = models.ForeignKey(Stream, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    definition: Any = OrderedJSONField()
    saved_at = models.DateTimeField(default=timezone.now)
    saved_by = models.CharField(max_length=200)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["stream", "number"], name="one_version_per_number")]

    def __str__(self) -> str:
        return f"Version {self.number}"


class Connection(models.Model):
    solution = models.ForeignKey(Solution, models.CASCADE, related_name="connections")
    name = models.CharField(max_length=LONGEST_NAME)
    url = models.CharField("URL", max_length=2000)
    options = models.JSONField(default=dict, blank=True)
    sealed_secrets = models.JSONField(default=dict, editable=False)  # Secret's name to its encrypted value.
    secret_variables = models.JSONField(default=dict, blank=True)  # Secret's name to an environment variable's.

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["solution", "name"], name="one_connection_per_name")]

    def __str__(self) -> str:
        return self.name


class Activity(models.Model):
    """Who did what. It keeps names as text, so that it outlives the user and the subject."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    solution = models.ForeignKey(Solution, models.SET_NULL, null=True, related_name="+")
    actor = models.CharField(max_length=200)
    via = models.CharField(max_length=20)
    action = models.CharField(max_length=40)
    subject_type = models.CharField(max_length=40)
    subject_id = models.BigIntegerField(null=True)
    subject = models.CharField(max_length=300)
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "activity"
        indexes = [models.Index(fields=["subject_type", "subject_id"], name="activity_by_subject")]

    def __str__(self) -> str:
        return f'{self.actor} {self.action} {self.subject_type} "{self.subject}"'

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise TypeError("Activity cannot be changed.")
        super().save(*args, **kwargs)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("Activity cannot be deleted.")


class Token(models.Model):
    """Lets a program act as a user. Only its hash is kept."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    name = models.CharField(max_length=LONGEST_NAME)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    ends_with = models.CharField(max_length=4, editable=False)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True)
    last_used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name

    @property
    def status(self) -> str:
        if self.revoked_at:
            return "revoked"
        return "expired" if self.expires_at and self.expires_at <= timezone.now() else "active"


class LoginAttempt(models.Model):
    """A login that failed, or is being checked. It has a row for each limit that it counts against."""

    counter = models.CharField(max_length=64, db_index=True)
    at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"Login attempt at {self.at}"


class IdempotencyKey(models.Model):
    """A request that has been carried out, and is only answered if it comes again."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=255)
    request_digest = models.CharField(max_length=64)
    reply: Any = OrderedJSONField(null=True)
    at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="one_request_per_key")]

    def __str__(self) -> str:
        return self.key
