import pytest
from click.testing import CliRunner

from skysieve.site.cli import main


@pytest.fixture(autouse=True)
def no_simulation_or_server(monkeypatch):
    monkeypatch.setattr("skysieve.site.demo.filling.fill", lambda *_: None)
    monkeypatch.setattr("skysieve.site.server.run_server", lambda _home, listener: listener.close())


def test_the_demo_leaves_an_installations_home_and_storage_alone(tmp_path):
    installation = {
        "SKYSIEVE_HOME": str(tmp_path / "home"),
        "SKYSIEVE_STORAGE_URL": str(tmp_path / "storage"),
    }
    assert CliRunner().invoke(main, ["demo", "--port", "0"], env=installation).exit_code == 0
    assert not list(tmp_path.iterdir())
