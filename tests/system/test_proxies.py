"""SkySieve behind a real nginx, and in front of a real PgBouncer. Each test starts its own, on loopback."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin

import pytest
import requests
import sqlalchemy as sa
from tests.support import PASSWORD, STREAKS_API, Server, needed, noise, read_rows, wait_for

OPERATIONS = Path(__file__).parents[2] / "docs" / "operations.md"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(program, *arguments, port):
    path = needed(
        shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin"), f"{program} is not installed"
    )
    process = subprocess.Popen([path, *arguments])

    def is_listening():
        assert process.poll() is None
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(is_listening)
        yield
    finally:
        process.terminate()
        process.wait(30)


@contextmanager
def nginx(folder, upstream):
    """With the documented `location`, and a certificate of its own. It gives the site and the certificate."""
    port, key, certificate = free_port(), folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    location = re.search(r"```nginx\n(.*?)```", OPERATIONS.read_text(), re.S)[1]
    spools = "".join(
        f"{use}_temp_path {folder};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/pid; events {{}}
        http {{
            access_log off; {spools}
            server {{
                listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};
                {location.replace("http://127.0.0.1:8000", upstream)}
            }}
        }}""")
    with running("nginx", "-c", folder / "nginx.conf", "-e", "stderr", port=port):
        yield f"https://127.0.0.1:{port}/skysieve/", str(certificate)


def test_a_login_under_a_sub_path_behind_nginx_has_a_secure_cookie_and_stays_there(home, add_user, tmp_path):
    add_user("ada", "lead")
    (folder := tmp_path / "nginx").mkdir()
    environment = home.settings.as_environment() | {"SKYSIEVE_PROXIES": "1"}
    with (
        Server(["serve", "--no-worker"], environment, tmp_path / "log") as server,
        nginx(folder, server.url) as (site, certificate),
        requests.Session() as browser,
    ):
        browser.verify, browser.trust_env = certificate, False

        def token_of(page):
            browser.headers["Referer"] = page.url
            return re.search(r'name="csrf-token" content="([^"]+)"', page.text)[1]

        login = browser.get(f"{site}projects/streaks/datasets")
        form = {"username": "ada", "password": PASSWORD, "csrf_token": token_of(login)}
        page = browser.post(login.url, data=form)
        assert (page.status_code, page.url) == (200, f"{site}projects/streaks/datasets")
        (cookie,) = browser.cookies
        assert (cookie.secure, cookie.path, cookie.has_nonstandard_attr("HttpOnly")) == (
            True,
            "/skysieve",
            True,
        )
        links = {urljoin(page.url, link) for link in re.findall(r'(?:href|src|action)="(/[^"]*)"', page.text)}
        assert len(links) > 10
        assert all(link.startswith(site) for link in links)
        assert all(browser.get(link).ok for link in links if "static" in link)
        upload = {"files": {"files": ("a.jpg", noise(1))}, "headers": {"X-CSRFToken": token_of(page)}}
        assert browser.post(f"{site}{STREAKS_API[1:]}/datasets/d/items", **upload).ok


@contextmanager
def pgbouncer(url):
    """In transaction mode, and handing out its connections in turn, so that no session can go unnoticed."""
    url, port = sa.make_url(url), free_port()
    place = {
        "host": url.host or url.query["host"],
        "port": url.port,
        "user": url.username,
        "password": url.password,
    }
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)  # PgBouncer refuses to stay root
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n* = {' '.join(f'{name}={value}' for name, value in place.items() if value)}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        )
        with running("pgbouncer", *(["-u", "postgres"] if os.getuid() == 0 else []), settings, port=port):
            yield f"postgresql://{url.username}@127.0.0.1:{port}/{url.database}"


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_uploads_jobs_labels_and_backups_work_through_pgbouncer_in_transaction_mode(settings, cli, tmp_path):
    with pgbouncer(settings.database_url) as settings.database_url:
        cli("user", "add", "ada", "--role", "lead", stdin=f"{PASSWORD}\n{PASSWORD}\n")
        token = cli("token", "create", "ada").stdout.strip()
        with (
            Server(["serve"], settings.as_environment(), tmp_path / "log") as server,
            requests.Session() as ada,
        ):
            ada.headers["Authorization"], api = f"Bearer {token}", f"{server.url}{STREAKS_API}"
            for number in range(1, 13):  # psycopg would prepare a statement at its sixth use
                files = {"files": (f"{number}.jpg", noise(number))}
                ada.post(f"{api}/datasets/d/items", files=files).raise_for_status()
                body = {"key": str(number), "answers": [{"item": str(number), "words": ["keep"]}]}
                ada.post(f"{api}/submissions", json=body).raise_for_status()
            wait_for(lambda: not any(job["active"] for job in ada.get(f"{api}/jobs").json()["results"]))
            assert [row["version"] for row in read_rows(ada.get(f"{api}/datasets/d/scores.csv").text)] == [
                "1"
            ] * 12
            assert len(read_rows(ada.get(f"{api}/labels.csv").text)) == 12
            cli("backup", tmp_path / "backup.tar")
        assert not re.search("Traceback|ERROR", server.log.read_text())
