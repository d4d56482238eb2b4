"""What stores on a server share: files are read from a copy, and written as a draft, in the step's scratch folder."""

from abc import abstractmethod
from hashlib import sha256
from pathlib import Path, PurePosixPath
from uuid import uuid4

from streams.engine.contract import Connection, Context, StepFailure
from streams.engine.redaction import redact
from streams.engine.stores.base import Store, StoredFile

LONGEST_ENDING = 40


def short_digest(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:24]


class RemoteStore(Store):
    def __init__(self, connection: Connection, context: Context) -> None:
        self.connection = connection
        self.context = context
        self._copies: dict[StoredFile, Path] = {}

    @abstractmethod
    def describe(self) -> str:
        """Reach the server, change nothing, and say what was found."""

    @abstractmethod
    def download(self, file: StoredFile, copy: Path) -> None:
        """Copy the file as it was listed, or fail if it is seen to have changed."""

    def fetch(self, file: StoredFile) -> Path:
        if file not in self._copies:
            copy = self._scratch("copies", uuid4().hex, file.name)
            self.download(file, copy)
            self._copies[file] = copy
        return self._copies[file]

    def draft(self, name: str) -> Path:
        return self._scratch("drafts", short_digest(f"{self.connection.name}/{self.inside(name)}"), name)

    def inside(self, name: str) -> str:
        """The name, once it is known to stay under the root."""
        parts = [part for part in name.split("/") if part != "."]
        # Servers on Windows take a backslash for a separator.
        if name.startswith("/") or "\0" in name or ".." in name.replace("\\", "/").split("/"):
            raise self.failure(f'"{name}" leads out of the connection\'s folder. Give a path inside it.')
        return "/".join(parts)

    def failure(self, message: str) -> StepFailure:
        return StepFailure(redact(f'Connection "{self.connection.name}": {message}', self.connection.secrets))

    def changed(self, name: str) -> StepFailure:
        return self.failure(f'"{name}" changed while it was read. Run the stream again once the file is complete.')

    def taken(self, name: str) -> StepFailure:
        return self.failure(f'"{name}" already exists, and is never overwritten. Move it away.')

    def _scratch(self, purpose: str, stem: str, name: str) -> Path:
        folder = self.context.scratch / purpose
        folder.mkdir(parents=True, exist_ok=True)
        # Readers and writers may go by the ending, such as `.csv.gz`.
        return folder / (stem + "".join(PurePosixPath(name).suffixes[-2:])[-LONGEST_ENDING:])
