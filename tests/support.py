"""What tests do again and again: make files, log in, run a server, wait."""

import csv
import io
import os
import re
import socket
import subprocess
import sys
import tarfile
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
import simplejpeg

PASSWORD = "correct horse"
STREAKS_API = "/api/v1/projects/streaks"
ANSWERS = {"rb": ("real", "bogus"), "sl": ("short", "long"), "kd": ("keep", "ditch")}


def needed(part, reason):
    """Skip for a missing part, except in CI, which must have them all."""
    if not part:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    return part


def noise(seed, side=32):
    """A small JPEG that no other seed gives."""
    pixels = np.random.default_rng(seed).normal(204, 20, (side, side, 1)).clip(0, 255).astype(np.uint8)
    return simplejpeg.encode_jpeg(pixels, 100, "GRAY")


def write_files(folder, files):
    for path, content in dict(files).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def tarred(files, mode="w"):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=mode) as archive:
        for path, data in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def write_cutouts(folder, cutouts):
    return write_files(folder, {cutout.name: cutout.jpeg for cutout in cutouts})


def truth_table(cutouts):
    rows = [[c.name, *("".join(c.words.intersection(words)) for words in ANSWERS.values())] for c in cutouts]
    return "".join(",".join(row) + "\n" for row in [["name", *ANSWERS], *rows])


def read_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def multipart(files, labels=None):
    """The body of an upload, for Flask's test client."""
    body = {"files": [(io.BytesIO(content), name) for name, content in dict(files).items()]}
    return body | ({"labels": (io.BytesIO(labels.encode()), "labels.csv")} if labels else {})


def csrf_token(client, path="/login"):
    return re.search(r'name="csrf-token" content="([^"]+)"', client.get(path).text)[1]


def logged_in(app, name, password=PASSWORD):
    """A test client with a login cookie, which sends its CSRF token as the pages do."""
    client = app.test_client()
    form = {"username": name, "password": password, "csrf_token": csrf_token(client)}
    assert client.post("/login", data=form).status_code == 302
    client.environ_base["HTTP_X_CSRFTOKEN"] = csrf_token(client)
    return client


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return result


@contextmanager
def stalled_connections(port, token, count, download):
    """Clients of a server on loopback that stop at each stage of a request, or never read their download."""
    head = f"HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n"
    long_body = "Content-Length: 100000\r\nContent-Type:"
    beginnings = [
        "",
        "GET /login HTTP/1.1\r\nHost: 127",
        f"POST {STREAKS_API}/submissions {head}{long_body} application/json\r\n\r\n{{",
        f"POST {STREAKS_API}/datasets/s/items {head}{long_body} multipart/form-data; boundary=b\r\n\r\n--b",
        f"GET {STREAKS_API}/{download} {head}Connection: close\r\n\r\n",
    ]
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.socket()) for _ in range(count)]
        for number, client in enumerate(clients):
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.connect(("127.0.0.1", int(port)))
            client.sendall(beginnings[number % len(beginnings)].encode())
        for client in clients[len(beginnings) - 1 :: len(beginnings)]:  # until every download has begun
            client.settimeout(280)
            assert client.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
        yield


class Server:
    """`skysieve serve` or `skysieve demo` on a free loopback port."""

    def __init__(self, arguments, environment, log, python=sys.executable, under=()):
        self._command = [*under, python, "-m", "skysieve", *arguments]
        self._environment, self.log, self.port = os.environ | environment, log, 0

    def start(self):
        with self.log.open("w") as log:
            command = [*self._command, "--port", str(self.port)]
            self.process = subprocess.Popen(
                command, env=self._environment, cwd=self.log.parent, stdout=log, stderr=log
            )
        self.url, self.port = wait_for(self._address).group(0, 1)

    def stop(self):
        self.process.terminate()
        self.process.wait(30)

    def _address(self):
        assert self.process.poll() is None, self.log.read_text()
        return re.search(r"http://127\.0\.0\.1:(\d+)", self.log.read_text())

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_error):
        self.stop()
        print(self.log.read_text())
