import os
import random
import re
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import Event, Thread

import pytest

from streams.engine.connections import probe
from streams.engine.contract import Connection, StepFailure
from tests.servers import sftp
from tests.servers.support import require, silent_port
from tests.streams.engine.remote.support import names, staged

paramiko = pytest.importorskip("paramiko")


@pytest.fixture
def server():
    return sftp.server()


@pytest.fixture
def root(tmp_path):
    (folder := tmp_path / "the drop").mkdir()
    return folder


class Relay:
    """A network between client and server that can fall silent or break."""

    def __init__(self, connection, port):
        self.listener = socket.create_server(("127.0.0.1", 0))
        own = self.listener.getsockname()[1]
        self.connection = replace(connection, url=connection.url.replace(f":{port}/", f":{own}/"))
        self.silent = Event()
        self.links = []
        Thread(target=self.accept, args=(port,), daemon=True).start()

    def accept(self, port):
        with suppress(OSError):
            while True:
                pair = self.listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self.links += pair
                for ends in (pair, pair[::-1]):
                    Thread(target=self.carry, args=ends, daemon=True).start()

    def carry(self, origin, to):
        with suppress(OSError):
            while data := origin.recv(1 << 16):
                if not self.silent.is_set():
                    to.sendall(data)

    def cut(self, *more):
        for link in (*self.links, *more):
            with suppress(OSError), link:
                link.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(server, root):
    network = Relay(server.connection(root, timeout_seconds=2), server.port)
    yield network
    network.cut(network.listener)


@contextmanager
def password_server(password):
    """OpenSSH takes passwords only for the machine's own accounts. Yields a connection and the passwords tried."""
    tried, key = [], paramiko.ECDSAKey.generate()

    class Doorman(paramiko.ServerInterface):
        def check_auth_password(self, username, given):
            tried.append(given)
            return paramiko.AUTH_SUCCESSFUL if given == password else paramiko.AUTH_FAILED

        def check_channel_request(self, kind, chanid):
            return paramiko.OPEN_SUCCEEDED

    class OneFolder(paramiko.SFTPServerInterface):
        def stat(self, path):
            return paramiko.SFTPAttributes.from_stat(os.stat(os.curdir))

    def serve():
        transport = paramiko.Transport(listener.accept()[0])
        transport.add_server_key(key)
        transport.set_subsystem_handler("sftp", paramiko.SFTPServer, OneFolder)
        transport.start_server(Event(), Doorman())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        Thread(target=serve, daemon=True).start()
        url = f"sftp://ann@127.0.0.1:{listener.getsockname()[1]}"
        yield Connection("drop", url, {"host_key": key.fingerprint}, {"password": password}), tried


def test_without_a_pinned_key_the_message_shows_one_that_works(server, root, engine):
    with pytest.raises(StepFailure, match="no host key is pinned") as caught:
        probe(server.connection(root, host_key=None), engine.context)
    key, fingerprint = re.search(r'"(ssh-\S+ \S+)" \(fingerprint (\S+)\)', str(caught.value)).groups()
    assert key == server.host_key()
    listed = subprocess.check_output([require("ssh-keygen"), "-lf", server.folder / "host_ed25519.pub"], text=True)
    assert fingerprint in listed.split()
    assert "Signed in" in probe(server.connection(root, host_key=fingerprint), engine.context)


def test_any_of_the_servers_keys_may_be_pinned(server, root, engine):
    assert "Signed in" in probe(
        server.connection(root, host_key=f"{server.host_key('ecdsa')} root@drop"), engine.context
    )


def test_a_server_with_another_key_never_gets_the_password(engine):
    with password_server("p@ss/wörd") as (connection, tried):
        pinned = replace(connection, options={"host_key": paramiko.ECDSAKey.generate().fingerprint})
        with pytest.raises(StepFailure, match="not the pinned one"):
            probe(pinned, engine.context)
    assert tried == []


def test_a_password_signs_in(engine):
    with password_server("p@ss/wörd") as (connection, _):
        assert "Signed in" in probe(connection, engine.context)


def test_a_wrong_password_names_the_user(engine):
    with password_server("right") as (connection, _), pytest.raises(StepFailure, match='did not let "ann" in'):
        probe(replace(connection, secrets={"password": "wr0ng"}), engine.context)


@pytest.mark.parametrize(
    "making",
    [("ecdsa", "", "-m", "PKCS8"), ("rsa", "open, sesame", "-m", "PEM", "-b", "2048"), ("ed25519", "x y", "-a1")],
)
def test_a_private_key_works_as_it_is_pasted_in_a_form(server, root, engine, making):
    private, public = sftp.make_key(engine.home / "key", *making)
    server.authorise(public)
    secrets = {"private_key": private.strip().replace("\n", "\r\n"), "passphrase": making[1]}
    assert "Signed in" in probe(server.connection(root, secrets=secrets), engine.context)
    with pytest.raises(StepFailure, match='"private_key" cannot be read'):
        probe(server.connection(root, secrets={**secrets, "passphrase": "wrong"}), engine.context)


def test_the_machines_own_keys_are_never_used(server, root, engine, monkeypatch):
    (engine.home / ".ssh").mkdir()
    (engine.home / ".ssh/id_ed25519").write_text((server.folder / "user").read_text())
    monkeypatch.setenv("HOME", str(engine.home))
    with pytest.raises(StepFailure, match="did not let"):
        probe(server.connection(root, secrets={"password": "wr0ng"}), engine.context)


def test_a_missing_root_is_not_taken_for_an_empty_one(server, root, store_at):
    with pytest.raises(StepFailure, match="has no folder"):
        names(store_at(server.connection(root / "absent")))


@pytest.mark.parametrize("path", ["", "/~", "/~/"])
def test_the_root_may_be_the_users_home(server, store_at, path):
    assert "sshd_config" in names(store_at(server.connection(path)), "", 1)


def test_links_are_followed_only_inside_the_root(server, root, store_at, notes):
    (root.parent / "private").mkdir()
    (root.parent / "private/pay.csv").write_text("theirs")
    (root / "a.csv").write_text("ours")
    links = {"latest.csv": "a.csv", "loop": ".", "broken": "absent", "out": "../private", "b.csv": "../private/pay.csv"}
    for name, leads_to in links.items():
        (root / name).symlink_to(leads_to)
    store = store_at(server.connection(root))
    listed = {file.name: file for file in store.walk("", None)}
    assert sorted(listed) == ["a.csv", "b.csv", "latest.csv"]
    assert '"out" is left out' in notes[0].message
    assert store.fetch(listed["latest.csv"]).read_text() == "ours"
    fresh = store_at(server.connection(root))
    for use in (
        lambda: store.fetch(listed["b.csv"]),
        lambda: fresh.stat("b.csv"),
        lambda: staged(fresh, "out/n/a.csv"),
    ):
        with pytest.raises(StepFailure, match="leads out of"):
            use()


def test_times_are_trusted_only_on_request_and_once_settled(server, root, store_at):
    (root / "fresh.csv").touch()
    (root / "old.csv").touch()
    os.utime(root / "old.csv", (1e9, 1e9))
    trusting = store_at(server.connection(root, trust_file_times=True))
    assert [bool(trusting.stat(name).stamp) for name in ("fresh.csv", "old.csv")] == [False, True]
    assert not store_at(server.connection(root)).stat("old.csv").stamp


def test_a_server_without_openssh_extensions_still_replaces(root, store_at):
    (root / "a.csv").write_text("old")
    store = staged(store_at(sftp.server("-P posix-rename,fsync").connection(root)), "a.csv")
    for _ in range(2):
        store.publish("a.csv", overwrite=True)
        store.discard("")
    assert {path.name: path.read_text() for path in root.iterdir()} == {"a.csv": "new"}


@pytest.mark.parametrize("size", [3, 100_000])
def test_D4_a_refused_write_fails_before_the_commit(root, store_at, size):
    (root / "a.csv").write_text("old")
    with pytest.raises(StepFailure, match=r'Could not write "a\.csv": Permission denied'):
        staged(store_at(sftp.server("-P write").connection(root)), "a.csv", bytes(size))
    assert (root / "a.csv").read_text() == "old"


def test_a_server_that_gives_less_than_it_is_asked_for_is_read_whole(server, root, store_at, monkeypatch):
    monkeypatch.setattr("streams.engine.stores.sftp_transfer.PACKET_BYTES", 1 << 20)  # OpenSSH gives a quarter of it.
    (root / "a.bin").write_bytes(content := random.Random(1).randbytes(3_000_000))
    store = store_at(server.connection(root))
    assert store.fetch(store.stat("a.bin")).read_bytes() == content


def test_a_folder_in_the_way_fails_before_the_commit(server, root, store_at):
    (root / "a.csv").mkdir()
    with pytest.raises(StepFailure, match="is a folder"):
        staged(store_at(server.connection(root)), "a.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such a name.")
def test_a_name_in_another_encoding_is_named(server, root, store_at):
    (root / os.fsdecode(b"m\xe4rz.csv")).touch()
    with pytest.raises(StepFailure, match=r"m\\xe4rz\.csv.* is not UTF-8"):
        names(store_at(server.connection(root)))


def test_R5_a_server_that_never_greets_fails_the_step_in_time(engine):
    with silent_port() as port, pytest.raises(StepFailure, match=r"did not answer within 0\.2 s"):
        probe(Connection("drop", f"sftp://ann@127.0.0.1:{port}", {"timeout_seconds": 0.2}), engine.context)


def test_R5_a_server_that_falls_silent_fails_the_step_in_time(relay, root, store_at):
    store = staged(store_at(relay.connection), "a.csv")
    relay.silent.set()
    with pytest.raises(StepFailure, match="did not answer within 2 s"):
        store.publish("a.csv", overwrite=True)
    relay.silent.clear()
    store.publish("a.csv", overwrite=True)
    assert (root / "a.csv").read_text() == "new"


def test_R5_a_dropped_connection_is_reopened(relay, root, store_at):
    store = staged(store_at(relay.connection), "a.csv")
    relay.cut()
    store._sftp.get_channel().get_transport().join(10)
    store.publish("a.csv", overwrite=False)
    assert (root / "a.csv").read_text() == "new"
