"""Files on an SFTP server. A file is staged beside its place under a hidden name, and published by a rename."""

import posixpath
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from paramiko import SFTPError, SSHException

from streams.engine import reporting
from streams.engine.connections import SftpOptions, options_of
from streams.engine.contract import Connection, Context
from streams.engine.stores.base import StoredFile
from streams.engine.stores.remote import RemoteStore, short_digest
from streams.engine.stores.sftp_transfer import Download, is_not_offered, upload
from streams.engine.stores.ssh import Refused, open_sftp

# Times come in whole seconds, so those of a fresh file would not show a second change.
SETTLED_SECONDS = 60


class SftpStore(RemoteStore):
    def __init__(self, connection: Connection, context: Context) -> None:
        super().__init__(connection, context)
        self._options = options_of(connection, SftpOptions)
        self._hidden = f".headrace-{short_digest(context.stage_id)}-"
        self._sftp: Any = None
        self._root = ""
        self._settled_before = time.time() - SETTLED_SECONDS
        self._confined: set[str] = set()
        self._leaving: set[str] = set()  # Links that were seen to lead out of the root.

    def describe(self) -> str:
        with self._doing("open the folder"):
            return f'Signed in. The host key matches, and the folder "{self._root}" is there.'

    def walk(self, folder: str, depth: int | None) -> Iterator[StoredFile]:
        with self._doing(f'list "{folder or "."}"'):
            return iter(list(self._walk(self.inside(folder).rstrip("/"), depth, ())))

    def stat(self, name: str) -> StoredFile | None:
        with self._doing(f'look at "{name}"'):
            found = self._followed(name, self._attributes(self._path(name)))
        self._refuse_if_leaving(name)
        return self._stored(name, found) if found and not _is(stat.S_ISDIR, found) else None

    def download(self, file: StoredFile, copy: Path) -> None:
        with self._doing(f'read "{file.name}"'):
            try:
                with self._sftp.open(self._path(file.name), "rb") as remote, copy.open("wb") as local:
                    local.writelines(Download(remote).pieces(file.size))
                    after = remote.stat()
            except (FileNotFoundError, EOFError):
                raise self.changed(file.name) from None
        if (copy.stat().st_size, after.st_size, after.st_mtime or 0) != (file.size, file.size, file.modified):
            raise self.changed(file.name)

    def stage(self, name: str) -> None:
        draft = self.draft(name)
        with self._doing(f'write "{name}"'):
            final, staged = self._path(name), self._beside(name, "part")
            if _is(stat.S_ISDIR, self._attributes(final)):
                raise self.failure(f'"{name}" is a folder. Choose another path.')
            self._make_folder(posixpath.dirname(final))
            upload(self._sftp, draft, staged)
            if self._sftp.stat(staged).st_size != draft.stat().st_size:
                raise self.failure(f'The server kept only a part of "{name}". Check its free space.')

    def publish(self, name: str, *, overwrite: bool) -> None:
        with self._doing(f'publish "{name}"'):
            final, staged = self._path(name), self._beside(name, "part")
            try:
                if overwrite:
                    self._replace(staged, final, self._beside(name, "old"))
                elif self._attributes(final):  # Not every server refuses to rename over a file, as it should.
                    raise FileExistsError
                else:
                    self._sftp.rename(staged, final)
            except OSError as error:
                if isinstance(error, TimeoutError):
                    raise
                if self._still_staged(staged, final):
                    raise (self.taken(name) if not overwrite and self._attributes(final) else error) from None

    def remove(self, name: str) -> None:
        with self._doing(f'remove "{name}"'), suppress(FileNotFoundError):
            self._sftp.remove(self._path(name))

    def move_all(self, names: Mapping[str, str]) -> None:
        for name, to in names.items():
            with self._doing(f'move "{name}"'), suppress(FileNotFoundError):
                self._replace(self._path(name), self._path(to), self._beside(name, "old"))
                # A server that renames by link and unlink may have been cut off between the two.
                self._sftp.remove(self._path(name))

    def discard(self, folder: str) -> None:
        self.discard_within(folder, None)

    def discard_within(self, folder: str, depth: int | None) -> None:
        with self._doing(f'clear up "{folder or "."}"'):
            self._discard(self._folder(self.inside(folder).rstrip("/")), depth)

    def close(self) -> None:
        if self._sftp is not None:
            self._sftp.get_channel().get_transport().close()
            self._sftp = None

    def _discard(self, place: str, depth: int | None) -> None:
        try:
            entries = self._sftp.listdir_attr(place)
        except (FileNotFoundError, PermissionError):  # A folder that we may not list is somebody else's.
            return
        for entry in entries:
            if _is(stat.S_ISDIR, entry) and depth != 1:
                self._discard(posixpath.join(place, entry.filename), depth and depth - 1)
            elif entry.filename.startswith(self._hidden):
                with suppress(FileNotFoundError):
                    self._sftp.remove(posixpath.join(place, entry.filename))

    def _walk(self, folder: str, depth: int | None, above: tuple[str, ...]) -> Iterator[StoredFile]:
        try:
            place = self._sftp.normalize(self._folder(folder))
            # A link may lead back to a folder that we are already in.
            entries = [] if place in above else self._sftp.listdir_attr(place)
        except FileNotFoundError:
            return
        for entry in entries:
            name = posixpath.join(folder, entry.filename)
            found = self._followed(name, entry)
            if _is(stat.S_ISREG, found):
                yield self._stored(name, found)
            elif _is(stat.S_ISDIR, found) and depth != 1 and not entry.filename.startswith("."):
                if name in self._leaving:
                    reporting.log(f'"{name}" is left out: it is a link that leads out of the folder.', level="warning")
                else:
                    yield from self._walk(name, depth and depth - 1, (*above, place))

    def _stored(self, name: str, found: Any) -> StoredFile:
        if found.st_size is None:
            raise self.failure(f'The server does not tell the size of "{name}", so it cannot be read safely.')
        modified = found.st_mtime or 0
        trusted = self._options.trust_file_times and 0 < modified < self._settled_before
        return StoredFile(name, found.st_size, modified, f"{found.st_size}:{modified}" if trusted else "")

    def _replace(self, staged: str, final: str, aside: str) -> None:
        try:
            self._sftp.posix_rename(staged, final)
            return
        except OSError as error:
            if not is_not_offered(error):
                raise
        # Without OpenSSH's extension the name is free for a moment. The old file is moved and not removed, so
        # that it can be put back if the new one turns out to be in place already.
        self._sftp.stat(staged)
        with suppress(FileNotFoundError):
            self._sftp.rename(final, aside)
        try:
            self._sftp.rename(staged, final)
        except OSError:
            if self._attributes(aside) and not self._attributes(final):
                self._sftp.rename(aside, final)
            raise

    def _still_staged(self, staged: str, final: str) -> bool:
        """After a rename has failed: whether the file waits still, or has been published by another process."""
        # OpenSSH renames by link and unlink, so both names exist for a moment during another process's rename.
        if self._attributes(staged) and self._attributes(final):
            time.sleep(0.2)
        return self._attributes(staged) is not None

    def _make_folder(self, place: str) -> None:
        if self._attributes(place) is None:
            self._make_folder(posixpath.dirname(place))
            try:
                self._sftp.mkdir(place)
            except OSError:
                if self._attributes(place) is None:  # Otherwise another step has just made it.
                    raise

    def _attributes(self, place: str) -> Any:
        try:
            return self._sftp.lstat(place)
        except FileNotFoundError:
            return None

    def _followed(self, name: str, found: Any) -> Any:
        if not _is(stat.S_ISLNK, found):
            return found
        try:
            return self._sftp.stat(self._resolved(name))
        except FileNotFoundError:
            return None

    def _resolved(self, name: str) -> str:
        place = self._sftp.normalize(posixpath.join(self._root, name))
        if not f"{place}/".startswith(self._root.rstrip("/") + "/"):
            self._leaving.add(name)
        return place

    def _refuse_if_leaving(self, name: str) -> None:
        if name in self._leaving:
            raise self.failure(f'"{name}" is a link that leads out of the connection\'s folder.')

    def _folder(self, folder: str) -> str:
        """The folder's place on the server, once no link on the way there is seen to leave the root."""
        if folder and folder not in self._confined:
            self._folder(posixpath.dirname(folder))
            with suppress(FileNotFoundError):
                self._resolved(folder)
            self._refuse_if_leaving(folder)
            self._confined.add(folder)
        return posixpath.join(self._root, folder)

    def _path(self, name: str) -> str:
        self._refuse_if_leaving(name)
        folder, last = posixpath.split(self.inside(name))
        return posixpath.join(self._folder(folder), last)

    def _beside(self, name: str, ending: str) -> str:
        folder, last = posixpath.split(self._path(name))
        return posixpath.join(folder, f"{self._hidden}{short_digest(last)}.{ending}")

    def _connect(self) -> None:
        """Also when the server has hung up meanwhile, as many do on a client that is busy elsewhere."""
        if self._sftp is not None and not self._sftp.get_channel().closed:
            return
        self.close()
        self._sftp = open_sftp(self.connection, self._options)
        given = unquote(urlsplit(self.connection.url).path)
        root = "." + given[2:] if not given or f"{given}/".startswith("/~/") else given
        with suppress(FileNotFoundError):
            self._root = self._sftp.normalize(root)
            if _is(stat.S_ISDIR, self._sftp.stat(self._root)):
                return
        self.close()
        raise Refused(f'the server has no folder "{given}". For one in the user\'s home, start the path with /~/.')

    @contextmanager
    def _doing(self, action: str) -> Iterator[None]:
        try:
            self._connect()
            yield
        except TimeoutError:
            self.close()
            silence = f"the server did not answer within {self._options.timeout_seconds:g} s"
            raise self.failure(f'Could not {action}: {silence}. Check it, or raise "timeout_seconds".') from None
        except UnicodeDecodeError as error:
            raise self.failure(f"Could not {action}: the name {error.object!r} is not UTF-8. Rename it.") from None
        except (Refused, OSError, EOFError, SSHException, SFTPError) as error:
            said = getattr(error, "strerror", None) or str(error) or "the server hung up"
            raise self.failure(f"Could not {action}: {said.rstrip('.')}.") from None


def _is(kind: Any, found: Any) -> bool:
    # A server may leave the type out, and a file must not be missed for that.
    return found is not None and kind(found.st_mode if stat.S_IFMT(found.st_mode or 0) else stat.S_IFREG)
