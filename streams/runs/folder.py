"""Operations on the files in a solution's folder. Paths are relative to it, with forward slashes."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from django.conf import settings
from django.http import FileResponse

from streams.definitions.access import Actor
from streams.definitions.errors import Invalid, Refused
from streams.definitions.models import Role, Solution
from streams.engine.contract import StepFailure
from streams.engine.flushing import flush
from streams.runs import disks

LONGEST_NAME_BYTES = 255
LONGEST_PATH = 1_000


class Missing(Refused):
    """The path names nothing that may be shown."""

    def __init__(self, path: str) -> None:
        super().__init__(f'The solution\'s folder has no "{path}".')


@dataclass
class Entry:
    path: str
    is_folder: bool
    on_disk: str

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def size(self) -> int | None:
        return None if self.is_folder or not self._status else self._status.st_size

    @property
    def modified(self) -> datetime | None:
        return datetime.fromtimestamp(self._status.st_mtime, UTC) if self._status else None

    @cached_property
    def _status(self) -> os.stat_result | None:
        try:
            return os.stat(self.on_disk)
        except OSError:
            return None


def entry_at(solution: Solution, path: str, *, by: Actor) -> Entry:
    by.require(Role.VIEWER, solution.pk)
    with _explained("read", path):
        return _existing(_root(solution), path)


def list_folder(solution: Solution, path: str = "", *, by: Actor) -> list[Entry]:
    """Folders first, then by name. Sizes and times are read only for the entries that are asked for them."""
    folder = entry_at(solution, path, by=by)
    root, prefix = _root(solution), f"{folder.path}/" if folder.path else ""
    with _explained("list", path), os.scandir(folder.on_disk) as found:
        entries = [Entry(prefix + each.name, each.is_dir(), each.path) for each in found if _is_listed(root, each)]
    return sorted(entries, key=lambda entry: (not entry.is_folder, entry.path.casefold(), entry.path))


def open_file(solution: Solution, path: str, *, by: Actor) -> BinaryIO:
    with _explained("read", path):
        return open(entry_at(solution, path, by=by).on_disk, "rb")


def download(solution: Solution, path: str, *, by: Actor) -> FileResponse:
    """Whatever the file holds, a browser saves it and never runs it."""
    file, name = open_file(solution, path, by=by), _parts(path)[-1]
    response = FileResponse(file, as_attachment=True, filename=name, content_type="application/octet-stream")
    response["X-Content-Type-Options"] = "nosniff"
    response["Content-Security-Policy"] = "default-src 'none'; sandbox"
    return response


def upload(solution: Solution, path: str, chunks: Iterable[bytes], *, by: Actor, replace: bool = False) -> Entry:
    """The file gets its name only once it is whole and on the disk. Missing folders are made."""
    by.require(Role.EDITOR if replace else Role.OPERATOR, solution.pk)
    with _explained("write", path):
        final = _new_place(_root(solution), path)
        existed = os.path.lexists(final)
        if existed and (not replace or final.is_symlink() or not final.is_file()):
            raise _taken(path)
        final.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".upload-", dir=final.parent) as hidden:
            size = _write(draft := Path(hidden, "draft"), chunks)
            # A link, unlike a rename, fails if the name has been taken meanwhile.
            (os.replace if replace else os.link)(draft, final)
        flush(final.parent)
    path = "/".join(_parts(path))
    by.record(
        "replaced a file of" if existed else "uploaded a file to", solution, solution.pk, after=_about(path, size)
    )
    return Entry(path, False, str(final))


def check_upload(size: int) -> None:
    if size > settings.MOST_UPLOAD_BYTES:
        raise Invalid.at("", f"An upload has at most {settings.MOST_UPLOAD_BYTES / 1_000_000:,.0f} MB.")


def make_folder(solution: Solution, path: str, *, by: Actor) -> Entry:
    by.require(Role.OPERATOR, solution.pk)
    with _explained("make", path):
        (folder := _new_place(_root(solution), path)).mkdir(parents=True)
    path = "/".join(_parts(path))
    by.record("made a folder in", solution, solution.pk, after=_about(path))
    return Entry(path, True, str(folder))


def delete(solution: Solution, path: str, *, by: Actor) -> None:
    """A file, or an empty folder. Of a link only the link goes."""
    by.require(Role.EDITOR, solution.pk)
    entry = entry_at(solution, path, by=by)
    before = _about(entry.path, entry.size)
    with _explained("delete", path):
        place = _new_place(_root(solution), path)
        if place.is_symlink() or not entry.is_folder:
            place.unlink()
        elif names := os.listdir(place):
            hidden = all(name.startswith(".") for name in names)
            advice = (
                "It holds hidden files, such as a run's unfinished output." if hidden else "Delete its files first."
            )
            raise Refused(f'The folder "{entry.path}" is not empty. {advice}')
        else:
            place.rmdir()
    by.record("deleted a file of", solution, solution.pk, before=before)


def _about(path: str, size: int | None = None) -> dict[str, str | int]:
    return {"folder": path} if size is None else {"file": path, "bytes": size}


def _root(solution: Solution) -> Path:
    try:
        disks.require_folder(solution)
    except StepFailure as failure:
        raise Refused(str(failure)) from None
    solution.folder.mkdir(parents=True, exist_ok=True)
    return Path(os.path.realpath(solution.folder))


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part]


def _is_shown(name: str) -> bool:
    """This leaves out ".." too, and names that are not text."""
    return not name.startswith(".") and not any(each < " " or "\ud800" <= each <= "\udfff" for each in name)


def _resolved(root: Path, place: Path | str) -> Path | None:
    real = Path(os.path.realpath(place))
    return real if real.is_relative_to(root) and all(map(_is_shown, real.relative_to(root).parts)) else None


def _is_listed(root: Path, found: os.DirEntry[str]) -> bool:
    if not _is_shown(found.name):
        return False
    if found.is_symlink():
        return bool(_resolved(root, found.path)) and (os.path.isfile(found) or os.path.isdir(found))
    return found.is_file() or found.is_dir()


def _existing(root: Path, path: str) -> Entry:
    parts = _parts(path)
    real = _resolved(root, root.joinpath(*parts)) if len(path) <= LONGEST_PATH and all(map(_is_shown, parts)) else None
    if real is None or not (os.path.isfile(real) or os.path.isdir(real)):
        raise Missing(path)
    return Entry("/".join(parts), real.is_dir(), str(real))


def _new_place(root: Path, path: str) -> Path:
    """The name's own entry in its folder, whether or not it exists."""
    parts = _parts(path)
    if not parts or path.startswith("/") or "\\" in path or not all(map(_is_shown, parts)):
        raise Invalid.at("path", "Give a name inside the folder, with no leading dot, backslash or control character.")
    if len(path) > LONGEST_PATH or max(len(part.encode()) for part in parts) > LONGEST_NAME_BYTES:
        raise Invalid.at("path", f"A name has at most {LONGEST_NAME_BYTES} bytes, and a path {LONGEST_PATH:,} letters.")
    folder = _resolved(root, root.joinpath(*parts[:-1]))
    if folder is None:
        raise Invalid.at("path", f'"{path}" leads out of the folder.')
    return folder / parts[-1]


def _write(draft: Path, chunks: Iterable[bytes]) -> int:
    with draft.open("xb") as file:
        for chunk in chunks:
            check_upload(file.tell() + len(chunk))
            file.write(chunk)
        file.flush()
        os.fsync(file.fileno())
        return file.tell()


def _taken(path: str) -> Refused:
    return Refused(f'"{path}" already exists, and has been left as it is.')


@contextmanager
def _explained(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except FileExistsError:
        raise _taken(path) from None
    except OSError as error:
        raise Refused(f'Cannot {verb} "{path}": {error.strerror}.') from None
