"""Fixtures: a fresh home on each database, its command line, its web app and a real server."""

import os
import shutil
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa
from click.testing import CliRunner
from hypothesis import settings as hypothesis_settings
from tests.support import PASSWORD, Server, needed

from skysieve.accounts.services import create_token
from skysieve.core.database import Database
from skysieve.core.settings import Settings
from skysieve.kinds.projects import enrol
from skysieve.projects.services import get_project
from skysieve.site.app import create_app
from skysieve.site.cli import main
from skysieve.site.installation import open_home
from skysieve_ml.streaks import simulate

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")


def pytest_generate_tests(metafunc):
    """A test in tests/app runs on both databases, unless it names its own."""
    named = any("database_url" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize"))
    if (
        "database_url" in metafunc.fixturenames
        and metafunc.definition.path.is_relative_to(Path(__file__).parent / "app")
        and not named
    ):
        metafunc.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def database_url(request):
    """The slow tests, in the other folders, run on one: SQLite, or what SKYSIEVE_TEST_DATABASE says."""
    if getattr(request, "param", os.environ.get("SKYSIEVE_TEST_DATABASE", "sqlite")) == "sqlite":
        yield None
        return
    server = Database(needed(os.environ.get("SKYSIEVE_TEST_POSTGRES"), "SKYSIEVE_TEST_POSTGRES is not set"))
    name = f"test_{uuid.uuid4().hex}"
    with server.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(sa.text(f"CREATE DATABASE {name}"))
        yield server.url.set(database=name).render_as_string(hide_password=False)
        connection.execute(sa.text(f"DROP DATABASE {name} WITH (FORCE)"))
    server.engine.dispose()


@pytest.fixture
def settings(tmp_path, database_url):
    yield Settings(home=tmp_path / "home", database_url=database_url, training_effort=0.05)
    shutil.rmtree(tmp_path / "home", ignore_errors=True)


@pytest.fixture
def home(settings):
    home = open_home(settings)
    yield home
    home.db.engine.dispose()


@pytest.fixture
def project(home):
    with home.db.read() as session:
        return get_project(session, "streaks")


@pytest.fixture
def cli(settings):
    """Runs a command in this process, and checks its exit status."""

    def run(*arguments, status=0, stdin=None):
        result = CliRunner().invoke(
            main, list(map(str, arguments)), stdin, settings.as_environment(), catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(autouse=True)
def cheap_password_hashes(monkeypatch):
    from werkzeug.security import generate_password_hash

    monkeypatch.setattr(
        "skysieve.accounts.services.generate_password_hash",
        lambda password: generate_password_hash(password, "pbkdf2:sha256:1"),
    )


@pytest.fixture
def add_user(home):
    """Makes an account, and returns its API token."""

    def add(name, role):
        with home.db.write() as session:
            return create_token(session, enrol(session, name, PASSWORD, role))

    return add


@pytest.fixture
def app(home):
    app = create_app(home)
    app.testing = True
    return app


@pytest.fixture
def api(app, add_user):
    """Makes a test client that sends a new user's token."""

    def client_for(name="lead", role="lead"):
        client = app.test_client()
        client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {add_user(name, role)}"
        return client

    return client_for


@pytest.fixture
def server(home, tmp_path):
    with Server(["serve"], home.settings.as_environment(), tmp_path / "server.log") as running:
        yield running


@pytest.fixture(scope="session")
def cutouts():
    """300 simulated cutouts, a fifth of them asteroids."""
    return list(simulate.night(300, seed=7, asteroids=0.2))


@pytest.fixture(scope="session")
def shared_data():
    return Path(needed(os.environ.get("SKYSIEVE_TEST_DATA"), "SKYSIEVE_TEST_DATA is not set"))
