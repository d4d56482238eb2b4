"""A MariaDB server of the tests' own."""

import os
import subprocess
from functools import cache

from tests.servers.support import free_port, lasting_folder, require, start_lasting

USER = "headrace"


@cache
def shared_server():
    """The URL, without a database, of a server that lasts until the tests end. Its user needs no password."""
    server, install = require("mariadbd"), require("mariadb-install-db")
    folder, port = lasting_folder("mariadb"), free_port()
    options = [
        "--no-defaults",
        f"--datadir={folder / 'data'}",
        "--innodb-log-file-size=16M",
        "--innodb-flush-log-at-trx-commit=0",
        "--innodb-flush-method=nosync",
        "--debug-no-sync",
    ]
    subprocess.run([install, *options, "--skip-test-db"], check=True, capture_output=True)
    (folder / "init.sql").write_text(
        f"CREATE USER {USER}@'127.0.0.1';\nGRANT ALL ON *.* TO {USER}@'127.0.0.1' WITH GRANT OPTION;\n"
    )
    command = [
        server,
        *options,
        *(["--user=root"] if os.geteuid() == 0 else []),
        "--bind-address=127.0.0.1",
        "--skip-name-resolve",
        f"--port={port}",
        f"--socket={folder / 'socket'}",
        f"--init-file={folder / 'init.sql'}",
    ]
    start_lasting(command, folder, lambda: "ready for connections" in (folder / "server.log").read_text())
    return f"mysql://{USER}@127.0.0.1:{port}"
