from pathlib import Path

import click

from skysieve.labels.commands import dataset_option
from skysieve.site.terminal import OutputFile, open_project, progress_bar, project_option, write_output

out_option = click.option("--out", required=True, type=OutputFile())


@click.group()
def export() -> None:
    """Write stored scores, predictions or labelled images."""


@export.command()
@out_option
@click.option("--dataset", required=True)
@project_option
def scores(out: Path, dataset: str, project_name: str) -> None:
    """Write a dataset's latest scores as CSV."""
    from skysieve.items.services import get_dataset
    from skysieve.transfer.exports.scores import export_scores

    home, project = open_project(project_name)
    with home.db.read() as session:
        found = get_dataset(session, project, dataset)
    write_output(out, export_scores(home, project, found))


@export.command()
@out_option
@dataset_option
@project_option
def predictions(out: Path, dataset: str | None, project_name: str) -> None:
    """Write the predicted classes of the unlabelled items as CSV."""
    from skysieve.ensembles.scoring import score_dataset
    from skysieve.ensembles.services import current_ensemble
    from skysieve.items.services import dataset_or_all, list_datasets
    from skysieve.transfer.exports.predictions import export_predictions

    home, project = open_project(project_name)
    with home.db.read() as session:
        scope, current = dataset_or_all(session, project, dataset), current_ensemble(session, project)
        datasets = [scope] if scope else list_datasets(session, project)
    table = export_predictions(home, project, scope)
    with progress_bar() as progress:
        for each in () if current.holds_only_scores else datasets:
            score_dataset(home, project, each, progress)
    write_output(out, table)
    click.echo(f"These are predictions, and not labels. {current.outcome}", err=True)


@export.command()
@out_option
@click.option("--layout", type=click.Choice(["folders", "deepstreaks"]), default="folders", show_default=True)
@dataset_option
@project_option
def images(out: Path, layout: str, dataset: str | None, project_name: str) -> None:
    """Write the labelled images as a zip."""
    from skysieve.items.services import dataset_or_all
    from skysieve.zwickyverse.layouts import LAYOUTS

    home, project = open_project(project_name)
    with home.db.read() as session:
        scope = dataset_or_all(session, project, dataset)
    with click.open_file(out, "wb", atomic=True) as file:
        file.writelines(LAYOUTS[layout](home, project, scope))


COMMANDS = [export]
