"""Keeps a set of forked processes alive, and ends them all when it is told to or dies."""

import gc
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

from django.conf import settings
from django.db import connections

logger = logging.getLogger(__name__)

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
WATCHED = {signal.SIGCHLD, *STOP_SIGNALS}
# Time for a worker to end its step's processes and record that, once its wait for the step is over.
LAST_WORDS_SECONDS = 8


class Supervisor:
    """It has one thread and no database connection, so it can fork safely at any time."""

    def __init__(self, tasks: Mapping[str, Callable[[], None]]) -> None:
        self.tasks = tasks
        self.children: dict[int, str] = {}
        self.started: dict[str, float] = {}
        self.lifeline, self.held_end = os.pipe()

    def run(self, on_ready: Callable[[], None]) -> None:
        connections.close_all()
        gc.freeze()
        for number in WATCHED:
            # A signal that is ignored, as SIGINT is in a background job, would never be seen waiting.
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_BLOCK, WATCHED)
        for name in self.tasks:
            self._fork(name)
        on_ready()
        while signal.sigwait(WATCHED) == signal.SIGCHLD:
            for name, status in self._collect():
                logger.warning("The %s process ended (%s), and is started again.", name, status)
                time.sleep(max(0.0, self.started[name] + 1 - time.monotonic()))
                self._fork(name)
        self._wind_down()

    def _wind_down(self) -> None:
        deadline = time.monotonic() + settings.SHUTDOWN_SECONDS + LAST_WORDS_SECONDS
        self._signal_all(signal.SIGTERM)
        while self.children:
            time.sleep(0.02)
            self._collect()
            if pending := signal.sigpending() & STOP_SIGNALS:
                signal.sigwait(pending)
                self._signal_all(signal.SIGTERM)
            if time.monotonic() > deadline:
                self._signal_all(signal.SIGKILL)

    def _signal_all(self, number: int) -> None:
        for pid in self.children:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def _collect(self) -> list[tuple[str, int]]:
        ended = []
        for pid in list(self.children):
            found, status = os.waitpid(pid, os.WNOHANG)
            if found:
                ended.append((self.children.pop(pid), os.waitstatus_to_exitcode(status)))
        return ended

    def _fork(self, name: str) -> None:
        sys.stdout.flush()
        self.started[name] = time.monotonic()
        if pid := os.fork():
            self.children[pid] = name
            return
        status = 1
        try:
            # A group of its own, so that Ctrl-C reaches only the supervisor, which ends things in order.
            os.setpgid(0, 0)
            os.close(self.held_end)
            threading.Thread(target=self._die_with_supervisor, daemon=True).start()
            for number in WATCHED:
                signal.signal(number, signal.SIG_DFL)
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, WATCHED)
            self.tasks[name]()
            status = 0
        except Exception:
            logger.exception("The %s process failed", name)
        finally:
            os._exit(status)

    def _die_with_supervisor(self) -> None:
        os.read(self.lifeline, 1)
        os._exit(1)
