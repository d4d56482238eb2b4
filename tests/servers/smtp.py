"""A real mail server that keeps what it is sent."""

import email
import email.policy
from dataclasses import dataclass
from email.message import EmailMessage

from aiosmtpd.controller import Controller

from tests.servers.support import free_port


@dataclass
class Mail:
    to: list
    raw: bytes
    message: EmailMessage

    @property
    def subject(self):
        return str(self.message["Subject"])

    @property
    def text(self):
        return self.message.get_body(["plain"]).get_content()

    @property
    def html(self):
        return self.message.get_body(["html"]).get_content()

    @property
    def attachments(self):
        return {part.get_filename(): part.get_payload(decode=True) for part in self.message.iter_attachments()}


class MailServer:
    """`refusals` maps an address to the server's answer to it. Options are those of aiosmtpd's Controller."""

    def __init__(self, **options):
        self.port = free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.options = options
        self.mails = []
        self.refusals = {}
        self.answer_to_data = lambda: None
        self._controller = None

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._controller = Controller(self, "127.0.0.1", self.port, server_hostname="localhost", **self.options)
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
        self._controller = None

    def subjects(self, address=None):
        return [mail.subject for mail in self.mails if address is None or address in mail.to]

    def recipients(self):
        return sorted(address for mail in self.mails for address in mail.to)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.refusals:
            return self.refusals[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if answer := self.answer_to_data():
            return answer
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails.append(Mail(envelope.rcpt_tos, envelope.content, message))
        return "250 OK"
