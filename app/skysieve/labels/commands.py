from pathlib import Path
from typing import TYPE_CHECKING

import click

from skysieve.site.terminal import (
    INPUT_FILE,
    OutputFile,
    open_project,
    project_option,
    report_rejections,
    write_output,
)

if TYPE_CHECKING:
    from skysieve.transfer.imports.voting import LabelReport

_DIFFERENCES_SHOWN = 20


def _as_mapping(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("Write it as THEIRS=OURS, such as streak=real.")
    return {theirs: ours for theirs, _, ours in (pair.rpartition("=") for pair in pairs)}


dataset_option = click.option("--dataset", help="Only the items of this dataset.")
map_option = click.option(
    "--map",
    "mapping",
    multiple=True,
    metavar="THEIRS=OURS",
    callback=_as_mapping,
    help="Read a word or folder name as ours: streak=real, or rb:1=real for one column. Repeat it for each.",
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Report what would happen, and store nothing.")


def report_labels(report: "LabelReport", opening: str = "") -> None:
    """A row that differs from a person's answer is no error, so it is named here and not as a rejection."""
    click.echo(f"{opening}{report}")
    for difference in report.differences[:_DIFFERENCES_SHOWN]:
        click.echo(f"  {difference.name!r}: {difference.reason}")


@click.group()
def labels() -> None:
    """Import and export labels."""


@labels.command("import")
@click.argument("file", type=INPUT_FILE)
@dataset_option
@map_option
@dry_run_option
@project_option
def import_(
    file: Path, dataset: str | None, mapping: dict[str, str], dry_run: bool, project_name: str
) -> None:
    """Import a table with the columns name,rb,sl,kd or name,label."""
    from skysieve.accounts.services import command_line_author
    from skysieve.transfer.imports.services import Options, import_table

    home, project = open_project(project_name)
    with home.db.read() as session:
        author = command_line_author(session)
    with file.open("rb") as table:
        report = import_table(
            home, project, author, table, dataset, Options(mapping=mapping, dry_run=dry_run)
        )
    report_labels(report, "Dry run; nothing was stored. " if dry_run else "")
    report_rejections(report.rejections)


@labels.command()
@click.option("--out", required=True, type=OutputFile())
@click.option("--votes", is_flag=True, help="Every person's vote, in place of the agreed label.")
@dataset_option
@project_option
def export(out: Path, votes: bool, dataset: str | None, project_name: str) -> None:
    """Write the agreed label of every labelled item."""
    from skysieve.items.services import dataset_or_all
    from skysieve.labels.exporting import export_labels, export_votes

    home, project = open_project(project_name)
    with home.db.read() as session:
        scope = dataset_or_all(session, project, dataset)
    write_output(out, (export_votes if votes else export_labels)(home, project, scope))


COMMANDS = [labels]
