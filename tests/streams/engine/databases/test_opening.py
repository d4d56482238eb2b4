import socket
import threading
from contextlib import suppress
from urllib.parse import quote, urlsplit

import pytest

from streams.engine.connections import probe
from streams.engine.contract import Connection, StepFailure
from streams.engine.databases.opening import open_database
from tests.servers.support import silent_port
from tests.streams.engine.databases.test_source import read
from tests.streams.engine.databases.test_target import load, only, servers

PASSWORD = "p@ss/wö:rd 1#%"
IMPATIENT = {"timeout_seconds": 0.3}


def test_test_connection_says_what_it_reached(db, engine):
    db.run("CREATE TABLE t (id integer)")
    product = {"postgres": "PostgreSQL", "mariadb": "MariaDB", "sqlite": "SQLite"}[db.kind]
    assert probe(db.connections["db"], engine.context).startswith(f"Connected to {product} ")


@servers
def test_v8_a_password_signs_in_and_shows_in_no_message(db, engine, monkeypatch):
    if db.kind == "postgres":
        db.run(f"CREATE USER {db.name} PASSWORD '{PASSWORD}'")
    else:
        db.run(f"GRANT SELECT ON {db.name}.* TO {db.name}@'127.0.0.1' IDENTIFIED BY '{PASSWORD}'")
    url = db.url.replace("headrace@", f"{db.name}@")
    engine.configure(connections={"db": Connection("db", url, secrets={"password": PASSWORD})})
    assert read(engine, query="SELECT 1 AS one") == [{"one": 1}]
    with pytest.raises(StepFailure, match=r"\[secret\]") as echoed:
        read(
            engine, query=f'SELECT t."{PASSWORD}" FROM (SELECT 1) t'.replace('"', "`" if db.kind == "mariadb" else '"')
        )
    with pytest.raises(StepFailure, match=r"authentication failed|Access denied") as refused:
        probe(Connection("db", url, secrets={"password": PASSWORD + "x"}), engine.context)
    for failure in (echoed.value, refused.value):
        assert PASSWORD not in str(failure)
        assert quote(PASSWORD, safe="") not in str(failure)
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    with pytest.raises(StepFailure):
        probe(Connection("db", url), engine.context)


@pytest.mark.parametrize(("scheme", "driver"), [("postgresql", "psycopg"), ("mysql", "pymysql")])
def test_r5_a_server_that_never_greets_fails_in_time(engine, scheme, driver):
    pytest.importorskip(driver)
    with silent_port() as port, pytest.raises(StepFailure, match="No answer within"):
        probe(Connection("db", f"{scheme}://user@127.0.0.1:{port}/db", IMPATIENT), engine.context)


@servers
def test_r5_a_slow_query_fails_in_time(db, engine):
    engine.configure(connections={"db": Connection("db", db.url, IMPATIENT)})
    with pytest.raises(StepFailure, match="timeout_seconds"):
        read(engine, query="SELECT pg_sleep(20)" if db.kind == "postgres" else "SELECT sleep(20)")


@servers
def test_r5_a_server_that_falls_silent_fails_in_time(db, engine):
    port, silent = urlsplit(db.url).port, threading.Event()

    def pass_on(origin, destination):
        with suppress(OSError):
            while (data := origin.recv(65_536)) and not silent.is_set():
                destination.sendall(data)

    def relay():
        with listener.accept()[0] as client:
            threading.Thread(target=pass_on, args=(client, server), daemon=True).start()
            pass_on(server, client)

    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(("127.0.0.1", port)) as server:
        threading.Thread(target=relay, daemon=True).start()
        url = db.url.replace(f":{port}/", f":{listener.getsockname()[1]}/")
        with open_database(Connection("db", url, {"timeout_seconds": 1}), engine.context, "read") as database:
            silent.set()
            with pytest.raises(StepFailure, match="No answer within 1 s"):
                database.rows("SELECT 1")
        server.shutdown(socket.SHUT_RDWR)


@only("sqlite")
def test_r5_a_locked_file_fails_in_time(db, engine):
    db.run("CREATE TABLE charge (id integer)")
    engine.configure(connections={"db": Connection("db", db.url, IMPATIENT)})
    other = db.connect()
    other.execute("BEGIN EXCLUSIVE")
    with pytest.raises(StepFailure, match='kept "crm\\.db" locked'):
        load(engine, {"id": [1]})
    other.close()


def test_a_relative_sqlite_path_stays_in_the_solutions_folder_and_reading_creates_no_file(engine):
    (engine.folder / "link").symlink_to(engine.home)
    for path, why in [("../crm.db", "leaves"), ("link/crm.db", "leaves"), ("crm.db", 'no file "crm.db"')]:
        with pytest.raises(StepFailure, match=why):
            probe(Connection("db", f"sqlite:///{path}"), engine.context)
    assert list(engine.home.rglob("*.db")) == []
