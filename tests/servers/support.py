"""What the real servers in the tests have in common."""

import os
import shutil
import socket
import subprocess
import time
from glob import glob
from pathlib import Path

import pytest

DEBIAN_PLACES = ("/usr/local/bin", "/usr/sbin", "/usr/lib/postgresql/*/bin")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def require(program):
    """The program's path. Without it the test is skipped, or fails where every server must be present."""
    places = [place for pattern in DEBIAN_PLACES for place in sorted(glob(pattern), reverse=True)]
    if found := shutil.which(program, path=os.pathsep.join([*os.get_exec_path(), *places])):
        return Path(found)
    reason = f"{program} is not installed, so the tests against this server cannot run."
    if os.environ.get("HEADRACE_REQUIRE_SERVERS") == "1":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def wait_until_ready(process: subprocess.Popen, ready, log: Path, seconds=60):
    """Wait for a server that has just been started, and show its log if it does not come up."""
    deadline = time.monotonic() + seconds
    while not ready():
        if process.poll() is not None or time.monotonic() > deadline:
            process.kill()
            process.wait()
            pytest.fail(f"{process.args[0]} did not start:\n{log.read_text()[-4000:]}", pytrace=False)
        time.sleep(0.05)


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
