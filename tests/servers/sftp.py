"""A real SFTP server: OpenSSH, started when a test first asks for it, with keys made for the occasion."""

import getpass
import os
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import quote

import pytest

from streams.engine.contract import Connection
from tests.servers.support import free_port, lasting_folder, listening, require, start_lasting

CONFIGURATION = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host_ed25519
HostKey {folder}/host_ecdsa
AuthorizedKeysFile {folder}/authorized_keys
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
DisableForwarding yes
MaxStartups 100
Subsystem sftp internal-sftp
ForceCommand internal-sftp -d {folder} {flags}
"""


@dataclass
class SftpServer:
    port: int
    folder: Path  # Where a user is after signing in.

    def host_key(self, kind="ed25519"):
        return " ".join((self.folder / f"host_{kind}.pub").read_text().split()[:2])

    def connection(self, root, name="drop", secrets=None, **options):
        url = f"sftp://{quote(getpass.getuser())}@127.0.0.1:{self.port}{quote(str(root))}"
        secrets = {"private_key": (self.folder / "user").read_text()} if secrets is None else secrets
        return Connection(name, url, {"host_key": self.host_key(), **options}, secrets)

    def authorise(self, public_key):
        with (self.folder / "authorized_keys").open("a") as keys:
            keys.write(public_key)


def make_key(path, kind="ed25519", passphrase="", *flags):
    """Returns the private and the public key."""
    subprocess.run([require("ssh-keygen"), "-q", "-t", kind, "-N", passphrase, "-f", path, *flags], check=True)
    return path.read_text(), path.with_suffix(".pub").read_text()


@cache
def server(flags=""):
    """The flags are those of sftp-server, such as `-R` for a server that takes no files."""
    sshd = require("sshd")
    pytest.importorskip("paramiko")
    started = SftpServer(free_port(), lasting_folder("sftp"))
    folder = started.folder
    make_key(folder / "host_ed25519")
    make_key(folder / "host_ecdsa", "ecdsa")
    started.authorise(make_key(folder / "user")[1])
    (folder / "sshd_config").write_text(CONFIGURATION.format(port=started.port, folder=folder, flags=flags))
    if os.geteuid() == 0:
        # As root, sshd needs the folder that its system service would have made.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    start_lasting([sshd, "-D", "-e", "-f", folder / "sshd_config"], folder, lambda: listening(started.port))
    return started
