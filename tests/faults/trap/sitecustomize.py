"""Loaded by every Python process of an installation under test. It halts one of them at a chosen point.

The test writes a point's name into the file `set`. The first process to get there reports its id in `sprung`, and
waits until the file `go` appears, or until it is killed.
"""

import functools
import os
import sys
import time
from importlib.machinery import PathFinder

FOLDER = os.environ["TRAP_FOLDER"]
# A point is "before" or "after" one of these names.
WATCHED = {
    "streams.engine.execution.executor": {"Executor.outcome": "outcome"},
    "streams.engine.execution.steps": {"stage": "staging", "commit": "commit", "discard": "discard"},
    "streams.engine.targets.file": {"FileTarget.commit": "file target", "FileTarget.take_back": "file removal"},
    "streams.engine.taking_back": {"commit": "removal"},
    "streams.runs.staging": {"_audit": "audit", "Staging.commit": "intent"},
    "publishing.engine.steps": {"build": "build"},
    "publishing.engine.postgres": {"_move": "server table", "commit": "server commit"},
    "publishing.engine.layout": {"Layout.point_at_newest": "link"},
    "streams.runs.stages": {"_mark_committed": "marking"},
}


def reach(point):
    try:
        with open(f"{FOLDER}/set") as chosen:
            if chosen.read() != point:
                return
        os.unlink(f"{FOLDER}/set")
    except FileNotFoundError:
        return
    os.symlink(str(os.getpid()), f"{FOLDER}/sprung")
    while not os.path.exists(f"{FOLDER}/go"):
        time.sleep(0.01)


def trapped(function, name):
    @functools.wraps(function)
    def call(*arguments, **options):
        reach(f"before {name}")
        result = function(*arguments, **options)
        reach(f"after {name}")
        return result

    return call


class Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name not in WATCHED:
            return None
        spec = PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def load_with_traps(module):
            load(module)
            for dotted, point in WATCHED[name].items():
                *classes, function = dotted.split(".")
                holder = functools.reduce(getattr, classes, module)
                setattr(holder, function, trapped(getattr(holder, function), point))

        spec.loader.exec_module = load_with_traps
        return spec


sys.meta_path.insert(0, Finder)
