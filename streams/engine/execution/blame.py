"""Puts errors in an operator's words, with the element at which they happened."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import duckdb
import pyarrow as pa

from streams.engine.contract import StepFailure
from streams.engine.execution.database import plain_words

Item = TypeVar("Item")
BLAMED = "element"


@contextmanager
def blaming(element: str) -> Iterator[None]:
    try:
        yield
    except StepFailure as failure:
        if not hasattr(failure, BLAMED):
            setattr(failure, BLAMED, element)
            if type(failure) is StepFailure and not str(failure).startswith(f'"{element}"'):
                failure.args = (f'At "{element}": {failure}',)
        raise
    except (duckdb.Error, pa.ArrowException) as error:
        with blaming(element):
            raise StepFailure(_words(error)) from error


def blamed(element: str, items: Iterable[Item]) -> Iterator[Item]:
    with blaming(element):
        yield from items


def _words(error: Exception) -> str:
    if isinstance(error, duckdb.OutOfMemoryException | MemoryError):
        return "The work does not fit in memory. Raise HEADRACE_MEMORY_MB, or give the element fewer records."
    if "No space left on device" in str(error):
        return "The disk is full. Free some space, then restart."
    return plain_words(error)
