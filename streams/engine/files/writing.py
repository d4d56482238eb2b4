"""Stages a file target's output."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa

from streams.engine.contract import Context, Json, Staged, StepFailure
from streams.engine.element import Writing
from streams.engine.files import committing
from streams.engine.files.drafts import Draft, writer_for
from streams.engine.files.paths import tidy
from streams.engine.formats.names import is_gzip
from streams.engine.stores.opening import location

if TYPE_CHECKING:
    from streams.engine.targets.file import FileTarget


class FileWriting(Writing):
    def __init__(self, target: FileTarget, context: Context, schema: pa.Schema) -> None:
        self.target, self.context = target, context
        self.template = target.template.at(context)
        self.writer = writer_for(target, target.path, context, schema)
        self.splitter = None
        if self.template.columns:
            from streams.engine.files.splitting import Splitter

            self.splitter = Splitter(self.template.columns, schema, context.scratch, context.time_zone)
        self.store = committing.target_store(target, context)
        self.current: Draft | None = None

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
        plan["location"] = location(self.context, self.target.connection)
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

    def _only_draft(self) -> Draft:
        return self.current or self._start(tidy(self.template.fill()))

    def _start(self, name: str) -> Draft:
        self.current = Draft(self.writer, self.store.draft(name), name, packed=is_gzip(self.target.path))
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


def _taken(name: str, target: FileTarget) -> StepFailure:
    if target.overwrites():
        return StepFailure(f'"{name}" already exists, and "{target.id}" did not write it. Move it away and restart.')
    return StepFailure(f'"{name}" already exists, and a run\'s file is never overwritten. Move it away and restart.')
