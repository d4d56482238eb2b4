"""Hands mail to the server that EMAIL_URL names."""

import smtplib
import ssl
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.core.mail.utils import DNS_NAME

from notifications import letters
from notifications.delivery import LEASE, Rejected, Undelivered, Unreachable
from notifications.models import Message
from streams.engine.redaction import redact

PORTS = {"smtp": 25, "smtp+tls": 587, "smtps": 465, "smtp+ssl": 465}
THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
BAD_URL = (
    "EMAIL_URL cannot be read. Write smtp://HOST:PORT, or smtp+tls:// or smtps:// with USER:PASSWORD@ before the "
    "host. Punctuation in a password is URL-encoded."
)
LOGIN_NEEDED = 530


@dataclass(frozen=True)
class Server:
    scheme: str
    host: str
    port: int
    user: str
    password: str = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> Self:
        # The URL is in no message, as a misplaced password could be any part of it.
        try:
            parts = urlsplit(url)
            port = parts.port or PORTS[parts.scheme]
        except (ValueError, KeyError):
            raise Unreachable(BAD_URL) from None
        if parts.scheme not in PORTS or not parts.hostname or parts.path.strip("/") or parts.query or parts.fragment:
            raise Unreachable(BAD_URL)
        return cls(parts.scheme, parts.hostname, port, unquote(parts.username or ""), unquote(parts.password or ""))

    @property
    def starts_encrypted(self) -> bool:
        return self.scheme in ("smtps", "smtp+ssl")

    @property
    def needs_starttls(self) -> bool:
        """A password never crosses a network in the clear."""
        exposed = self.scheme == "smtp" and bool(self.password) and self.host not in THIS_MACHINE
        return exposed or self.scheme == "smtp+tls"


class Session:
    """One connection for any number of mails."""

    def __init__(self) -> None:
        self.server = Server.parse(settings.EMAIL_URL)
        try:
            self.sender = letters.sender()
        except ValueError as error:
            raise Unreachable(f"HEADRACE_MAIL_FROM cannot be used: {error}") from None
        self.client: smtplib.SMTP | None = None
        self.time_limit: float = settings.EMAIL_TIMEOUT

    def __enter__(self) -> Self:
        self._connected()
        return self

    def __exit__(self, *_: object) -> None:
        if self.client:
            with suppress(OSError):
                self.client.quit()
        self._hang_up()

    def send(self, message: Message) -> None:
        client, letter = self._connected(), letters.letter(message)
        try:
            self._allow_time_for(client, len(letter))
            client.sendmail(self.sender, [message.address], letter)
        except smtplib.SMTPRecipientsRefused as error:
            raise self._refusal("the address", *error.recipients[message.address]) from None
        except smtplib.SMTPSenderRefused as error:
            # A server that states a size limit answers to it here. All else is about the installation.
            if error.smtp_code == 552:
                raise self._refusal("the mail", error.smtp_code, error.smtp_error) from None
            self._hang_up()
            raise Undelivered(self._about(f"refused the sender {self.sender} (HEADRACE_MAIL_FROM)", error)) from None
        except smtplib.SMTPDataError as error:
            raise self._refusal("the mail", error.smtp_code, error.smtp_error) from None
        except OSError as error:
            self._hang_up()
            raise Undelivered(self._about("broke off", error)) from None

    def _allow_time_for(self, client: smtplib.SMTP, size: int) -> None:
        """A large mail takes longer to send and to scan. Giving up on one that arrives would send it twice."""
        self.time_limit = min(settings.EMAIL_TIMEOUT * (1 + size // 1_000_000), LEASE.total_seconds() / 3)
        if client.sock:
            client.sock.settimeout(self.time_limit)

    def _connected(self) -> smtplib.SMTP:
        if self.client and self.client.sock:
            return self.client
        server, self.time_limit = self.server, settings.EMAIL_TIMEOUT
        address = (server.host, server.port, str(DNS_NAME))
        try:
            if server.starts_encrypted:
                context = ssl.create_default_context()
                self.client = smtplib.SMTP_SSL(*address, timeout=self.time_limit, context=context)
            else:
                self.client = smtplib.SMTP(*address, timeout=self.time_limit)
            if server.needs_starttls:
                self.client.starttls(context=ssl.create_default_context())
            if server.user:
                self.client.login(server.user, server.password)
        except UnicodeError:
            self._hang_up()
            raise Unreachable("The host, user and password in EMAIL_URL must be valid, and in ASCII.") from None
        except OSError as error:
            self._hang_up()
            refused = isinstance(error, smtplib.SMTPAuthenticationError)
            raise Unreachable(self._about("refused the login" if refused else "cannot be used", error)) from None
        return self.client

    def _hang_up(self) -> None:
        if self.client:
            self.client.close()
        self.client = None

    def _refusal(self, what: str, code: int, answer: bytes | str) -> Undelivered:
        reason = self._about(f"refused {what}", smtplib.SMTPResponseException(code, answer))
        return Rejected(reason) if code >= 500 and code != LOGIN_NEEDED else Undelivered(reason)

    def _about(self, what: str, error: OSError) -> str:
        server, cause = self.server, error.strerror or str(error)
        if isinstance(error, smtplib.SMTPResponseException):
            answer = error.smtp_error
            cause = f"{error.smtp_code} {answer.decode(errors='replace') if isinstance(answer, bytes) else answer}"
        elif "timed out" in cause:
            cause = f"no answer within {self.time_limit:g} s"
        # A server may repeat what it was sent, and a login is sent in base64.
        sent = (server.password, f"\0{server.user}\0{server.password}") if server.password else ()
        cause = redact(cause, [server.password, *(b64encode(text.encode()).decode() for text in sent)])
        return f"The mail server {server.host}:{server.port} {what}: {cause.rstrip('.')}."
