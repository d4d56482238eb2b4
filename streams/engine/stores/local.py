"""Files in a folder of this machine."""

import os
import shutil
import stat as modes
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from streams.engine import reporting
from streams.engine.contract import Context, StepFailure
from streams.engine.flushing import flush
from streams.engine.stores.base import Store, StoredFile

# A disk finishes many waiting flushes in about the time of one.
FLUSHES_AT_ONCE = 16


class LocalStore(Store):
    """Output waits in a hidden folder beside its destination, so that publishing it is one rename."""

    def __init__(self, root: Path, context: Context) -> None:
        self.root = os.path.realpath(root)
        self.stage_folder = f".headrace-{context.stage_id}"
        self._folders: dict[str, str] = {}

    def walk(self, folder: str, depth: int | None) -> Iterator[StoredFile]:
        with _explained("list", folder or "."):
            yield from self._walk(folder, depth, ())

    def stat(self, name: str) -> StoredFile | None:
        with _explained("read", name):
            return _described(name, self._path(name))

    def fetch(self, file: StoredFile) -> Path:
        return Path(self._path(file.name))

    def draft(self, name: str) -> Path:
        with _explained("write", name):
            if os.path.isdir(self._path(name)):
                raise StepFailure(f'Cannot write "{name}": a folder has that name.')
            staged = Path(self._staged(name))
            staged.parent.mkdir(parents=True, exist_ok=True)
        return staged

    def stage(self, name: str) -> None:
        self.stage_all([name])

    def stage_all(self, names: Sequence[str]) -> None:
        drafts = [self._staged(name) for name in names]
        # Folders made for the drafts must outlast a power cut as well.
        folders = {str(folder) for draft in {*map(os.path.dirname, drafts)} for folder in Path(draft, "_").parents}
        with _explained("write", *names[:1]):
            _flush_all([*drafts, *filter(self._holds, folders)])

    def publish(self, name: str, *, overwrite: bool) -> None:
        self.publish_all([name], overwrite=overwrite)

    def publish_all(self, names: Sequence[str], *, overwrite: bool) -> None:
        for name in names:
            staged, final = self._staged(name), self._unresolved(name)
            # In this order, because another process may be publishing the same file.
            if not overwrite and os.path.lexists(final) and os.path.exists(staged):
                raise StepFailure(f'"{name}" already exists, and a run\'s file is never overwritten. Move it away.')
            with _explained("publish", name), suppress(FileNotFoundError):
                os.replace(staged, final)
        with _explained("publish", *names[:1]), suppress(FileNotFoundError):
            _flush_all([*{os.path.dirname(self._unresolved(name)) for name in names}])

    def remove(self, name: str) -> None:
        path = self._unresolved(name)
        with _explained("remove", name), suppress(FileNotFoundError):
            os.unlink(path)
            flush(os.path.dirname(path))

    def move_all(self, names: Mapping[str, str]) -> None:
        for name, to in names.items():
            with _explained("move", name), suppress(FileNotFoundError):
                os.replace(self._unresolved(name), self._unresolved(to))
        with _explained("move", *list(names)[:1]), suppress(FileNotFoundError):
            _flush_all([*{os.path.dirname(self._unresolved(name)) for name in names}])

    def discard(self, folder: str) -> None:
        self.discard_within(folder, None)

    def discard_within(self, folder: str, depth: int | None) -> None:
        top = os.path.realpath(os.path.join(self.root, folder))
        if self._holds(top):
            self._discard(top, depth)

    def _discard(self, path: str, depth: int | None) -> None:
        shutil.rmtree(os.path.join(path, self.stage_folder), ignore_errors=True)
        if depth != 1:
            with suppress(OSError), os.scandir(path) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        self._discard(entry.path, depth and depth - 1)

    def _walk(self, folder: str, depth: int | None, above: tuple[str, ...]) -> Iterator[StoredFile]:
        path = self._folder(folder)
        if path in above:
            return
        try:
            entries = list(os.scandir(path))
        except (FileNotFoundError, NotADirectoryError):
            return
        for entry in entries:
            name = f"{folder}/{entry.name}" if folder else entry.name
            if entry.is_symlink() and not os.path.exists(entry.path):
                continue
            if not entry.is_dir():
                if file := _described(name, entry.path):
                    yield file
            elif depth != 1 and not entry.name.startswith("."):
                if self._holds(os.path.realpath(entry.path)):
                    yield from self._walk(name, depth and depth - 1, (*above, path))
                else:
                    reporting.log(f'"{name}" is left out: it is a link that leads out of the folder.', level="warning")

    def _holds(self, path: str) -> bool:
        return path == self.root or path.startswith(self.root.rstrip("/") + "/")

    def _confined(self, path: str, name: str) -> str:
        resolved = os.path.realpath(path)
        if not self._holds(resolved):
            raise _outside(name)
        return resolved

    def _folder(self, folder: str) -> str:
        if folder not in self._folders:
            self._folders[folder] = self._confined(os.path.join(self.root, folder), folder)
        return self._folders[folder]

    def _unresolved(self, name: str) -> str:
        """The name's own entry in its folder, even if that is a link."""
        if name.startswith("/") or ".." in name.split("/") or "\0" in name:
            raise _outside(name)
        folder, _, last = name.rpartition("/")
        return os.path.join(self._folder(folder), last)

    def _path(self, name: str) -> str:
        path = self._unresolved(name)
        return self._confined(path, name) if os.path.islink(path) else path

    def _staged(self, name: str) -> str:
        folder, last = os.path.split(self._unresolved(name))
        return os.path.join(folder, self.stage_folder, last)


def _described(name: str, path: str) -> StoredFile | None:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not modes.S_ISREG(status.st_mode):
        return None
    stamp = f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}-{status.st_ino}"
    return StoredFile(name, status.st_size, status.st_mtime, stamp)


def _flush_all(paths: Sequence[str]) -> None:
    with ThreadPoolExecutor(FLUSHES_AT_ONCE if len(paths) > FLUSHES_AT_ONCE else 1) as pool:
        list(pool.map(flush, paths))


def _outside(name: str) -> StepFailure:
    return StepFailure(f'"{name}" leads out of the folder. Reach other folders through a connection.')


@contextmanager
def _explained(verb: str, name: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StepFailure(f'Cannot {verb} "{name}": {error.strerror or error}.') from error
