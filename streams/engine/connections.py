"""The kinds of connection. A URL's scheme chooses the kind, and with it the options and the names of the secrets.

No message here repeats a URL, as a mistyped one may hold a password.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, ClassVar, Literal, Self, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit, urlunsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from streams.engine.contract import Connection, Context, Json, StepFailure
from streams.engine.element import Options
from streams.engine.faults import Fault, path, validated
from streams.engine.redaction import redact

HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
OWN_HEADERS = ("host", "content-length", "transfer-encoding", "accept-encoding", "idempotency-key")
SECRET_HEADER = re.compile(r"authorization|cookie|token|secret|password|api.?key", re.IGNORECASE)
SECRET_PARAMETER = re.compile(r"passw|pwd|token|secret", re.IGNORECASE)
HOST_KEY = re.compile(r"SHA256:[A-Za-z0-9+/]{43}|(ssh|ecdsa)-\S+ AAAA[A-Za-z0-9+/]+=*( .*)?")


class ConnectionOptions(Options):
    secret_names: ClassVar[tuple[str, ...]] = ()


class FolderOptions(ConnectionOptions):
    pass


class TimedOptions(ConnectionOptions):
    timeout_seconds: float = Field(60, gt=0, le=86_400, description="How long the server may stay silent.")


class SqliteOptions(ConnectionOptions):
    timeout_seconds: float = Field(60, gt=0, le=86_400, description="How long to wait for another program's lock.")


class DatabaseOptions(TimedOptions):
    secret_names = ("password",)

    timeout_seconds: float = Field(
        600, gt=0, le=86_400, description="How long the server may stay silent, as it does while a query works."
    )


def _checked_address(address: str) -> str:
    parts = _parsed(address)
    if not (parts and re.fullmatch(r"https?://[^\s@/?#]+(/[^\s@?#]*)?", address) and _has_usable_host(parts)):
        raise ValueError("Give an address such as https://example.com:8443, without user or password")
    return address


Address = Annotated[str, AfterValidator(_checked_address)]


class WebOptions(TimedOptions):
    ca_file: str | None = Field(None, description="A PEM file with the authority that signed a private certificate.")
    proxy: Address | None = Field(None, description="A proxy to go through, such as `http://proxy.example.com:3128`.")


class S3Options(WebOptions):
    secret_names = ("access_key_id", "secret_access_key", "session_token")

    endpoint: Address | None = Field(None, description="The service's address, if it is not AWS.")
    region: str = Field("us-east-1", pattern=r"^[A-Za-z0-9]+(-[A-Za-z0-9]+)*$", description="The bucket's region.")


class SftpOptions(TimedOptions):
    secret_names = ("password", "private_key", "passphrase")

    host_key: str | None = Field(
        None, description="The server's public key, or its `SHA256:` fingerprint. Test connection shows it."
    )
    trust_file_times: bool = Field(
        False,
        description="Take a file with a known name, size and time as unchanged. Otherwise `read: new` downloads "
        "every matching file in every run, to compare its content.",
    )

    @field_validator("host_key")
    @classmethod
    def _is_a_key(cls, key: str | None) -> str | None:
        if key is not None and not HOST_KEY.fullmatch(key := key.strip()):
            raise ValueError('Give a public key such as "ssh-ed25519 AAAA...", or a fingerprint such as "SHA256:..."')
        return key


class HttpOptions(WebOptions):
    secret_names = ("token", "password")

    auth: Literal["bearer", "basic", "header"] | None = Field(
        None, description="How to sign in. Left out, it follows from `header`, the URL's user or the secret `token`."
    )
    header: str | None = Field(None, description="The header that carries the secret `token`, such as `X-API-Key`.")
    headers: dict[str, str] = Field({}, description="Further headers for every request. They are not secret.")
    retries: int = Field(5, ge=0, le=20, description="How often to try again after a 429, a 5xx or a network fault.")
    other_hosts: list[Address] = Field(
        [], description="Addresses to which a link or redirect may lead a source. They never get the credentials."
    )

    @model_validator(mode="after")
    def _has_usable_headers(self) -> Self:
        if self.auth is not None and (self.auth == "header") != (self.header is not None):
            raise ValueError('The option "header" and "auth": "header" go together')
        for name in [*self.headers, *([] if self.header is None else [self.header])]:
            if not HEADER_NAME.fullmatch(name):
                raise ValueError("A header's name has only letters, digits and hyphens")
            if name.lower() in OWN_HEADERS:
                raise ValueError(f'"{name}" is a header that each request sets itself')
        for name, value in self.headers.items():
            if SECRET_HEADER.search(name):
                raise ValueError(f'"{name}" would be shown and exported. Name it in "header", with the secret "token"')
            if not (value.isascii() and value.isprintable()) or value != value.strip():
                raise ValueError(f'The header "{name}" must be one line of ASCII, with no spaces around it')
        return self


@dataclass(frozen=True)
class Kind:
    label: str
    schemes: tuple[str, ...]
    example: str
    options: type[ConnectionOptions]
    prober: str  # The module under `streams.engine` whose `probe` tests such a connection.
    remote: bool = True  # False when it is a path on the disk of whichever machine does the work.
    takes_parameters: bool = False

    @property
    def secret_names(self) -> tuple[str, ...]:
        return self.options.secret_names


DATABASES, STORES = "databases.opening", "stores.opening"
POSTGRESQL = Kind(
    "PostgreSQL", ("postgresql", "postgres"), "postgresql://user@host/db", DatabaseOptions, DATABASES, True, True
)
MYSQL = Kind("MySQL or MariaDB", ("mysql", "mariadb"), "mysql://user@host/db", DatabaseOptions, DATABASES, True, True)
SQLITE = Kind("SQLite", ("sqlite",), "sqlite:///crm.db", SqliteOptions, DATABASES, remote=False)
FOLDER = Kind("Folder", ("file",), "file:///srv/drop", FolderOptions, STORES, remote=False)
S3 = Kind("S3", ("s3",), "s3://bucket/prefix", S3Options, STORES)
SFTP = Kind("SFTP", ("sftp",), "sftp://user@host/folder", SftpOptions, STORES)
HTTP = Kind("HTTP", ("https", "http"), "https://api.example.com/v1", HttpOptions, "http.client")
KINDS = (POSTGRESQL, MYSQL, SQLITE, FOLDER, S3, SFTP, HTTP)

Chosen = TypeVar("Chosen", bound=ConnectionOptions)


def kind_of(url: str) -> Kind | None:
    scheme, found, _ = url.partition("://")
    return next((kind for kind in KINDS if found and scheme.lower() in kind.schemes), None)


def split_secrets(url: str) -> tuple[str, dict[str, str]]:
    """Take out of a URL the secrets that people paste with it. What cannot be taken out safely, `check` refuses."""
    url = url.strip()
    kind, parts = kind_of(url), _parsed(url)
    if kind is None or parts is None or not kind.remote or _has_stray_at(parts):
        return url, {}
    secrets = {}
    user, _, password = parts.netloc.rpartition("@")[0].partition(":")
    if kind is S3:
        secrets, user = {"access_key_id": user, "secret_access_key": password}, ""
    else:
        secrets["password"] = password
    parameters = []
    for parameter in filter(None, parts.query.split("&")):
        if kind.takes_parameters and parameter.startswith("password="):
            secrets["password"] = parameter.removeprefix("password=")
        else:
            parameters.append(parameter)
    if not any(secrets.values()):
        return url, {}
    place = parts.netloc.rpartition("@")[2]
    rest = urlunsplit(("", "", parts.path, "&".join(parameters), parts.fragment))
    bare = f"{parts.scheme}://{user}@{place}{rest}" if user else f"{parts.scheme}://{place}{rest}"
    return bare, {name: unquote(value) for name, value in secrets.items() if value}


def check(url: str, options: Json, secret_names: Iterable[str]) -> list[Fault]:
    """Why a connection cannot be saved. Secrets may be missing, as they are after an import."""
    kind = kind_of(url)
    if kind is None:
        return [Fault("url", f"Start the URL with one of: {', '.join(f'{known.schemes[0]}://' for known in KINDS)}.")]
    faults = [Fault("url", f"{reason} An example: {kind.example}") for reason in _url_faults(kind, url)][:1]
    validated(kind.options, options, "options", faults)
    known = f"Its secrets are: {', '.join(kind.secret_names)}." if kind.secret_names else "It takes none."
    faults.extend(
        Fault(path("secrets", name), f"This kind of connection has no such secret. {known}")
        for name in secret_names
        if name not in kind.secret_names
    )
    return faults


def options_of(connection: Connection, model: type[Chosen]) -> Chosen:
    """The options of a connection that is about to be used as the kind which the model describes."""
    kind = kind_of(connection.url)
    if kind is None or not issubclass(kind.options, model):
        wanted = " or ".join(known.label for known in KINDS if issubclass(known.options, model))
        raise StepFailure(f'The connection "{connection.name}" is not of the kind {wanted}. Choose one that is.')
    if faults := check(connection.url, connection.options, ()):
        raise StepFailure(f'The connection "{connection.name}" needs mending. ' + " ".join(map(str, faults)))
    return model.model_validate(kind.options.model_validate(connection.options), from_attributes=True)


def probe(connection: Connection, context: Context) -> str:
    """Test the connection without changing anything, and say what was found."""
    options_of(connection, ConnectionOptions)
    kind = kind_of(connection.url)
    assert kind is not None
    try:
        return redact(import_module(f"streams.engine.{kind.prober}").probe(connection, context), connection.secrets)
    except StepFailure as failure:
        raise StepFailure(redact(str(failure), connection.secrets)) from None


def _parsed(url: str) -> SplitResult | None:
    try:
        return urlsplit(url)
    except ValueError:
        return None


def _has_usable_host(parts: SplitResult) -> bool:
    try:
        return parts.port != 0 and bool((parts.hostname or "").encode("idna")) and " " not in (parts.hostname or "")
    except ValueError:
        return False


def _has_stray_at(parts: SplitResult) -> bool:
    """A password with a bare `/`, `?` or `#` ends the host early, and its rest would be stored as the path."""
    return "@" in parts.path + parts.query + parts.fragment


def _url_faults(kind: Kind, url: str) -> Iterator[str]:
    parts = _parsed(url)
    if parts is None or not url.isprintable():
        yield "This is not a URL. Give a password as a secret instead of in the URL."
        return
    if kind.remote:
        yield from _server_faults(kind, parts)
    elif parts.netloc or not parts.path.strip("/") or "\0" in unquote(parts.path):
        yield "Give a path after three slashes."
    if parts.fragment or (parts.query and not kind.takes_parameters):
        yield "This URL takes nothing after a ? or #. In a name, write them as %3F and %23."
    if any(SECRET_PARAMETER.search(parameter.partition("=")[0]) for parameter in parts.query.split("&")):
        yield "Give a password as a secret instead of in the URL."


def _server_faults(kind: Kind, parts: SplitResult) -> Iterator[str]:
    if _has_stray_at(parts):
        yield "Give a password as a secret instead of in the URL, and write any other @ after the host as %40."
    if parts.password or (kind is S3 and parts.username):
        yield "Give a password or key as a secret instead of in the URL."
    try:
        port = parts.port
    except ValueError:
        yield "The port must be a number up to 65535."
        return
    if kind is S3 and (port is not None or not re.fullmatch(r"[A-Za-z0-9._-]{1,255}", parts.netloc)):
        yield 'Name the bucket after s3://. The address of a service other than AWS goes in the option "endpoint".'
    # A database may be named by a socket's path, in a parameter.
    if not _has_usable_host(parts) and not (kind.takes_parameters and (parts.query or parts.hostname)):
        yield "The host is missing or malformed."
    if kind is SFTP and not parts.username:
        yield "The user is missing."
