"""Stages a file target's output."""

from __future__ import annotations

import gzip
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa

from streams.engine.contract import Context, Json, Staged, StepFailure
from streams.engine.element import Writing
from streams.engine.files import committing
from streams.engine.files.paths import tidy
from streams.engine.formats import choice
from streams.engine.formats.base import Output, WriteOptions
from streams.engine.formats.content import scratch_file
from streams.engine.formats.names import extension, format_of, is_gzip

if TYPE_CHECKING:
    from pathlib import Path

    from streams.engine.targets.file import FileTarget

SEPARATORS = {".tsv": "\t", ".psv": "|"}


class FileWriting(Writing):
    def __init__(self, target: FileTarget, context: Context, schema: pa.Schema) -> None:
        self.target, self.context = target, context
        self.template = target.template.at(context)
        format = target.format or format_of(target.path)
        assert format
        separator = target.separator or SEPARATORS.get(extension(target.path), ",")
        options = WriteOptions(
            context.scratch, context.time_zone, target.encoding, separator, target.decimal, target.sheet
        )
        self.writer = choice.writer(format, schema, options)
        self.splitter = None
        if self.template.columns:
            from streams.engine.files.splitting import Splitter

            self.splitter = Splitter(self.template.columns, schema, context.scratch, context.time_zone)
        self.store = committing.target_store(target, context)
        self.current: _Draft | None = None

    def write(self, records: pa.Table) -> None:
        if records.num_rows:
            with self._explained():
                prepared = self.writer.prepare(records)
                if self.splitter:
                    self.splitter.add(records, prepared)
                else:
                    self._only_draft().output.write(prepared)

    def finish(self) -> Staged:
        plan: Json = {"overwrite": self.target.overwrites()}
        with self._explained():
            if self.splitter:
                plan |= self._write_parts()
            else:
                self._only_draft().finish()
                plan["files"] = [tidy(self.template.fill())]
                if not plan["overwrite"] and self.store.stat(plan["files"][0]):
                    raise _taken(plan["files"][0], self.target)
        self.store.stage_all([*plan["files"], *filter(None, [plan.get("manifest")])])
        return Staged(plan, plan["files"])

    def close(self) -> None:
        try:
            if self.current:
                self.current.output.close()
        finally:
            self.store.close()

    def _only_draft(self) -> _Draft:
        return self.current or self._start(tidy(self.template.fill()))

    def _start(self, name: str) -> _Draft:
        self.current = _Draft(self, name)
        return self.current

    def _write_parts(self) -> Json:
        from streams.engine.files.splitting import part_names

        assert self.splitter
        where, overwrites = committing.reach(self.target, self.context), self.target.overwrites()
        earlier = committing.read_manifest(self.store, where.manifest) if overwrites else {"files": {}}
        names = part_names(self.template, self.splitter.keys, earlier["files"])
        foreign = {file.name for file in self.store.walk(where.folder, where.depth)} - set(earlier["files"])
        if taken := foreign.intersection(names.values()):
            raise _taken(min(taken), self.target)
        digests = {}
        for key, tables in self.splitter.parts():
            draft = self._start(names[key])
            for table in tables:
                draft.output.write(table)
            draft.finish()
            digests[draft.name] = committing.digest(draft.path) if overwrites else ""
        if not overwrites:
            return {"files": sorted(digests)}
        self.store.draft(where.manifest).write_text(json.dumps({"stage": self.context.stage_id, "files": digests}))
        gone = {name: digest for name, digest in earlier["files"].items() if name not in digests}
        return {"files": sorted(digests), "manifest": where.manifest, "after": earlier["stage"], "gone": gone}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            name = self.current.name if self.current else self.target.path
            raise StepFailure(f'Cannot write "{name}": {error.strerror or error}.') from error


class _Draft:
    def __init__(self, writing: FileWriting, name: str) -> None:
        self.name = name
        self.path = writing.store.draft(name)
        self.unpacked: Path = scratch_file(writing.context.scratch) if is_gzip(writing.target.path) else self.path
        self.output: Output = writing.writer.start(self.unpacked, name)

    def finish(self) -> None:
        self.output.finish()
        if self.unpacked != self.path:
            # Without a name or time inside, the same records always give the same bytes.
            with (
                self.unpacked.open("rb") as plain,
                self.path.open("wb") as file,
                gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed,
            ):
                shutil.copyfileobj(plain, packed)
            self.unpacked.unlink()


def _taken(name: str, target: FileTarget) -> StepFailure:
    if target.overwrites():
        return StepFailure(f'"{name}" already exists, and "{target.id}" did not write it. Move it away and restart.')
    return StepFailure(f'"{name}" already exists, and a run\'s file is never overwritten. Move it away and restart.')
