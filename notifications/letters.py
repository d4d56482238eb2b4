"""A message in the form of a mail."""

import mimetypes
from email.charset import QP, Charset
from email.encoders import encode_base64
from email.header import Header
from email.mime.base import MIMEBase
from email.mime.multipart import MIMEMultipart
from email.mime.nonmultipart import MIMENonMultipart
from email.policy import compat32
from email.utils import format_datetime, formataddr, parseaddr
from pathlib import PurePosixPath

from django.conf import settings
from django.template.loader import render_to_string

from notifications.models import Attachment, Message
from notifications.notices import Notice, one_line
from streams.engine.mail.addresses import checked_address, domain_of

# Not every machine's own table has these.
TYPES = {".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", ".gz": "application/gzip"}


def sender() -> str:
    return checked_address(settings.DEFAULT_FROM_EMAIL)


def letter(message: Message) -> bytes:
    notice = Notice(**message.notice)
    about = {"notice": notice, "link": notice.path and settings.BASE_URL + notice.path}
    text, html = (render_to_string(f"notifications/mail.{form}", about) for form in ("txt", "html"))
    mail = MIMEMultipart("alternative", _subparts=[_text("plain", text), _text("html", html)])
    if message.attachment:
        mail = MIMEMultipart("mixed", _subparts=[mail, _attached(message.attachment)])
    mail["Subject"] = _subject(message.subject)  # type: ignore[assignment]
    mail["From"] = formataddr((one_line(parseaddr(settings.DEFAULT_FROM_EMAIL)[0]), sender()))
    mail["To"] = message.address
    mail["Date"] = format_datetime(message.created_at)
    mail["Message-ID"] = f"<{message.key.hex}@{domain_of(sender())}>"
    mail["Auto-Submitted"] = "auto-generated"
    return mail.as_bytes(policy=compat32.clone(linesep="\r\n"))


def _subject(text: str) -> Header:
    # Text that looks like an encoded word is itself encoded, or the reader's program would decode it.
    plain = text.isascii() and "=?" not in text
    return Header(text, "us-ascii" if plain else "utf-8", header_name="Subject")


def _text(form: str, text: str) -> MIMEBase:
    charset, part = Charset("utf-8"), MIMENonMultipart("text", form)
    charset.body_encoding = QP
    part.set_payload(text, charset)
    return part


def _attached(attachment: Attachment) -> MIMEBase:
    """Always in base64, so that no server changes a line ending of it."""
    extension = PurePosixPath(attachment.name).suffix.lower()
    part = MIMEBase(
        *(TYPES.get(extension) or mimetypes.types_map.get(extension, "application/octet-stream")).split("/")
    )
    part.set_payload(bytes(attachment.content))
    encode_base64(part)
    part.add_header("Content-Disposition", "attachment", filename=attachment.name)
    return part
