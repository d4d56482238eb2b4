import unicodedata
from typing import Any
from uuid import uuid4

from django.db import models
from django.db.models import Q

from publishing.engine.contract import Mode
from streams.definitions.fields import OrderedJSONField
from streams.definitions.models import LONGEST_NAME, Connection, Solution

DEFAULT_GROUP = "Default"
PLACEHOLDER = "..."  # Ends a script that is still to be written.
# PostgreSQL cuts longer names short.
LONGEST_TABLE_NAME = 63


def alphabetical(name: str) -> tuple[str, str]:
    """A sort key that ignores case and accents. Databases disagree on the order of names."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter)), name


class Warehouse(models.Model):
    solution = models.OneToOneField(Solution, models.CASCADE, related_name="warehouse")
    connection = models.ForeignKey(Connection, models.RESTRICT, null=True, blank=True, related_name="+")
    schema = models.CharField(max_length=LONGEST_TABLE_NAME, blank=True)
    # Marks its tables in PostgreSQL, so that no publish touches a table that it did not make.
    key = models.UUIDField(default=uuid4, editable=False)
    version = models.PositiveBigIntegerField(default=0, editable=False)

    class Meta:
        ordering = ["solution__name"]

    def __str__(self) -> str:
        return f"Warehouse of {self.solution}"

    @property
    def settings(self) -> dict[str, str]:
        """As in the export document. Empty for the embedded warehouse."""
        settings = {"connection": self.connection.name, "schema": self.schema} if self.connection else {}
        return {key: value for key, value in settings.items() if value}


class PublishingGroup(models.Model):
    solution = models.ForeignKey(Solution, models.CASCADE, related_name="publishing_groups")
    name = models.CharField(max_length=LONGEST_NAME)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["solution", "name"], name="one_publishing_group_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def is_default(self) -> bool:
        return self.name == DEFAULT_GROUP

    @property
    def turn(self) -> tuple[bool, tuple[str, str]]:
        """Sorts groups into the order in which they run."""
        return not self.is_default, alphabetical(self.name)


class Table(models.Model):
    """What sources, levels and grains have in common: each makes one table of the warehouse."""

    class Kind(models.TextChoices):
        READ = "read", "extracted"
        SCRIPT = "script", "extracted by script"
        NETWORKED = "networked", "networked"
        LEVEL = "level", "level"
        GRAIN = "grain", "measure grain"

    solution = models.ForeignKey(Solution, models.CASCADE, related_name="tables")
    name = models.CharField(max_length=LONGEST_TABLE_NAME)
    kind = models.CharField(max_length=10, choices=Kind.choices, editable=False)
    # As in the export document, less what has a field or a relation of its own.
    definition: Any = OrderedJSONField(editable=False)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["solution", "name"], name="one_table_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def described(self) -> str:
        noun = {self.Kind.READ: "source", self.Kind.NETWORKED: "networked source"}.get(self.Kind(self.kind), self.kind)
        return f'the {noun} "{self.name}"'


class Source(Table):
    class Status(models.TextChoices):
        ENABLED = "enabled"
        IGNORED = "ignored"

    table = models.OneToOneField(Table, models.CASCADE, parent_link=True, related_name="as_source")
    status = models.CharField(max_length=10, choices=Status.choices, default=Status.ENABLED)
    groups = models.ManyToManyField(PublishingGroup, related_name="sources")
    # The tables that a script reads. Kept so that ordering a publish needs no SQL parser.
    reads = models.JSONField(default=list, editable=False)
    # The other solution's table, once it has been found. It is followed through renames.
    origin = models.ForeignKey(Table, models.SET_NULL, null=True, editable=False, related_name="networked_as")

    class Meta:
        ordering = ["name"]

    @property
    def owner(self) -> str:
        """The name under which its ledger, cursor, keys and corrections are kept."""
        return f"source {self.pk}"

    @property
    def enabled(self) -> bool:
        return self.status == self.Status.ENABLED

    @property
    def mode(self) -> Mode:
        return Mode(self.definition.get("mode", Mode.REPLACE))

    @property
    def sort(self) -> str:
        if self.kind == self.Kind.READ:
            return f"extracted from {self.definition['source']['kind']}"
        return self.get_kind_display()

    @property
    def why_not_tick(self) -> str:
        if self.kind != self.Kind.NETWORKED:
            return ""
        return f'"{self}" is networked: another solution loads it, so it belongs to no group here.'


class Hierarchy(models.Model):
    solution = models.ForeignKey(Solution, models.CASCADE, related_name="hierarchies")
    name = models.CharField(max_length=LONGEST_NAME)

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "hierarchies"
        constraints = [models.UniqueConstraint(fields=["solution", "name"], name="one_hierarchy_per_name")]

    def __str__(self) -> str:
        return self.name


class Level(Table):
    table = models.OneToOneField(Table, models.CASCADE, parent_link=True, related_name="as_level")
    hierarchy = models.ForeignKey(Hierarchy, models.CASCADE, related_name="levels")
    position = models.PositiveIntegerField()  # From the top.
    source = models.ForeignKey(Source, models.RESTRICT, related_name="levels")

    class Meta:
        ordering = ["position"]


class Grain(Table):
    table = models.OneToOneField(Table, models.CASCADE, parent_link=True, related_name="as_grain")
    source = models.ForeignKey(Source, models.RESTRICT, related_name="grains")

    class Meta:
        ordering = ["name"]
        verbose_name = "measure grain"


class GrainLevel(models.Model):
    grain = models.ForeignKey(Grain, models.CASCADE, related_name="levels")
    level = models.ForeignKey(Level, models.RESTRICT, related_name="uses")
    # The columns of the grain's source that hold the level's key, where they are named differently.
    key = models.JSONField(default=list)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.grain} by {self.level}"


class Consent(models.Model):
    """Lets another solution read a table. One for a solution that does not exist yet grants nothing."""

    table = models.ForeignKey(Table, models.CASCADE, related_name="consents")
    reader = models.ForeignKey(Solution, models.CASCADE, null=True, related_name="+")
    awaited = models.CharField(max_length=LONGEST_NAME, blank=True)  # The name that an import gave.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["table", "reader"], name="one_consent_per_reader"),
            models.CheckConstraint(condition=Q(reader__isnull=True) ^ Q(awaited=""), name="consent_names_one_reader"),
        ]

    def __str__(self) -> str:
        return self.reader.name if self.reader else self.awaited


class Content(models.Model):
    """A table as it was last published. It commits with the ledger, so the warehouse's files follow it."""

    table = models.OneToOneField(Table, models.CASCADE, primary_key=True, related_name="content")
    stored: Any = OrderedJSONField()  # A `Stored`, as JSON.
    run_number = models.BigIntegerField()
    business_date = models.DateField()
    published_at = models.DateTimeField()
    rows = models.PositiveBigIntegerField()
    preview: Any = OrderedJSONField()  # The first rows, as lists of text.
    findings: Any = OrderedJSONField(default=list)  # Conflicts and missing members.

    def __str__(self) -> str:
        return f"Content of {self.table}"
