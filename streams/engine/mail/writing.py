"""Writes a mail target's attachments to scratch, and plans one mail for each."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine import reporting
from streams.engine.contract import Context, Json, Staged, StepFailure
from streams.engine.element import Writing
from streams.engine.files.drafts import Draft, writer_for
from streams.engine.files.paths import Template
from streams.engine.files.splitting import Key, Splitter, part_names
from streams.engine.formats.content import scratch_file
from streams.engine.formats.names import is_gzip
from streams.engine.mail.addresses import checked_address, listed

if TYPE_CHECKING:
    from streams.engine.targets.mail import MailTarget

MEGABYTE = 1_000_000
# They enter the database in one transaction.
MOST_MEGABYTES_IN_ALL = 100
LONGEST_QUOTED_VALUE = 500


class MailWriting(Writing):
    def __init__(self, target: MailTarget, context: Context, schema: pa.Schema) -> None:
        self.target, self.context = target, context
        texts = (target.attachment, target.subject, target.body)
        self.name, self.subject, self.body = (Template.parse(text).at(context) for text in texts)
        self.writer = writer_for(target, target.attachment, context, schema)
        named = [*filter(None, [target.address_column]), *self.name.columns, *self.subject.columns, *self.body.columns]
        self.columns = list(dict.fromkeys(named))
        self.splitter = Splitter(self.columns, schema, context.scratch, context.time_zone) if named else None
        self.draft: Draft | None = None
        self.records = self.bytes_in_all = 0

    def write(self, records: pa.Table) -> None:
        if not records.num_rows:
            return
        prepared = self.writer.prepare(records)
        if self.splitter:
            self.splitter.add(self._with_plain_addresses(records, self.splitter), prepared)
        else:
            self._add(self.draft or self._start(self.name.fill()), [prepared])

    def finish(self) -> Staged:
        if self.splitter:
            mails = self._write_parts(self.splitter)
        else:
            mails = [self._finish(self.draft, {})] if self.draft else []
        if not mails:
            reporting.log("There are no records, so no mail is sent.", element=self.target.id)
        group = self.target.notification_group
        return Staged({"mails": mails}, [f"{mail['name']} to {group or ', '.join(mail['to'])}" for mail in mails])

    def close(self) -> None:
        if self.draft:
            self.draft.output.close()

    def _with_plain_addresses(self, records: pa.Table, splitter: Splitter) -> pa.Table:
        """One spelling for each mailbox, so that it gets one whole file. The attachment keeps the cell as it is."""
        if not self.target.address_column:
            return records
        column = splitter.columns[0]
        if not (pa.types.is_string(records[column].type) or pa.types.is_large_string(records[column].type)):
            raise StepFailure(f'The column "{column}" holds {records[column].type} values, and no mail addresses.')
        cells = records[column].combine_chunks().dictionary_encode(null_encoding="encode")
        plain = pa.array([_addresses(cell, column) for cell in cells.dictionary.to_pylist()], pa.string())
        return records.set_column(records.column_names.index(column), column, pc.take(plain, cells.indices))

    def _write_parts(self, splitter: Splitter) -> list[Json]:
        def in_name(key: Key) -> Key:
            return tuple(key[self.columns.index(column)] for column in self.name.columns)

        names = part_names(self.name, set(map(in_name, splitter.keys)))
        mails = []
        for key, tables in splitter.parts():
            draft = self._start(names[in_name(key)])
            self._add(draft, tables)
            values = {column: value or "" for column, value in zip(self.columns, key, strict=True)}
            mails.append(self._finish(draft, values))
        return mails

    def _start(self, name: str) -> Draft:
        path = scratch_file(self.context.scratch)
        self.draft, self.records = Draft(self.writer, path, name, packed=is_gzip(self.target.attachment)), 0
        return self.draft

    def _add(self, draft: Draft, tables: Iterable[pa.Table]) -> None:
        for table in tables:
            draft.output.write(table)
            self.records += table.num_rows
            if draft.path.exists():
                self._checked_size(draft)

    def _finish(self, draft: Draft, values: dict[str, str]) -> Json:
        draft.finish()
        self.bytes_in_all += self._checked_size(draft)
        if self.bytes_in_all > MOST_MEGABYTES_IN_ALL * MEGABYTE:
            raise StepFailure(
                f"Its attachments are larger than {MOST_MEGABYTES_IN_ALL} MB in all, which is the limit. "
                "Send fewer records, or write them with a file target."
            )

        def quoted(column: str) -> str:
            return values[column][:LONGEST_QUOTED_VALUE]

        return {
            "file": draft.path.name,
            "name": draft.name,
            "records": self.records,
            "to": values[self.target.address_column].split(", ") if self.target.address_column else [],
            "subject": self.subject.fill(quoted),
            "body": self.body.fill(quoted),
        }

    def _checked_size(self, draft: Draft) -> int:
        size = draft.path.stat().st_size
        if size > self.target.max_megabytes * MEGABYTE:
            raise StepFailure(
                f'The attachment "{draft.name}" is larger than the limit of {self.target.max_megabytes:g} MB. '
                "Send fewer records, end its name in .gz, or raise `max_megabytes` if the mail server allows."
            )
        return size


def _addresses(cell: str | None, column: str) -> str:
    try:
        addresses = sorted(set(map(checked_address, listed(cell or ""))))
    except ValueError as error:
        raise StepFailure(f'In the column "{column}", {error}') from None
    if not addresses:
        raise StepFailure(f'A record has no address in the column "{column}". Fill it in, or reject such records.')
    return ", ".join(addresses)
