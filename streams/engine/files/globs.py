"""Which files a source's path means."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from streams.engine.files.paths import tidy
from streams.engine.stores.base import Store, StoredFile

UNFINISHED = (".part", ".tmp", ".partial", ".filepart", ".crdownload")
_WILDCARD = re.compile(r"[*?\[]")
_EXTENSION = re.compile(r"(?:\.[A-Za-z0-9]+)(?:\.gz)?$")


class Glob:
    """`*`, `?` and `[a-z]` match within a name, and `**` any number of folders."""

    def __init__(self, pattern: str) -> None:
        self.pattern = tidy(pattern)
        segments = self.pattern.split("/")
        if segments[-1] == "**":
            segments.append("*")
        fixed = next((index for index, segment in enumerate(segments) if _WILDCARD.search(segment)), len(segments))
        self.folder, self.wild = segments[:fixed], segments[fixed:]
        if self.wild and (extension := _EXTENSION.search(self.wild[-1])):
            # Whoever asks for `*.csv` also means `EXPORT.CSV`.
            either = "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in extension[0])
            self.wild[-1] = self.wild[-1][: extension.start()] + either

    def matches(self, name: str) -> bool:
        if name == self.pattern and not self.wild:
            return True
        segments = name.split("/")
        folder, rest = segments[: len(self.folder)], segments[len(self.folder) :]
        if folder != self.folder or not rest or not self.wild:
            return False
        if any(segment.startswith((".", "~$")) for segment in rest) or name.lower().endswith(UNFINISHED):
            return False
        return _matches(self.wild, rest)

    def find(self, store: Store) -> list[StoredFile]:
        """In order of name."""
        if not self.wild:
            return [file] if (file := store.stat(self.pattern)) else []
        depth = None if "**" in self.wild else len(self.wild)
        found = (file for file in store.walk("/".join(self.folder), depth) if self.matches(file.name))
        return sorted(found, key=lambda file: file.name)


def _matches(patterns: Sequence[str], segments: Sequence[str]) -> bool:
    # Every number of segments that the patterns so far can have taken, so that `**` never backtracks.
    taken = {0}
    for pattern in patterns:
        if pattern == "**":
            taken = set(range(min(taken), len(segments))) if taken else taken
        else:
            taken = {count + 1 for count in taken if count < len(segments) and fnmatchcase(segments[count], pattern)}
    return len(segments) in taken
