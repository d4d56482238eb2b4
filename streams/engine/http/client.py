"""Requests to the service behind a connection, with its credentials, time limits and retries."""

import random
import re
import socket
import ssl
import time
from base64 import b64encode
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import cache
from threading import Thread
from urllib.parse import unquote, urlsplit

import httpx

from streams.engine import reporting
from streams.engine.connections import HttpOptions, options_of
from streams.engine.contract import Connection, Context, StepFailure
from streams.engine.redaction import redact

MOST_REPLY_BYTES = 64 << 20
MOST_REDIRECTS = 10
FIRST_WAIT_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 30
LONGEST_WAIT_SECONDS = 900
# A reply that trickles in is never silent for long, so the whole of it has a limit too.
TIME_LIMITS_PER_REPLY = 10
QUOTED_CHARACTERS = 300
REMEDIES = {401: "Check the connection's credentials.", 403: "Check what the connection's credentials may do."}


@dataclass
class Reply:
    url: httpx.URL
    status: int
    headers: httpx.Headers
    body: bytes


class Service:
    def __init__(self, connection: Connection) -> None:
        self._name = connection.name
        self._secrets = list(connection.secrets.values())
        self._options = options = options_of(connection, HttpOptions)
        self._base = self._parsed(connection.url)
        self._own_headers = httpx.Headers(options.headers)
        self._own_headers.update(self._credentials(connection))
        self._client = self._new_client()

    def close(self) -> None:
        self._client.close()

    def url(self, path: str) -> httpx.URL:
        """The address of an element's path, which always lies under the connection's URL."""
        base = str(self._base)
        return self._parsed(base + path if path[:1] in ("", "?") else f"{base.rstrip('/')}/{path.lstrip('/')}")

    def link(self, page: httpx.URL, reference: str) -> httpx.URL:
        """Where a link or redirect on that page leads, if we may go there."""
        url = self._parsed(reference, page)
        # A service behind a proxy that ends TLS often names itself with http.
        if self._base.scheme == "https" and _origin(url) == ("http", self._base.host, self._base.port):
            url = url.copy_with(scheme="https")
        if _origin(url) not in {_origin(self._base), *(_origin(self._parsed(a)) for a in self._options.other_hosts)}:
            raise self.failure(
                f"{shown(page)} leads to another host, {url.scheme}://{url.netloc.decode()}, and was not followed. "
                'Mend the connection\'s URL or, to read from there without credentials, add it to "other_hosts".'
            )
        return url

    def get(self, url: httpx.URL) -> Reply:
        return self._followed("GET", url, {}, b"")

    def post(self, url: httpx.URL, body: bytes, headers: dict[str, str]) -> Reply:
        return self._followed("POST", url, headers, body)

    def reach(self) -> None:
        """Fail unless the service, or its proxy, takes a connection. No request is sent."""
        first = self._parsed(self._options.proxy) if self._options.proxy else self._base
        port = first.port or (443 if first.scheme == "https" else 80)
        try:
            socket.create_connection((first.host, port), self._options.timeout_seconds).close()
        except OSError as error:
            raise self.failure(f"{first.host}:{port} cannot be reached ({error.strerror or error}).") from None

    def refusal(self, reply: Reply, remedy: str = "") -> StepFailure:
        remedy = REMEDIES.get(reply.status, remedy)
        return self.failure(f"{shown(reply.url)} answered {_status(reply)}{self.quoted(reply)}. {remedy}".strip())

    def quoted(self, reply: Reply) -> str:
        # Redacted before it is cut, or the start of a secret could stay.
        said = " ".join(redact(reply.body[: 1 << 16].decode(errors="replace"), self._secrets).split())
        said = "".join(filter(str.isprintable, said[:QUOTED_CHARACTERS]))
        return f": {said}" if said else ""

    def failure(self, message: str) -> StepFailure:
        return StepFailure(redact(f'Connection "{self._name}": {message}', self._secrets))

    def _followed(self, method: str, url: httpx.URL, headers: dict[str, str], body: bytes) -> Reply:
        for _ in range(MOST_REDIRECTS + 1):
            reply = self._retried(self._request(method, url, headers, body))
            # After any other redirect a POST would have to become a GET, which delivers nothing.
            moves = (307, 308) if method == "POST" else (301, 302, 303, 307, 308)
            if reply.status not in moves or "Location" not in reply.headers:
                return reply
            url = self.link(url, reply.headers["Location"])
            if method == "POST" and _origin(url) != _origin(self._base):
                raise self.failure(f"{shown(reply.url)} redirects to another host. Records are never sent there.")
        raise self.failure(f"{shown(url)} redirects more than {MOST_REDIRECTS} times.")

    def _request(self, method: str, url: httpx.URL, headers: dict[str, str], body: bytes) -> httpx.Request:
        # Not built by the client, which would add cookies, and does so whatever the port.
        merged = httpx.Headers({"Accept": "application/json", "Accept-Encoding": "gzip", "User-Agent": "Headrace"})
        if body:
            merged["Content-Type"] = "application/json"
        if _origin(url) == _origin(self._base):
            merged.update(self._own_headers)
        merged.update(headers)
        return httpx.Request(method, url, headers=merged, content=body or None)

    def _retried(self, request: httpx.Request) -> Reply:
        tries = 0
        while True:
            tries += 1
            asked, quoted = None, ""
            try:
                reply = self._exchange(request)
                if reply.status not in (408, 429) and reply.status < 500:
                    return reply
                fault, asked, quoted = f"answered {_status(reply)}", _asked_wait(reply), self.quoted(reply)
            except httpx.TimeoutException:
                fault = f'did not answer within {self._options.timeout_seconds:g} s ("timeout_seconds")'
            except httpx.RequestError as error:
                fault = f"failed ({str(error).rstrip('.') or type(error).__name__})"
                if "CERTIFICATE_VERIFY_FAILED" in fault:
                    raise self.failure(f'{shown(request.url)} {fault}. For a private one, set "ca_file".') from None
            fault = f"{shown(request.url)} {fault}"
            if tries > self._options.retries:
                raise self.failure(f"{fault}{quoted}. It was tried {'once' if tries == 1 else f'{tries} times'}.")
            if asked is not None and asked > LONGEST_WAIT_SECONDS:
                raise self.failure(f"{fault} and asks for a wait of {asked:,.0f} s. Run the stream again later.")
            backoff = min(FIRST_WAIT_SECONDS * 2 ** (tries - 1), LONGEST_BACKOFF_SECONDS) * random.uniform(0.8, 1)
            wait = backoff if asked is None else asked
            reporting.log(redact(f"{fault}. Trying again in {wait:.1f} s.", self._secrets), level="warning")
            pause(wait)

    def _exchange(self, request: httpx.Request) -> Reply:
        """In a thread, so that it can be given up on at any point: httpx limits only each single read."""
        outcome: Future[Reply] = Future()

        def work() -> None:
            try:
                outcome.set_result(self._receive(client, request))
            except BaseException as error:
                outcome.set_exception(error)

        client = self._client
        Thread(target=work, daemon=True).start()
        try:
            return outcome.result(TIME_LIMITS_PER_REPLY * self._options.timeout_seconds)
        except TimeoutError:
            client.close()
            self._client = self._new_client()
            raise httpx.ReadTimeout("The reply took too long.") from None

    def _receive(self, client: httpx.Client, request: httpx.Request) -> Reply:
        with closing(client.send(request, stream=True)) as response:
            # Each layer can multiply a piece's size by a thousand before we get to count it.
            if "," in response.headers.get("Content-Encoding", ""):
                raise self.failure(f"The reply of {shown(request.url)} is compressed more than once.")
            body = bytearray()
            for piece in response.iter_bytes():
                body += piece
                if len(body) > MOST_REPLY_BYTES:
                    limit = f"{MOST_REPLY_BYTES >> 20} MB"
                    raise self.failure(f"The reply of {shown(request.url)} is over {limit}. Ask for smaller pages.")
        return Reply(request.url, response.status_code, response.headers, bytes(body))

    def _credentials(self, connection: Connection) -> dict[str, str]:
        options, secrets = self._options, connection.secrets
        user = unquote(urlsplit(connection.url).username or "")
        implied = "header" if options.header else "basic" if user or "password" in secrets else secrets and "bearer"
        if not (auth := options.auth or implied):
            return {}
        secret = "password" if auth == "basic" else "token"
        if not secrets.get(secret):
            raise self.failure(f'Signing in by {auth} needs the secret "{secret}". Give it.')
        if auth == "basic":
            # Without a user the password is an API key, which such services expect in the user's place.
            pair = f"{user}:{secrets[secret]}" if user else f"{secrets[secret]}:"
            self._secrets.append(encoded := b64encode(pair.encode()).decode())
            return {"Authorization": f"Basic {encoded}"}
        if not ((token := secrets[secret].strip()).isascii() and token.isprintable()):
            raise self.failure('The secret "token" must be one line of ASCII.')
        return {options.header: token} if options.header else {"Authorization": f"Bearer {token}"}

    def _new_client(self) -> httpx.Client:
        options = self._options
        try:
            authorities = ssl.create_default_context(cafile=options.ca_file) if options.ca_file else _usual_trust()
        except OSError as error:
            raise self.failure(f'The "ca_file" cannot be read as certificates ({error.strerror}).') from None
        return httpx.Client(verify=authorities, proxy=options.proxy, timeout=options.timeout_seconds, trust_env=False)

    def _parsed(self, reference: str, page: httpx.URL | None = None) -> httpx.URL:
        try:
            url = page.join(reference) if page else httpx.URL(reference)
            return url.copy_with(userinfo=b"", fragment=None)
        except (httpx.InvalidURL, ValueError) as error:
            raise self.failure(f"An address cannot be used: {error}") from None


def probe(connection: Connection, context: Context) -> str:
    with closing(Service(replace(connection, options={**connection.options, "retries": 0}))) as service:
        reply = service.get(service.url(""))
        if reply.status in REMEDIES:
            raise service.refusal(reply)
    doubt = "" if reply.status < 300 else " That is usual for a base URL, but does not prove the credentials."
    return f"{shown(reply.url)} answered {_status(reply)}.{doubt}"


def shown(url: httpx.URL) -> str:
    """Without the query, in which a service's own links may carry keys."""
    return str(url.copy_with(query=None))


def pause(seconds: float) -> None:
    time.sleep(seconds)


@cache
def _usual_trust() -> ssl.SSLContext:
    return httpx.create_ssl_context(trust_env=False)


def _origin(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def _status(reply: Reply) -> str:
    return f"{reply.status} {httpx.codes.get_reason_phrase(reply.status)}".strip()


def _asked_wait(reply: Reply) -> float | None:
    """`Retry-After` holds seconds or a date."""
    asked = reply.headers.get("Retry-After", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked):
        return float(asked)
    until = _moment(asked)
    # Counted from the server's own clock, which may differ from ours.
    return None if until is None else max(0, until - (_moment(reply.headers.get("Date", "")) or time.time()))


def _moment(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
