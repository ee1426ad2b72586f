from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from tests.galaxies import galaxies, label_table
from tests.support import write_files

from skysieve.core.settings import Settings
from skysieve.site.cli import main
from skysieve_ml.pictures import simulate


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A home whose project `zoo` was trained on 200 labels, 10 of them wrong, and its version as a file."""
    folder = tmp_path_factory.mktemp("trained")
    settings = Settings(home=folder / "home", database_url=None, training_effort=0.3)
    files, truth = galaxies()
    names, classes = list(truth)[:200], simulate.CLASSES
    wrong = {name: classes[classes.index(truth[name]) - 1] for name in names[::20]}
    write_files(folder / "in", files)
    (folder / "labels.csv").write_text(label_table(truth | wrong, names))

    def run(*arguments):
        result = CliRunner().invoke(
            main, [*map(str, arguments)], env=settings.as_environment(), catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return result.output

    run("project", "create", "zoo", "--classes", ",".join(classes))
    run("import", folder / "in", "--dataset", "sky", "--labels", folder / "labels.csv", "--project", "zoo")
    said = run("train", "--seed", 1, "--project", "zoo")
    run("ensembles", "export", "--out", folder / "version.zip", "--project", "zoo")
    return SimpleNamespace(settings=settings, run=run, said=said, file=folder / "version.zip", wrong=wrong)
