"""A PostgreSQL server of the tests' own."""

import atexit
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from tests.servers.support import free_port, require, wait_until_ready

USER = "headrace"


@contextmanager
def postgres_server(*, durable=False):
    """Yield the URL of a new server's database `postgres`. The superuser needs no password; every other user does.

    Unless `durable`, the server never waits for the disk.
    """
    programs = require("initdb").resolve().parent
    port = free_port()
    # PostgreSQL refuses to run as root.
    account = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="headrace-postgres-") as folder:
        data, log = Path(folder, "data"), Path(folder, "server.log")
        if account:
            shutil.chown(folder, account["user"])
        initdb = [programs / "initdb", "-D", data, "-U", USER, "-E", "UTF8", "--no-locale", "--no-sync", "-A", "trust"]
        subprocess.run(initdb, cwd=folder, check=True, stdout=subprocess.DEVNULL, **account)
        (data / "pg_hba.conf").write_text(
            f"host all {USER} 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "max_connections=200"]
        if not durable:
            settings += ["fsync=off", "synchronous_commit=off", "full_page_writes=off"]
        command = [programs / "postgres", "-D", data, "-p", str(port), *(f"--{setting}" for setting in settings)]
        with log.open("w") as output:
            process = subprocess.Popen(
                command, cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, **account
            )
        try:
            wait_until_ready(process, lambda: "ready to accept connections" in log.read_text(), log)
            yield f"postgresql://{USER}@127.0.0.1:{port}/postgres"
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()


@cache
def shared_server():
    """The URL of a server that lasts until the tests end."""
    stack = ExitStack()
    url = stack.enter_context(postgres_server())
    atexit.register(stack.close)
    return url
