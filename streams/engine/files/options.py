"""Options that file sources and file targets share."""

import codecs
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from streams.engine.files.paths import checked_path
from streams.engine.formats.names import Format


def _checked_encoding(name: str) -> str:
    try:
        "a".encode(name).decode(name)
        codecs.getincrementaldecoder(name)
    except (LookupError, ValueError) as error:
        raise ValueError(f'Unknown encoding "{name}". Write such as utf-8, cp1252 or utf-16.') from error
    return name


def _checked_separator(text: str) -> str:
    separator = "\t" if text.lower() in ("tab", "\\t") else text
    if len(separator) != 1 or not separator.isascii() or separator.isalnum() or separator in '"\r\n\0':
        raise ValueError("A separator is one mark, such as , or ; or |, or the word tab.")
    return separator


FilePath = Annotated[str, AfterValidator(checked_path)]
Encoding = Annotated[str, AfterValidator(_checked_encoding)]
Separator = Annotated[str, AfterValidator(_checked_separator)]

# For every target that writes files.
WrittenFormat = Annotated[Format | None, Field(description="Without it, the extension tells the format.")]
WrittenEncoding = Annotated[
    Encoding, Field(description="Text formats only. `utf-8-sig` adds the mark by which Excel knows UTF-8.")
]
WrittenSeparator = Annotated[
    Separator | None, Field(description="CSV only. Without it a comma, or a tab for a name that ends in `.tsv`.")
]
WrittenDecimal = Annotated[Literal[".", ","], Field(description="CSV only. The decimal mark.")]
WrittenSheet = Annotated[
    str,
    Field(
        pattern=r"^[^\[\]:*?/\\'\x00-\x1f]{1,31}$",
        description="Workbooks only. The sheet's name: at most 31 characters, and none of `[]:*?/\\'`.",
    ),
]
