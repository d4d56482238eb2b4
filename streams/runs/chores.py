"""What every worker command does again and again. Each chore has a thread of its own, so none waits for another."""

from collections.abc import Callable
from dataclasses import dataclass

from streams.runs import pruning, recovery, stages
from streams.runs.schedules import firing


@dataclass(frozen=True)
class Chore:
    """Several machines may do the same chore at once."""

    do: Callable[[], None]
    every_seconds: float


chores = [
    Chore(firing.fire_due_slots, 1),
    Chore(firing.rearm_forgotten_timers, 30),
    Chore(recovery.Lookout().look, 1),
    Chore(recovery.forget_gone_workers, 60),
    Chore(stages.settle_due, 1),
    Chore(stages.remove_stray_scratch, 3600),
    Chore(pruning.prune, 3600),
]
