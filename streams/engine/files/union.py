"""Gives several files' records one schema, matching their columns by name."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from streams.engine.contract import StepFailure
from streams.engine.formats.base import MOST_COLUMNS, Reader, ReadOptions
from streams.engine.formats.header import declared_names


class Union:
    def __init__(self, readers: Sequence[Reader], options: ReadOptions, time_zone: str) -> None:
        self.options, self.time_zone = options, time_zone
        types: dict[str, pa.DataType] = {}
        first_file: dict[str, str] = {}
        self.renames: dict[int, dict[str, str]] = {}
        for reader in readers:
            if id(reader.schema) in self.renames:
                continue
            renames = self.renames[id(reader.schema)] = _one_to_one(declared_names(reader.schema.names, types))
            for field in reader.schema:
                name = renames.get(field.name, field.name)
                known = types.setdefault(name, field.type)
                types[name] = self._common(
                    name, known, field.type, first_file.setdefault(name, reader.name), reader.name
                )
            if len(types) > MOST_COLUMNS:
                raise StepFailure(f'With "{reader.name}", the files have more than {MOST_COLUMNS:,} columns in all.')
        self.schema = pa.schema((types | {name: pa.string() for name in options.columns if name not in types}).items())

    def conform(self, records: pa.Table, reader: Reader) -> pa.Table:
        if records.schema == self.schema:
            return records
        renames = self.renames[id(reader.schema)]
        present = {renames.get(name, name): records[name] for name in records.column_names}
        columns = [
            self._as(field, present[field.name]) if field.name in present else pa.nulls(records.num_rows, field.type)
            for field in self.schema
        ]
        return pa.Table.from_arrays(columns, schema=self.schema)

    def _common(self, name: str, known: pa.DataType, other: pa.DataType, first: str, file: str) -> pa.DataType:
        if known == other:
            return known
        if pa.types.is_signed_integer(known) and pa.types.is_signed_integer(other):
            return pa.int64()
        if pa.types.is_decimal(known) and pa.types.is_decimal(other):
            scale = max(known.scale, other.scale)
            if (precision := scale + max(known.precision - known.scale, other.precision - other.scale)) <= 38:
                return pa.decimal128(precision, scale)
        if name in self.options.columns or pa.string() in (known, other):
            return pa.string()
        raise StepFailure(
            f'The column "{name}" is {known} in "{first}" and {other} in "{file}". '
            "Declare its type in the source's `columns`."
        )

    def _as(self, field: pa.Field, column: pa.ChunkedArray) -> pa.ChunkedArray:
        if field.type != pa.string() or column.type == field.type:
            return column.cast(field.type)
        from streams.engine.formats.rendering import texts

        text = texts(pa.table([column], ["value"]), self.time_zone).column(0).cast(pa.string())
        if self.options.decimal == "," and self.options.holds_numbers(field.name):
            return pc.replace_substring(text, ".", ",")
        return text


def _one_to_one(renames: dict[str, str]) -> dict[str, str]:
    """Two columns of one file stay two, however alike their names."""
    return {name: known for known, name in {known: name for name, known in renames.items()}.items()}
