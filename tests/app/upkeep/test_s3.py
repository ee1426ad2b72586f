"""Storage on a mock of S3 that can be made to fail or to stall."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor, as_completed

import fsspec
import pytest
from moto.server import DomainDispatcherApplication, create_backend_app
from tests.app.upkeep.upkeeping import elsewhere, pixels
from tests.scanning import answer
from tests.support import STREAKS_API, multipart, write_files
from werkzeug.serving import make_server

from skysieve.core import files as files_module
from skysieve.core.settings import Settings
from skysieve.jobs.models import Job
from skysieve.jobs.running import run_job
from skysieve.site.installation import open_home

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class Store:
    def __init__(self):
        self._s3 = DomainDispatcherApplication(create_backend_app)
        self.bucket = f"s3://{uuid.uuid4().hex}"
        # The statuses to answer the next requests with, in place of serving them.
        self.errors = []
        self.answering = threading.Event()
        self.answering.set()

    def __call__(self, environ, start_response):
        self.answering.wait()
        if not self.errors:
            return self._s3(environ, start_response)
        environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        start_response(f"{self.errors.pop()} Error", [("Content-Type", "application/xml")])
        return [b"<Error><Code>InternalError</Code><Message>Try again.</Message></Error>"]


@pytest.fixture
def store(monkeypatch):
    server = make_server("127.0.0.1", 0, store := Store(), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name, value in {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.port}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_EC2_METADATA_DISABLED": "true",
    }.items():
        monkeypatch.setenv(name, value)
    fsspec.get_filesystem_class("s3").clear_instance_cache()
    fsspec.filesystem("s3").mkdir(store.bucket)
    yield store
    store.answering.set()
    server.shutdown()


@pytest.fixture
def settings(settings, store):
    return settings.model_copy(update={"storage_url": f"{store.bucket}/survey"})


@pytest.fixture
def night(api, cutouts):
    files = {f"{number}.jpg": cutout.jpeg for number, cutout in enumerate(cutouts[:12])}
    assert api().post(f"{STREAKS_API}/datasets/d/items", data=multipart(files)).json["new"] == 12
    return files


def test_a_home_on_s3_is_backed_up_to_a_bucket_and_repaired_from_it(
    night, store, cli, home, tmp_path, cutouts
):
    assert not list(home.path.glob("packs"))
    backup = f"{store.bucket}/backup"
    assert "copied: 1" in cli("backup", backup).output
    cli("import", write_files(tmp_path / "in", new := {"new.jpg": cutouts[12].jpeg}), "--dataset", "d")
    assert "copied: 1" in cli("backup", backup).output

    lost, cut = sorted(home.storage.sizes("packs").items(), key=lambda pair: pair[1])
    home.storage.delete(lost[0])
    with home.storage.create(cut[0]) as file:
        file.write(b"too short")
    assert "Problems found: 2" in cli("verify", status=1).stderr
    cli("verify", "--repair-from", backup)
    assert pixels(home) == night | new
    elsewhere(local := Settings(home=tmp_path / "local", database_url=None), "restore", backup)
    assert pixels(open_home(local)) == night | new
    elsewhere(local, "verify")


def test_passing_errors_are_retried_and_lasting_ones_leave_a_job_to_be_run_again(
    night, store, app, home, monkeypatch
):
    store.errors = [500, 503]
    assert pixels(home) == night
    assert not store.errors

    monkeypatch.setattr(files_module, "WEB_WAIT_S", 0.5)
    home.storage.serve_pages()
    store.errors = [500, 503] * 100
    assert not app.test_client().get("/readyz").json["storage"]
    with pytest.raises(ConnectionError):
        run_job(home, 1)
    with home.db.read() as session:
        assert session.get(Job, 1).active
    store.errors = []
    monkeypatch.setattr(files_module, "WEB_WAIT_S", 60)
    home.storage.serve_pages()
    assert run_job(home, 1).message == "Scored d with version 1."


def test_a_stalled_store_holds_only_a_few_threads_and_those_for_a_limited_time(
    night, store, api, home, monkeypatch
):
    monkeypatch.setattr(files_module, "_SILENCE_S", 0.2)
    monkeypatch.setattr(files_module, "WEB_WAIT_S", 60)
    home.storage.serve_pages()
    scanner = api("scanner", "scanner")
    app, token = scanner.application, scanner.environ_base["HTTP_AUTHORIZATION"]

    def get(path):
        return app.test_client().get(f"{STREAKS_API}{path}", headers={"Authorization": token}).status_code

    store.answering.clear()
    with ThreadPoolExecutor(8) as threads:  # as many as a web process has
        pictures = as_completed([threads.submit(get, f"/items/{id_}/original") for id_ in range(1, 13)])
        assert [next(pictures).result() for _ in range(8)] == [503] * 8
        assert threads.submit(answer, scanner, ["1"], "keep").result()
        store.answering.set()
        assert [picture.result() for picture in pictures] == [200] * 4

    monkeypatch.setattr(files_module, "WEB_WAIT_S", 0.3)
    home.storage.serve_pages()
    store.answering.clear()
    assert get("/items/1/original") == 503
