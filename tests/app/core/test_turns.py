import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import sqlalchemy as sa
from tests.support import STREAKS_API, noise, wait_for, write_files

from skysieve.core import turns
from skysieve.core.database import Database
from skysieve.core.errors import Refused
from skysieve.core.settings import Settings
from skysieve.core.turns import Busy
from skysieve.site.app import create_app
from skysieve.site.installation import open_home

LABEL = {"key": "k", "answers": [{"item": "1", "words": ["keep"]}]}


@pytest.fixture
def lead(cli, api, tmp_path):
    cli("import", write_files(tmp_path / "d", {f"{n}.jpg": noise(n) for n in range(3)}), "--dataset", "d")
    return api()


def test_a_label_that_cannot_get_the_turn_answers_503_and_the_log_names_the_holder(home, lead, caplog):
    home.db.wait_s = 0.2
    with home.db.write():
        refused = lead.post(f"{STREAKS_API}/submissions", json=LABEL)
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "5")
    assert f"process {os.getpid()}" in caplog.text
    assert str(os.getpid()) not in refused.text
    home.db.wait_s = 60
    assert lead.post(f"{STREAKS_API}/submissions", json=LABEL).status_code < 300


def test_a_command_says_who_it_is_waiting_for_and_then_goes_on(home, caplog, monkeypatch):
    monkeypatch.setattr(turns, "BRIEF_WAIT_S", 0.05)

    def write():
        with home.db.write() as session:
            return session.scalar(sa.select(1))

    with ThreadPoolExecutor() as thread:
        with home.db.write():
            waiting = thread.submit(write)
            wait_for(lambda: f"process {os.getpid()}" in caplog.text)
        assert waiting.result() == 1


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_writers_who_gave_up_leave_few_threads_and_no_lock(home):
    before = threading.active_count()
    with home.db.write():
        for _ in range(40):
            with pytest.raises(Busy), home.db.write(0.001):
                pass
        assert threading.active_count() <= before + 16
    with home.db.write(60):
        pass


def test_reading_backups_and_exports_need_no_turn(home, lead, cli, tmp_path, monkeypatch):
    lead.post(f"{STREAKS_API}/submissions", json=LABEL)
    monkeypatch.setattr("skysieve.core.database.LONG_WAIT_S", 0.1)
    with home.db.write():
        cli("backup", tmp_path / "backup.tar")
        cli("verify")
        cli("labels", "export", "--out", tmp_path / "labels.csv")
        assert create_app(open_home(home.settings)).test_client().get("/healthz").status_code == 200
        for path in ("labels.csv", "images.zip", "datasets/d/scores.csv", "browse", "feed"):
            assert lead.get(f"{STREAKS_API}/{path}", buffered=True).status_code == 200


@pytest.mark.parametrize("path", ["labels.csv", "images.zip", "datasets/d/scores.csv"])
def test_an_export_that_nobody_reads_keeps_no_query_open(home, lead, path):
    lead.post(f"{STREAKS_API}/submissions", json=LABEL)
    with lead.get(f"{STREAKS_API}/{path}") as unread:
        assert next(unread.iter_encoded())
        assert home.db.engine.pool.checkedout() == 0


@contextmanager
def in_encoding(url, encoding):
    server = Database(url)
    name = f"{server.url.database}_{encoding.lower()}"
    with server.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(
            sa.text(f"CREATE DATABASE {name} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
        )
        try:
            yield server.url.set(database=name).render_as_string(hide_password=False)
        finally:
            connection.execute(sa.text(f"DROP DATABASE {name} WITH (FORCE)"))
    server.engine.dispose()


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_database_in_sql_ascii_keeps_any_name_and_one_in_latin_1_is_refused(settings, cli, tmp_path):
    with in_encoding(settings.database_url, "LATIN1") as url, pytest.raises(Refused, match="createdb"):
        open_home(Settings(home=tmp_path / "other", database_url=url))
    with in_encoding(settings.database_url, "SQL_ASCII") as settings.database_url:
        table = write_files(tmp_path, {"l.csv": "name,rb,observer\n星.jpg,real,Žofia\n"}) / "l.csv"
        cli("import", write_files(tmp_path / "d", {"星.jpg": noise(1)}), "--dataset", "d", "--labels", table)
        assert "星.jpg,real" in cli("labels", "export", "--out", "-").output
