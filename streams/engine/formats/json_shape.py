"""The quick way through JSON Lines.

Arrow and DuckDB both read a JSON number as a float. But programs write every line in the same shape, and lines that
are known to have that shape can be cut apart at their keys, which leaves each number as it was spelled.
"""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from streams.engine.formats.base import joined_bytes, text_schema

_CUT = "\x1f"  # Valid JSON cannot hold it.
# Text that ends in a comma, or in a comma and a space, would look like the start of the next key.
_TEXT = r'"(?:[^"\\\x00-\x1f]*(?:[^"\\\x00-\x1f, ]|[^"\\\x00-\x1f,] ))?"'
_VALUE = rf"(?:{_TEXT}|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null)"
_PLAIN_KEY = re.compile(r"\w[\w .-]*")


@dataclass(frozen=True)
class Shape:
    keys: tuple[str, ...]
    gap: str  # After each colon and comma.

    @classmethod
    def like(cls, line: bytes, keys: list[str]) -> "Shape | None":
        if not keys or not all(map(_PLAIN_KEY.fullmatch, keys)):
            return None
        return cls(tuple(keys), " " if line.startswith(f'{{"{keys[0]}": '.encode()) else "")

    def fitted_by(self, lines: pa.Array) -> pa.Array:
        names = ("".join(f"\\x{byte:02x}" for byte in key.encode()) for key in self.keys)
        members = f",{self.gap}".join(f'"{name}":{self.gap}{_VALUE}' for name in names)
        return pc.match_substring_regex(lines, rf"\A\{{{members}\}}[\r\n]*\z")

    def table(self, lines: pa.Array) -> pa.Table:
        text = joined_bytes(lines).to_pybytes().replace(f',{self.gap}"'.encode(), f'{_CUT}{self.gap}"'.encode())
        cells = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(column_names=self.keys, use_threads=False, block_size=len(text) + 1),
            csv.ParseOptions(delimiter=_CUT, quote_char=False),
            csv.ConvertOptions(column_types=dict.fromkeys(self.keys, pa.binary())),
        )
        columns = []
        for position, key in enumerate(self.keys):
            before = f'{self.gap if position else "{"}"{key}":{self.gap}'
            end = -1 if position == len(self.keys) - 1 else 2**31
            value = pc.binary_slice(cells[key].combine_chunks(), len(before.encode()), end).view(pa.string())
            if pc.any(is_null := pc.equal(value, "null")).as_py():
                value = pc.if_else(is_null, None, value)
            columns.append(pc.ascii_trim(value, '"'))
        return pa.Table.from_arrays(columns, schema=text_schema(self.keys))
