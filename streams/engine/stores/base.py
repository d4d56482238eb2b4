"""A place that holds files: the solution's folder, or a folder, bucket or SFTP server behind a connection."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class StoredFile:
    name: str  # Relative to the store's root, with forward slashes.
    size: int
    modified: float  # Seconds since the epoch.
    stamp: str  # Differs whenever the content may. Empty where the store cannot promise that.


class Store(ABC):
    """Names are relative and cannot leave the root. A fault is a `StepFailure` that names store and file."""

    @abstractmethod
    def walk(self, folder: str, depth: int | None) -> Iterator[StoredFile]:
        """The files under a folder ("" is the root), at most `depth` levels down (1 is the folder itself)."""

    @abstractmethod
    def stat(self, name: str) -> StoredFile | None: ...

    @abstractmethod
    def fetch(self, file: StoredFile) -> Path:
        """A local path with the file's content: the file itself, or a copy in the step's scratch folder."""

    @abstractmethod
    def draft(self, name: str) -> Path:
        """The local path at which to write what `stage` will then keep for this name."""

    @abstractmethod
    def stage(self, name: str) -> None:
        """Make the draft durable in the store, under a hidden name that belongs to this stage."""

    @abstractmethod
    def publish(self, name: str, *, overwrite: bool) -> None:
        """Give the staged file its name, atomically. Safe to repeat, also after someone has collected the file."""

    @abstractmethod
    def discard(self, folder: str) -> None:
        """Remove all that this stage left for names under the folder. Safe to repeat."""

    @abstractmethod
    def remove(self, name: str) -> None:
        """Delete a published file. Safe to repeat."""

    @abstractmethod
    def move_all(self, names: Mapping[str, str]) -> None:
        """Give published files other names in their own folders. Any that has gone is passed over."""

    def prefetch(self, files: Sequence[StoredFile]) -> None:  # noqa: B027
        """Told which files `fetch` is about to be asked for, a store may get several at once."""

    def stage_all(self, names: Sequence[str]) -> None:
        for name in names:
            self.stage(name)

    def publish_all(self, names: Sequence[str], *, overwrite: bool) -> None:
        for name in names:
            self.publish(name, overwrite=overwrite)

    def discard_within(self, folder: str, depth: int | None) -> None:
        """`discard`, for a caller who knows how many levels down its names lie."""
        self.discard(folder)

    def close(self) -> None:  # noqa: B027
        """Release what is held."""
