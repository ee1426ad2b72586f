from pathlib import Path

import click

from skysieve.terminal import (
    INPUT_FILE,
    OutputFile,
    open_project,
    project_option,
    report_rejections,
    write_output,
)

dataset_option = click.option("--dataset", help="Only the items of this dataset.")


@click.group()
def labels() -> None:
    """Import and export labels."""


@labels.command("import")
@click.argument("file", type=INPUT_FILE)
@dataset_option
@project_option
def import_(file: Path, dataset: str | None, project_name: str) -> None:
    """Import a table with the columns name,rb,sl,kd or name,label."""
    from skysieve.accounts.services import command_line_author
    from skysieve.items.services import get_dataset
    from skysieve.labels.importing import import_labels, read_labels

    home, project = open_project(project_name)
    with home.db.read() as session:
        author = command_line_author(session)
        scope = get_dataset(session, project, dataset) if dataset else None
    with file.open("rb") as stream:
        table = read_labels(stream, project.taxonomy)
    report = import_labels(home, project, author, table, scope)
    click.echo(report)
    report_rejections(report.rejections)


@labels.command()
@click.option("--out", required=True, type=OutputFile())
@dataset_option
@project_option
def export(out: Path, dataset: str | None, project_name: str) -> None:
    """Write the agreed label of every labelled item."""
    from skysieve.items.services import get_dataset
    from skysieve.labels.exporting import export_labels

    home, project = open_project(project_name)
    with home.db.read() as session:
        scope = get_dataset(session, project, dataset) if dataset else None
    write_output(out, export_labels(home, project, scope))


COMMANDS = [labels]
