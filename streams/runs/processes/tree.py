"""Finding and ending processes on this machine."""

import os
import socket
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil

GRACE_SECONDS = 2.0
# In the environment of all that a run starts. It finds processes whose parents have all been killed.
MARKER = "HEADRACE_ATTEMPT"
WARDEN = "streams.runs.processes.warden"
ENGINE = "streams.engine.process"


@cache
def machine() -> str:
    """Equal for two processes only if a process id means the same to both. Containers can share a host name."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return socket.gethostname()


def identity(pid: int | None = None) -> dict[str, Any]:
    process = psutil.Process(pid)
    return {"machine": machine(), "host": socket.gethostname(), "pid": process.pid, "born": _born(process)}


def find(owner: dict[str, Any]) -> psutil.Process | None:
    """The process with this identity, if it is alive on this machine."""
    with suppress(psutil.Error):
        if owner["machine"] == machine():
            process = psutil.Process(owner["pid"])
            if abs(_born(process) - owner["born"]) < 1.5 and process.status() != psutil.STATUS_ZOMBIE:
                return process
    return None


def known_dead(owner: dict[str, Any]) -> bool:
    return owner["machine"] == machine() and find(owner) is None


def end_all(remaining: Callable[[], Iterable[psutil.Process]], grace: float = GRACE_SECONDS) -> None:
    """Send TERM, and KILL after the grace, until none remains. Asks again each time, as processes go on forking."""
    started = time.monotonic()
    asked: set[int] = set()
    while processes := [process for process in remaining() if _alive(process)]:
        waited = time.monotonic() - started
        # A process of another user, or one stuck in the kernel, must not hold the run for ever.
        if waited > grace + 5:
            return
        for process in processes:
            with suppress(psutil.Error):
                if waited >= grace:
                    process.kill()
                elif process.pid not in asked:
                    asked.add(process.pid)
                    process.terminate()
        time.sleep(0.005)


def end_attempt(owner: dict[str, Any] | None, token: str) -> None:
    """Kill all that an attempt started on this machine, without its worker's help."""
    worker = find(owner) if owner else None

    def remaining() -> list[psutil.Process]:
        roots = [process for process in psutil.process_iter() if _serves(process, worker, token)]
        descendants = [descendant for root in roots for descendant in _descendants(root)]
        # Descendants go first, while their warden is there to adopt the orphans.
        return [process for process in descendants if _alive(process)] or roots

    end_all(remaining, grace=0)


def _serves(process: psutil.Process, worker: psutil.Process | None, token: str) -> bool:
    with suppress(psutil.Error, OSError):
        if worker and process.ppid() == worker.pid and {WARDEN, ENGINE} & set(process.cmdline()):
            return True
        return process.environ().get(MARKER) == token
    return False


def _descendants(process: psutil.Process) -> list[psutil.Process]:
    try:
        return process.children(recursive=True)
    except psutil.Error:
        return []


def _alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _born(process: psutil.Process) -> float:
    # Counted from boot, so that setting the clock does not change it.
    return process.create_time() - psutil.boot_time()
