import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import requests
from tests.support import STREAKS_API, Server, noise, stalled_connections, wait_for, write_files

# An import that stops itself, as Ctrl-Z would, in the middle of its first chunk.
SUSPENDS_ITSELF = """
import os, signal
from skysieve.items import storing
from skysieve.site.cli import main

add_entries = storing.add_entries

def once(*arguments):
    storing.add_entries = add_entries
    add_entries(*arguments)
    os.kill(os.getpid(), signal.SIGSTOP)

storing.add_entries = once
main()
"""


@pytest.fixture
def token(cli, add_user, tmp_path):
    cli("import", write_files(tmp_path / "d", {f"{n}.jpg": noise(n) for n in range(3)}), "--dataset", "d")
    return add_user("lead", "lead")


@pytest.fixture
def server(home, tmp_path):
    environment = home.settings.as_environment() | {"SKYSIEVE_WEB_PROCESSES": "1"}
    with Server(["serve", "--no-worker"], environment, tmp_path / "server.log") as running:
        yield running


def label(server, token, key):
    body = {"key": str(key), "answers": [{"item": "1", "words": ["keep"]}]}
    headers = {"Authorization": f"Bearer {token}"}
    return requests.post(f"{server.url}{STREAKS_API}/submissions", json=body, headers=headers, timeout=50)


def test_stalled_clients_take_nothing_that_a_scanner_needs(server, token):
    with stalled_connections(server.port, token, 200, "datasets/d/scores.csv"):
        assert label(server, token, "k").ok
        assert requests.get(f"{server.url}/healthz", timeout=50).ok


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_client_that_stays_silent_is_let_go(home, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import skysieve.site.connections as c\nc.STALL_S = 1\n")
    paths = os.pathsep.join([str(tmp_path), *sys.path])
    environment = home.settings.as_environment() | {"PYTHONPATH": paths}
    with (
        Server(["serve", "--no-worker"], environment, tmp_path / "log") as server,
        socket.create_connection(("127.0.0.1", server.port), timeout=50) as client,
    ):
        client.sendall(b"GET /login HTTP/1.1\r\nHost: loc")
        assert client.recv(1) == b""
    assert "Traceback" not in server.log.read_text()


@pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)
def test_a_suspended_import_freezes_nothing_and_finishes_when_it_goes_on(home, server, token, tmp_path):
    folder = write_files(tmp_path / "more", {f"{n}.jpg": noise(n) for n in range(3, 9)})
    command = [sys.executable, "-c", SUSPENDS_ITSELF, "import", folder, "--dataset", "more"]
    with ExitStack() as stack:
        importing = subprocess.Popen(command, env=os.environ | home.settings.as_environment())
        stack.callback(importing.kill)
        assert os.WIFSTOPPED(os.waitpid(importing.pid, os.WUNTRACED)[1])
        threads = stack.enter_context(ThreadPoolExecutor(20))
        labels = [threads.submit(label, server, token, key) for key in range(20)]
        assert requests.get(f"{server.url}/healthz", timeout=50).ok
        statuses = {each.result().status_code for each in labels}
        if home.db.is_sqlite:
            assert statuses == {503}
            assert f"skysieve import (process {importing.pid} " in server.log.read_text()
        else:
            assert max(statuses) < 300
            wait_for(lambda: not advisory_locks(home))  # the server ends its transaction
        importing.send_signal(signal.SIGCONT)
        assert importing.wait() == 0
    assert label(server, token, "after").ok
    address, headers = f"{server.url}{STREAKS_API}/datasets/more", {"Authorization": f"Bearer {token}"}
    assert requests.get(address, headers=headers).json()["size"] == 6


def advisory_locks(home):
    query = (
        "SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database "
        "WHERE locktype = 'advisory' AND datname = current_database()"
    )
    with home.db.engine.connect() as connection:
        return connection.exec_driver_sql(query).scalar()
