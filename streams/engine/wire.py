"""Messages between a worker and its own child processes: pickles with their length in front."""

import os
import pickle
from typing import Any

LENGTH_BYTES = 8


def send(pipe: int, message: Any) -> None:
    body = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    unsent = memoryview(len(body).to_bytes(LENGTH_BYTES) + body)
    while unsent:
        unsent = unsent[os.write(pipe, unsent) :]


def receive(pipe: int) -> Any:
    """Raises EOFError when the other end has gone."""
    return pickle.loads(_read(pipe, int.from_bytes(_read(pipe, LENGTH_BYTES))))


def _read(pipe: int, size: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        chunk = os.read(pipe, min(size - len(data), 1 << 20))
        if not chunk:
            raise EOFError
        data += chunk
    return data
