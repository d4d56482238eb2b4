"""A file's bytes, unpacked if it is gzip, and its text."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

from streams.engine.contract import StepFailure
from streams.engine.formats.names import is_gzip

BLOCK_BYTES = 8 << 20
LONGEST_RECORD_BYTES = 16 << 20
# Real data packs about tenfold. Small files are let through whatever their ratio.
MOST_EXPANSION = 200
ALWAYS_UNPACKED_BYTES = 128 << 20


def chunks(path: Path, name: str, size: int | None = None) -> Iterator[bytes]:
    size = size or BLOCK_BYTES
    try:
        packed = path.stat().st_size
        if not is_gzip(name):
            with open(path, "rb", buffering=0) as plain:
                # Asking for more than there is would reserve a whole block for every small file.
                yield from iter(lambda: plain.read(min(size, packed + 4096)), b"")
            return
        with gzip.open(path) as file:
            for chunk in iter(lambda: file.read(size), b""):
                check_expansion(name, packed, file.tell())
                yield chunk
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise StepFailure(f'"{name}" is not a whole gzip file ({error}). Have it sent again.') from error
    except OSError as error:
        raise StepFailure(f'Cannot read "{name}": {error.strerror}.') from error


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_UNPACKED_BYTES, packed * MOST_EXPANSION):
        raise StepFailure(
            f'"{name}" unpacks to more than {MOST_EXPANSION} times its size, which is the limit. '
            "If it is sound, deliver it as a plain file."
        )


def unpacked(path: Path, name: str, scratch: Path) -> Path:
    """For formats that are not read from start to end."""
    if not is_gzip(name):
        return path
    copy = scratch_file(scratch)
    with copy.open("wb") as file:
        file.writelines(chunks(path, name))
    return copy


def scratch_file(scratch: Path) -> Path:
    scratch.mkdir(parents=True, exist_ok=True)
    return scratch / f"file-{uuid4().hex}"


def utf8_chunks(path: Path, name: str, encoding: str, size: int | None = None) -> Iterator[bytes]:
    """The file's text as UTF-8, without a byte-order mark."""
    decoder = codecs.getincrementaldecoder(encoding)()
    is_utf8 = codecs.lookup(encoding).name == "utf-8"
    done = 0
    try:
        for chunk in chunks(path, name, size):
            first, done = not done, done + len(chunk)
            if not (is_utf8 and chunk.isascii() and not decoder.getstate()[0]):
                chunk = decoder.decode(chunk).encode()
            yield chunk.removeprefix(codecs.BOM_UTF8) if first else chunk
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        offset = done - len(error.object) + error.start if isinstance(error, UnicodeDecodeError) else 0
        raise StepFailure(
            f'"{name}" is not {encoding} text at line {_line_at(path, name, offset):,} (byte {offset + 1:,}). '
            "Set the source's `encoding` to the one it was saved in, such as cp1252 or utf-16."
        ) from error


def blocks(path: Path, name: str, encoding: str, size: int | None = None) -> Iterator[bytes]:
    """The file's text as UTF-8, in blocks of whole lines."""
    rest = b""
    for chunk in utf8_chunks(path, name, encoding, size):
        # A carriage return at the very end may have its line feed in the next chunk.
        end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
        if end:
            yield b"".join((rest, memoryview(chunk)[:end])) if rest else chunk[:end]
            rest = b""
        rest += chunk[end:]
        if len(rest) > LONGEST_RECORD_BYTES:
            raise StepFailure(f'"{name}" has a line of more than {LONGEST_RECORD_BYTES >> 20} MB, which is the limit.')
    if rest:
        yield rest


def _line_at(path: Path, name: str, offset: int) -> int:
    line = 1
    for chunk in chunks(path, name):
        line += chunk.count(b"\n", 0, offset)
        offset -= len(chunk)
        if offset <= 0:
            break
    return line
