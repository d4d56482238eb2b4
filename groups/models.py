from django.db import models
from ordered_model.models import OrderedModel

from streams.definitions.models import Job, Stream


class Group(Job):  # type: ignore[django-manager-missing]  # django-ordered-model's manager has no types.
    """Two or more streams of one solution that run in order and stop at the first failure."""

    class Meta:
        ordering = ["name"]
        verbose_name = "stream group"

    def streams(self) -> list[Stream]:
        return [membership.stream for membership in self.memberships.select_related("stream")]


class Membership(OrderedModel):
    group = models.ForeignKey(Group, models.CASCADE, related_name="memberships")
    stream = models.OneToOneField(Stream, models.PROTECT, related_name="membership")

    order_with_respect_to = "group"

    class Meta(OrderedModel.Meta):
        pass

    def __str__(self) -> str:
        return f"{self.stream} in {self.group}"
