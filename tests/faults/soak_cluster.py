"""`make soak`: three machines at work while they are killed and PostgreSQL crashes."""

import os
import random
import signal
import time
from contextlib import suppress
from itertools import count

import psutil
import pytest
from django.db import DatabaseError, InterfaceError, connection

from streams.definitions.access import COMMAND_LINE
from streams.definitions.errors import Refused
from streams.runs import operations
from streams.runs.models import Run, Stage
from streams.runs.schedules.operations import cancel_schedule, publish_schedule
from tests.faults.cluster import Cluster
from tests.faults.soak_kills import SEED
from tests.installation import ON_POSTGRESQL
from tests.support import add_stream, shell, wait_for, wait_until

SECONDS = int(os.environ.get("SOAK_SECONDS", 600))
MACHINES = ("north", "south", "east")
# Never killed, so that its memory can be followed from start to end.
WITNESS = "witness"


@pytest.mark.skipif(not ON_POSTGRESQL, reason="Several machines need HEADRACE_TEST_DATABASE=postgresql.")
def soak_cluster(transactional_db, solution, tmp_path):
    print(f"SOAK_SEED={SEED}")
    chance, numbers, delivered = random.Random(SEED), count(), {name: [] for name in "abc"}
    with connection.cursor() as cursor:
        cursor.execute(f"alter database {connection.settings_dict['NAME']} set synchronous_commit = on")
    connection.close()
    with Cluster(solution, tmp_path) as cluster:
        loads = [cluster.add_load(name) for name in delivered]
        ticker = add_stream(solution, "Ticker", shell(f"echo {{run}} >> {tmp_path}/ticks"))
        publish_schedule(ticker, {"unit": "minute", "hold": False}, by=COMMAND_LINE)
        for name in (*MACHINES, WITNESS):
            cluster.start(name)
        started, memory, faults = time.monotonic(), [], 0
        while time.monotonic() - started < SECONDS:
            for stream in loads:
                delivered[stream.name] += (ids := [next(numbers) for _ in range(50)])
                cluster.deliver(stream.name, [*ids, delivered[stream.name][0]])
                _operate(stream)
            time.sleep(chance.uniform(0, 3))
            _break_something(cluster, chance)
            faults += 1
            memory.append(_service_memory(cluster.workers[WITNESS].pid))
        wait_for(_database_answers)
        cancel_schedule(ticker, by=COMMAND_LINE)
        wait_for(lambda: not Run.objects.live().exists(), 120)
        for stream in loads:
            assert wait_until(operations.start(stream, by=COMMAND_LINE)).status == "succeeded"
            assert cluster.ids(stream.name, "first") == cluster.ids(stream.name, "second") == delivered[stream.name]
        wait_for(lambda: not Stage.objects.exists(), 120)
        # S3 chooses an upload's id, so a kill just after it has begun leaves an empty one that nobody knows of.
        empty = cluster.place.empty_uploads()
        assert cluster.place.leftovers() == empty
    slots = sorted(ticker.runs.values_list("slot", "slot_count"))
    assert sum(max(skipped, 1) for _, skipped in slots) >= (slots[-1][0] - slots[0][0]).total_seconds() / 60 + 1
    ticks = (tmp_path / "ticks").read_text().split()
    assert len(ticks) == len(set(ticks))
    middle, last = memory[len(memory) // 2], memory[-1]
    print(f"{faults} faults, {Run.objects.count()} runs, {next(numbers)} records, {len(slots)} slots.")
    print(f"{len(empty)} empty uploads were left.")
    print(f"Memory of one machine's service: {middle:.0f} MB half way, {last:.0f} MB at the end.")
    assert last < middle * 1.1


def _operate(stream):
    try:
        latest = stream.runs.first()
        with suppress(Refused):
            if latest and latest.status == "failed":
                operations.restart(latest, by=COMMAND_LINE)
            else:
                operations.start(stream, by=COMMAND_LINE)
    except (DatabaseError, InterfaceError):
        connection.close()


def _break_something(cluster, chance):
    name, victim = chance.choice(MACHINES), chance.choices(["process", "machine", "database"], [6, 3, 1])[0]
    wait_for(_database_answers)
    if victim == "machine":
        cluster.kill(name)
        cluster.start(name)
    elif victim == "process":
        with suppress(psutil.Error):
            chance.choice(psutil.Process(cluster.workers[name].pid).children(recursive=True)).kill()
    else:
        # When one of its processes is killed, PostgreSQL drops every connection and recovers as after a crash.
        os.kill(connection.connection.info.backend_pid, signal.SIGKILL)
        time.sleep(0.2)


def _database_answers():
    try:
        return Run.objects.count() >= 0
    except (DatabaseError, InterfaceError):
        connection.close()
        return False


def _service_memory(pid):
    return sum(process.memory_info().rss for process in psutil.Process(pid).children()) / 1e6
