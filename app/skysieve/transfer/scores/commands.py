from pathlib import Path

import click

from skysieve.labels.commands import dataset_option
from skysieve.site.terminal import INPUT_FILE, open_project, project_option, report_rejections


@click.group()
def scores() -> None:
    """Use the scores of a model of your own."""


@scores.command("import")
@click.argument("file", type=INPUT_FILE)
@click.option("--model", required=True, help="What to call the model that made them.")
@dataset_option
@project_option
def import_(file: Path, model: str, dataset: str | None, project_name: str) -> None:
    """Make a version from a table of names and scores, and make it current."""
    from skysieve.transfer.scores.services import import_scores

    home, project = open_project(project_name)
    with file.open("rb") as table:
        imported = import_scores(home, project, table, model, dataset)
    click.echo(str(imported))
    report_rejections(imported.rejections)


COMMANDS = [scores]
