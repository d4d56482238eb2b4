"""`make soak`: kills at random, half of them at a stage of the commit and half at any moment."""

import os
import random
import time

from streams.definitions.access import COMMAND_LINE
from streams.runs import operations
from tests.faults.rig import POINTS
from tests.support import wait_until

KILLS = int(os.environ.get("SOAK_KILLS", 200))
SEED = int(os.environ.get("SOAK_SEED") or random.randrange(1_000_000))


def soak_random_kills(rig):
    print(f"SOAK_SEED={SEED}")
    chance = random.Random(SEED)
    for number in range(KILLS):
        if number % 2:
            run = rig.run_until(chance.choice(POINTS))
        else:
            rig.deliver()
            run = wait_until(operations.start(rig.stream, by=COMMAND_LINE), "running", "succeeded")
            time.sleep(chance.uniform(0, 0.1) * chance.choice([1, 5]))
        rig.kill(chance.choice(["engine", "worker", "service"]), run)
        rig.mend(run)
        rig.check()
    rig.check_nothing_is_left()
