from __future__ import annotations

from datetime import date
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from streams.engine.contract import Context, Json
from streams.engine.element import Target, Writing
from streams.engine.files import options
from streams.engine.files.paths import Template
from streams.engine.formats.names import format_of, unknown_format

if TYPE_CHECKING:
    import pyarrow as pa


def _checked_text(text: str) -> str:
    Template.parse(text)
    return text


def _checked_name(name: str) -> str:
    example = Template.parse(name).on(date(2000, 1, 1), 1).fill(lambda _: "value")
    if "/" in example or "\\" in example or not example.isprintable():
        raise ValueError("An attachment's name holds no folder and no control characters.")
    return name


Text = Annotated[str, AfterValidator(_checked_text)]


class MailTarget(Target):
    """Mail the records as an attachment: to a notification group, or to the address that each record carries."""

    kind: Literal["mail"]
    notification_group: str | None = Field(
        default=None, min_length=1, description="Each address and user of this notification group gets the mail."
    )
    address_column: str | None = Field(
        default=None,
        min_length=1,
        description="In place of a group: each address in this column gets the records that carry it.",
    )
    attachment: Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_checked_name)] = Field(
        description="The file's name, such as `costs-{date:%Y-%m}.xlsx`. With a column, as in `{team}.csv`, each "
        "value has a mail of its own. A name that ends in `.gz` is packed."
    )
    subject: Text = Field(
        default="",
        max_length=200,
        description="May hold `{run}`, `{date}` and columns. Without it, the stream's name and the attachment's.",
    )
    body: Text = Field(default="", max_length=5_000, description="The mail's text. May hold the same as the subject.")
    max_megabytes: float = Field(
        default=10, gt=0, le=50, description="A larger attachment fails the step, before anything is sent."
    )
    format: options.WrittenFormat = None
    encoding: options.WrittenEncoding = "utf-8"
    separator: options.WrittenSeparator = None
    decimal: options.WrittenDecimal = "."
    sheet: options.WrittenSheet = "Records"

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.notification_group) == bool(self.address_column):
            raise ValueError("Set either `notification_group` or `address_column`.")
        if not (self.format or format_of(self.attachment)):
            raise ValueError(unknown_format(self.attachment))
        return self

    def open(self, context: Context, schema: pa.Schema) -> Writing:
        from streams.engine.mail.writing import MailWriting

        return MailWriting(self, context, schema)

    def commit(self, context: Context, plan: Json) -> None:
        """The service has put the planned mails in its outbox with the intent, and releases them after the commit."""

    def discard(self, context: Context) -> None:
        """The attachments are in scratch, which goes as a whole."""
