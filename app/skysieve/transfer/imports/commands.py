from contextlib import nullcontext
from pathlib import Path

import click

from skysieve.labels.commands import dry_run_option, map_option, report_labels
from skysieve.site.terminal import (
    INPUT_FILE,
    give_way,
    open_project,
    paths_argument,
    progress_bar,
    project_option,
    read_counted,
    report_notes,
    report_rejections,
)


@click.command("import")
@paths_argument
@click.option("--dataset", required=True, help="The dataset to add to. It is made if need be.")
@click.option("--labels", type=INPUT_FILE, help="A table of labels for these files.")
@map_option
@click.option(
    "--folder-labels/--no-folder-labels",
    default=None,
    help="Whether folders named after classes give labels. By default they do if two lie side by side.",
)
@dry_run_option
@project_option
def import_(
    paths: tuple[Path, ...],
    dataset: str,
    labels: Path | None,
    mapping: dict[str, str],
    folder_labels: bool | None,
    dry_run: bool,
    project_name: str,
) -> None:
    """Store and score files, folders or archives, with any labels among them."""

    from skysieve.accounts.services import command_line_author
    from skysieve.ensembles.scoring import score_dataset, standing_of
    from skysieve.kinds.registry import kind_of
    from skysieve.transfer.imports.services import Upload, import_upload

    give_way()
    home, project = open_project(project_name)
    with home.db.read() as session:
        author = command_line_author(session)
    files = read_counted(paths, project, leave_out=labels)
    with labels.open("rb") if labels else nullcontext() as table:
        upload = Upload(dataset, files, table, folder_labels, mapping=mapping, dry_run=dry_run)
        items, votes = import_upload(home, project, author, upload, score_here=True)
    if dry_run:
        click.echo("Dry run; nothing was stored.")
    click.echo(f"{items.new} new, {items.known} known, {len(items.rejections)} rejected.")
    report_notes(items.notes)
    if items.dataset and project.ensemble_id and not dry_run:
        with progress_bar() as progress:
            ensemble = score_dataset(home, project, items.dataset, progress)
        with home.db.read() as session:
            plausible = standing_of(session, items.dataset, ensemble.id).plausible
        if ensemble.holds_only_scores:
            click.echo(f"Version {ensemble.version} holds scores from elsewhere, so new items have none.")
        elif kind_of(project).predicts_classes:
            click.echo(f"Version {ensemble.version} has predicted their classes.")
        else:
            click.echo(f"Version {ensemble.version} finds {plausible} of {items.dataset.size} plausible.")
    if votes:
        report_labels(votes)
    if items.unsure_folders:
        names = ", ".join(items.unsure_folders)
        click.echo(f"These folders gave no label; if they should, use --folder-labels: {names}")
    if len(items.other_folders) > 1 and not labels:
        click.echo(
            f"These folders gave no label; if they are classes, use --map: {', '.join(items.other_folders)}"
        )
    report_rejections(items.rejections + (votes.rejections if votes else []))


@click.group()
def imports() -> None:
    """List imports, or withdraw one."""


@imports.command("list")
@project_option
def list_(project_name: str) -> None:
    """Show the latest 50 imports."""
    from skysieve.transfer.imports.ledger import recent_imports

    home, project = open_project(project_name)
    with home.db.read() as session:
        for each in recent_imports(session, project, 50):
            counts = f"{each.added} added, {each.labelled} labelled, {each.rejected} rejected"
            where, state = (each.dataset or project).name, "withdrawn" if each.withdrawn_at else counts
            click.echo(f"{each.id}\t{each.created_at:%Y-%m-%d %H:%M}\t{each.author.name}\t{where}\t{state}")


@imports.command()
@click.argument("import_id", metavar="ID", type=click.IntRange(1, 10**18))
@project_option
def withdraw(import_id: int, project_name: str) -> None:
    """Take back an import's labels and items."""
    from skysieve.transfer.imports.withdrawing import withdraw_import

    click.echo(str(withdraw_import(*open_project(project_name), import_id)))


COMMANDS = [import_, imports]
