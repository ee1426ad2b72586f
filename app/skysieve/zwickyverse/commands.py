import tempfile
import zipfile
from pathlib import Path

import click

from skysieve.core.errors import Refused
from skysieve.labels.commands import map_option
from skysieve.site.terminal import report_rejections, user_home


@click.group()
def zwickyverse() -> None:
    """Move from Zwickyverse."""


@zwickyverse.command("import")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@map_option
@click.option("--lead", help="An account to lead the imported projects. Admins lead every project.")
def import_(path: Path, mapping: dict[str, str], lead: str | None) -> None:
    """Import a folder or zip of downloaded projects, keeping their ids.

    Classes that --map puts into the six words also train the streaks ensemble.
    """
    from skysieve.projects.services import set_member
    from skysieve.projects.vocabulary import Vocabulary
    from skysieve.streaks.questions import STREAKS
    from skysieve.training.mapping import map_classes
    from skysieve.zwickyverse.importing import adopt_project, find_downloads, import_datasets

    home, rejections = user_home(), []
    with tempfile.TemporaryDirectory(dir=home.path) as scratch:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                archive.extractall(scratch)
            path = Path(scratch)
        downloads = find_downloads(path)
        Vocabulary(STREAKS, mapping)
        if strange := mapping.keys() - {name for each in downloads.values() for name in each.classes}:
            raise Refused(f"No project here has a class called {min(strange)!r}.")
        for file, download in downloads.items():
            project = adopt_project(home, file, download)
            if lead:
                with home.db.write() as session:
                    set_member(session, project, lead, "lead")
            for imported in import_datasets(home, project, file, download):
                click.echo(imported.summary, nl=bool(imported.summary))
                rejections += imported.rejections
            if its_own := {name: words for name, words in mapping.items() if name in download.classes}:
                click.echo(f"{project.name}: {map_classes(home, project, None, its_own)}")
    report_rejections(rejections)


COMMANDS = [zwickyverse]
