"""What the real servers in the tests have in common."""

import atexit
import os
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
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


def free_ports(count):
    """Ports that differ from each other, which repeated calls of `free_port` do not promise."""
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


def lasting_folder(name):
    """A folder for a server that all tests share, removed when they end."""
    folder = Path(tempfile.mkdtemp(prefix=f"headrace-{name}-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def start_lasting(command, folder: Path, ready, **popen):
    """Start a server that all tests share, and end it when they end."""
    log = folder / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, **popen
        )
    atexit.register(process.wait)
    atexit.register(process.kill)
    wait_until_ready(process, ready, log)
    return process


@contextmanager
def silent_port():
    """A port that accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def server_certificate(folder: Path):
    """A server's TLS context for 127.0.0.1, and the file by which a client can trust it."""
    making = "req -x509 -newkey ed25519 -nodes -keyout key.pem -out ca.pem -subj /CN=t"
    command = [require("openssl"), *making.split(), "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "ca.pem", folder / "key.pem")
    return tls, folder / "ca.pem"
