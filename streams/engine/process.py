"""The engine process. It calls the functions that its worker names, and ends the moment that the worker does."""

import errno
import gc
import os
import pickle
import sys
import threading
import traceback
from dataclasses import dataclass
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from streams.engine import reporting, wire
from streams.engine.contract import StepFailure

FIRST_NEEDED = "streams.engine.execution.steps"


@dataclass
class Call:
    function: str
    arguments: bytes


@dataclass
class Returned:
    value: Any


@dataclass
class Raised:
    failure: StepFailure
    traceback: str = ""


def main(requests: int, replies: int) -> None:
    calls: SimpleQueue[Any] = SimpleQueue()
    sending = threading.Lock()

    def listen() -> None:
        try:
            while True:
                calls.put(wire.receive(requests))
        finally:
            os._exit(0)

    def reply(message: Any) -> None:
        with sending:
            wire.send(replies, message)

    threading.Thread(target=listen, daemon=True).start()
    reporting.listeners.append(reply)
    gc.disable()
    import_module(FIRST_NEEDED)
    gc.freeze()
    gc.enable()
    while True:
        reply(_answer(calls.get()))


def _answer(call: Call) -> Returned | Raised:
    try:
        module, _, name = call.function.rpartition(".")
        # Unpickled here: it may import modules, which the listening thread must not wait for.
        return Returned(getattr(import_module(module), name)(*pickle.loads(call.arguments)))
    except StepFailure as failure:
        return Raised(failure)
    except Exception as error:
        return explain(error)


def explain(error: Exception) -> Raised:
    """An operator's words for an error that no element expected, and its trace if that could tell anything more."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Raised(StepFailure(f"The disk is full ({error}). Free some space, then restart."))
    if isinstance(error, OSError):
        words = f"A file could not be read or written: {error}."
    elif isinstance(error, MemoryError):
        words = "The machine ran out of memory. Lower HEADRACE_MEMORY_MB or HEADRACE_WORKERS."
    else:
        words = f"Headrace met an error of its own ({type(error).__name__}: {error}). The log has the trace."
    return Raised(StepFailure(words), "".join(traceback.format_exception(error)))


if __name__ == "__main__":
    # Imported by name, so that the classes in replies are ones that the worker can find.
    from streams.engine import process

    process.main(int(sys.argv[1]), int(sys.argv[2]))
