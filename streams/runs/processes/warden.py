"""The parent of a worker's commands. It adopts what they detach, and kills everything when the worker goes.

A request is a command to start, or None to end the running one. Each command gets one reply, once none of its
processes is left: its exit status, or the OSError that kept it from starting. Commands inherit this process's output.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
from contextlib import suppress

from streams.engine import wire

PR_SET_CHILD_SUBREAPER = 36


def main(requests: int, replies: int) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with suppress(EOFError, BrokenPipeError):
            while True:
                if request := wire.receive(requests):
                    wire.send(replies, _run(requests, signals, *request))
    finally:
        _end_leftovers(gently=False)


def _run(requests: int, signals: int, arguments: list[str], folder: str, environment: dict[str, str]) -> int | OSError:
    try:
        command = subprocess.Popen(
            arguments, cwd=folder, env=environment, stdin=subprocess.DEVNULL, start_new_session=True
        )
    except OSError as error:
        return error
    try:
        while command.poll() is None:
            if requests in select.select([requests, signals], [], [])[0]:
                wire.receive(requests)
                _end_descendants(gently=True)
            else:
                os.read(signals, 4096)
        _end_leftovers(gently=True)
    finally:
        # Where orphans cannot be adopted, this still ends those that stayed in the command's group.
        with suppress(OSError):
            os.killpg(command.pid, signal.SIGKILL)
    return command.returncode


def _end_leftovers(*, gently: bool) -> None:
    if _any_child_lives():
        _end_descendants(gently=gently)
        _any_child_lives()


def _any_child_lives() -> bool:
    """Collects the children that have ended."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _end_descendants(*, gently: bool) -> None:
    # Most commands leave nothing behind, and need not wait for these imports.
    import psutil

    from streams.runs.processes import tree

    tree.end_all(lambda: psutil.Process().children(recursive=True), tree.GRACE_SECONDS if gently else 0)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
