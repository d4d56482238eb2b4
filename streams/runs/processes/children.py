"""A worker's side of its two kinds of child process: the engine, and the warden of commands."""

import os
import pickle
import select
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from streams.engine import wire
from streams.engine.contract import StepFailure
from streams.engine.process import Call, Raised, Returned
from streams.engine.reporting import LogLine, Note
from streams.runs.processes import tree

PACKAGES = Path(__file__).resolve().parents[3]
TICK_SECONDS = 0.04
SPARE_SECONDS = 10


class ChildDied(StepFailure):
    pass


class Child:
    """A module run by exec in a session of its own. It ends by itself when our end of its pipe closes."""

    def __init__(self, module: str, **output: Any) -> None:
        their_requests, self.requests = os.pipe()
        self.replies, their_replies = os.pipe()
        search_path = os.pathsep.join(filter(None, [str(PACKAGES), os.environ.get("PYTHONPATH")]))
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(their_requests), str(their_replies)],
            env={**os.environ, "PYTHONPATH": search_path},
            pass_fds=(their_requests, their_replies),
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            **output,
        )
        os.close(their_requests)
        os.close(their_replies)

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def close(self) -> None:
        os.close(self.requests)
        os.close(self.replies)
        self.process.terminate()
        try:
            self.process.wait(tree.GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    def kill(self) -> None:
        self.process.kill()
        self.close()


class Engine:
    """Calls functions in the engine process, which starts when it is first needed."""

    def __init__(self) -> None:
        self._child: Child | None = None

    def start(self) -> Child:
        while not (self._child and self._child.alive):
            self.close()
            if not (spare := _take_spare()):
                self._child = _spawn_engine()
                break
            self._child = spare
        return self._child

    def call(
        self,
        function: str,
        *arguments: Any,
        tick: Callable[[], None] = lambda: None,
        hear: Callable[[Note], None] = lambda note: None,
    ) -> Any:
        """`tick` is called often while the function works. If it raises, the engine process is ended."""
        child = self.start()
        try:
            wire.send(child.requests, Call(function, pickle.dumps(arguments, pickle.HIGHEST_PROTOCOL)))
            while not isinstance(reply := _next_reply(child), Returned | Raised):
                if reply:
                    hear(reply)
                tick()
        except (EOFError, BrokenPipeError):
            self.close()
            raise ChildDied(
                f"The engine process ended unexpectedly ({describe_exit(child.process.returncode)}). "
                "If nobody killed it, the machine may have run out of memory."
            ) from None
        except BaseException:
            self.close()
            raise
        if isinstance(reply, Returned):
            return reply.value
        if reply.traceback:
            hear(LogLine(reply.traceback, "error", ""))
        raise reply.failure

    def release(self) -> None:
        """Keep the idle process for a little while, as the next run would otherwise wait for its imports."""
        child, self._child = self._child, None
        if child:
            _spares[child] = timer = threading.Timer(SPARE_SECONDS, _end_spare, [child])
            timer.daemon = True
            timer.start()

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.kill()


class Warden:
    """Runs one command at a time. One warden serves all of a worker's runs."""

    def __init__(self) -> None:
        self._child: Child | None = None

    def start(self) -> Child:
        if self._child and not self._child.alive:
            self.close()
        if self._child is None:
            self._child = Child(tree.WARDEN, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            os.set_blocking(self._output(self._child), False)
        return self._child

    def run(
        self,
        arguments: list[str],
        folder: Path,
        environment: dict[str, str],
        *,
        tick: Callable[[], None],
        hear: Callable[[bytes], None],
    ) -> int | OSError:
        """The exit status, once all of the command's processes are gone. If `tick` raises, they are ended first."""
        child = self.start()
        try:
            wire.send(child.requests, (arguments, str(folder), environment))
            try:
                return self._await_exit(child, tick, hear)
            except Exception:
                wire.send(child.requests, None)
                self._await_exit(child, lambda: None, hear)
                raise
        except (EOFError, BrokenPipeError):
            self.close()
            tree.end_attempt(None, environment[tree.MARKER])
            raise ChildDied("The process that watched over the command was killed, so the command was ended.") from None

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()
            if child.process.stdout:
                child.process.stdout.close()

    def _await_exit(self, child: Child, tick: Callable[[], None], hear: Callable[[bytes], None]) -> int | OSError:
        output = self._output(child)
        while True:
            ready = select.select([child.replies, output], [], [], TICK_SECONDS)[0]
            with suppress(BlockingIOError):
                # One read empties the pipe, so nothing written before the exit is left in it.
                hear(os.read(output, 1 << 20))
            if child.replies in ready:
                status: int | OSError = wire.receive(child.replies)
                return status
            tick()

    @staticmethod
    def _output(child: Child) -> int:
        assert child.process.stdout
        return child.process.stdout.fileno()


_spares: dict[Child, threading.Timer | None] = {}


def start_engine_early() -> None:
    """Let the engine load its libraries while this process loads Django. The next `Engine` takes it over."""
    _spares[_spawn_engine()] = None


def has_spare_engine() -> bool:
    return bool(_spares)


def _take_spare() -> Child | None:
    try:
        child, timer = _spares.popitem()
    except KeyError:
        return None
    if timer:
        timer.cancel()
    return child


def _end_spare(child: Child) -> None:
    if _spares.pop(child, None):
        # It keeps nothing that a kill could spoil, and freeing its memory in good order takes time.
        child.kill()


def describe_exit(status: int) -> str:
    return f"killed by signal {-status}" if status < 0 else f"exit status {status}"


def _spawn_engine() -> Child:
    return Child(tree.ENGINE, stdout=subprocess.DEVNULL)


def _next_reply(child: Child) -> Any:
    return wire.receive(child.replies) if select.select([child.replies], [], [], TICK_SECONDS)[0] else None
