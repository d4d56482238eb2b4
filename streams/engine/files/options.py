"""Options that file sources and file targets share."""

import codecs
from typing import Annotated

from pydantic import AfterValidator

from streams.engine.files.paths import checked_path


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
