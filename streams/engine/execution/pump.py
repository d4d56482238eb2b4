"""Moves chunks through a tree of elements: reading, computing and writing at once, with the order kept."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from threading import Event

import pyarrow as pa

from streams.engine.execution.accounts import Accounts
from streams.engine.execution.blame import blaming
from streams.engine.execution.chunks import Chunk, Refused, Verdict

# What a chunk takes while it is under way, with the copies that elements make of it.
MEGABYTES_PER_WORKER = 128


@dataclass
class Sink:
    """Takes chunks in order, one at a time."""

    element: str
    add: Callable[[Chunk], None]


@dataclass
class Station:
    element: str
    apply: Callable[[Chunk], Verdict]
    onward: "list[Station | Sink]" = field(default_factory=list)


Receiver = Station | Sink
Effect = tuple[str, Callable[[], None]]


def pump(chunks: Iterable[Chunk], receivers: list[Receiver], accounts: Accounts) -> None:
    workers = max(1, min(pa.cpu_count(), accounts.database.context.memory_limit_mb // MEGABYTES_PER_WORKER))
    halted = Event()

    def deliver(computed: Future[list[Effect]]) -> None:
        try:
            for element, effect in [] if halted.is_set() else computed.result():
                with blaming(element):
                    effect()
        except BaseException:
            halted.set()
            raise

    under_way: deque[Future[None]] = deque()
    with ThreadPoolExecutor(workers) as computing, ThreadPoolExecutor(1) as delivering:
        try:
            for chunk in chunks:
                under_way.append(delivering.submit(deliver, computing.submit(_compute, chunk, receivers, accounts)))
                while under_way and (len(under_way) > workers + 1 or under_way[0].done()):
                    under_way.popleft().result()
            for delivery in under_way:
                delivery.result()
        finally:
            halted.set()


def _compute(chunk: Chunk, receivers: list[Receiver], accounts: Accounts) -> list[Effect]:
    """Take a chunk through the tree, and return what must then be done in order."""
    effects: list[Effect] = []
    waiting = [(receiver, chunk) for receiver in reversed(receivers)]
    while waiting:
        receiver, chunk = waiting.pop()
        element = receiver.element
        if isinstance(receiver, Sink):
            effects.append((element, partial(receiver.add, chunk)))
            continue
        with blaming(element):
            verdict = receiver.apply(chunk)
        counts = {
            "entered": len(chunk),
            "out": len(verdict.passed),
            "filtered": verdict.filtered,
            "duplicates": verdict.duplicates,
        }
        effects.append((element, partial(_account, accounts, element, counts, verdict.refused)))
        if verdict.passed:
            waiting.extend((onward, verdict.passed) for onward in reversed(receiver.onward))
    return effects


def _account(accounts: Accounts, element: str, counts: dict[str, int], refusals: list[Refused]) -> None:
    accounts.count(element, **counts)
    for refused in refusals:
        accounts.refuse(element, refused)
