"""gunicorn, with a job worker beside it."""

import gc
import logging
import os
import resource
import socket
import subprocess
import sys
import time
from typing import Any

from flask import Flask
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from skysieve.accounts.services import list_users
from skysieve.core.errors import Refused
from skysieve.core.features import modules_named
from skysieve.core.home import Home
from skysieve.site.app import create_app
from skysieve.site.connections import CONNECTIONS, Connections, is_worth_logging
from skysieve.site.terminal import start_logging

_OPTIONS = {
    "worker_class": Connections,
    "threads": CONNECTIONS,
    "worker_connections": 2 * CONNECTIONS,  # gunicorn keeps only the difference alive between requests
    "keepalive": 30,
    "graceful_timeout": 5,
    "loglevel": "warning",
    "control_socket_disable": True,
}
_RESTART_PAUSE_S = 5
_WORKER_STOPS_S = 20


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Refused(
            f"Cannot listen on port {port} of {host}: {error.strerror}. Try another --port."
        ) from None


def run_server(home: Home, listener: socket.socket, *, with_worker: bool = True) -> None:
    start_logging(home)
    logging.getLogger("gunicorn.error").addFilter(is_worth_logging)
    _allow_open_files()
    app = create_app(home)
    for name in ("listeners", "tasks"):  # or the first request to need them would import them within the turn
        modules_named(name)
    with home.db.read() as session:
        if not list_users(session):
            print("There are no accounts yet. Add one with: skysieve user add NAME --role admin")
    home.db.engine.dispose()  # connections must not cross gunicorn's fork
    gc.freeze()  # so that no request waits while the collector walks the imported modules
    host, port = listener.getsockname()[:2]
    print(f"SkySieve is at http://{f'[{host}]' if ':' in host else host}:{port}/", flush=True)
    site = _Site(app, {"bind": f"fd://{listener.detach()}", "workers": home.settings.web_processes})
    (_Supervisor(site, home) if with_worker else Arbiter(site)).run()


def _allow_open_files() -> None:
    """The usual limit is 1,024, or 256 on macOS, and a connection may need a socket and two more files."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 8 * CONNECTIONS
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))


class _Site(BaseApplication):  # type: ignore[misc]
    def __init__(self, app: Flask, options: dict[str, Any]) -> None:
        self._app, self._options = app, _OPTIONS | options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Flask:
        return self._app


class _Supervisor(Arbiter):  # type: ignore[misc]
    """gunicorn's master, which also keeps one job worker alive as a separate program."""

    def __init__(self, site: _Site, home: Home) -> None:
        # glibc otherwise keeps an arena for each of the worker's threads, which adds 200 MB.
        self._environment = {"MALLOC_ARENA_MAX": "2", **os.environ, **home.settings.as_environment()}
        self._worker: subprocess.Popen[bytes] | None = None
        self._not_before = 0.0
        super().__init__(site)

    def manage_workers(self) -> None:
        super().manage_workers()
        if (not self._worker or self._worker.poll() is not None) and time.monotonic() >= self._not_before:
            command = [sys.executable, "-P", "-m", "skysieve", "worker", "--parent", str(os.getpid())]
            self._worker = subprocess.Popen(command, env=self._environment)
            self._not_before = time.monotonic() + _RESTART_PAUSE_S

    def halt(self, *args: Any, **kwargs: Any) -> None:
        if self._worker:
            self._worker.terminate()
            try:
                self._worker.wait(_WORKER_STOPS_S)
            except subprocess.TimeoutExpired:  # DBOS waits without end for a database that is away
                self._worker.kill()
        super().halt(*args, **kwargs)
