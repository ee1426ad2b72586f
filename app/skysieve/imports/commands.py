from contextlib import nullcontext
from functools import partial
from pathlib import Path

import click

from skysieve.terminal import (
    INPUT_FILE,
    open_project,
    paths_argument,
    progress_bar,
    project_option,
    report_rejections,
)


@click.command("import")
@paths_argument
@click.option("--dataset", required=True, help="The dataset to add to. It is made if need be.")
@click.option("--labels", type=INPUT_FILE, help="A table of labels for these files.")
@project_option
def import_(paths: tuple[Path, ...], dataset: str, labels: Path | None, project_name: str) -> None:
    """Store and score files, folders or archives."""
    from tqdm import tqdm

    from skysieve.accounts.services import command_line_author
    from skysieve.ensembles.scoring import score_arrivals, score_dataset, standing_of
    from skysieve.imports.services import Upload, import_upload
    from skysieve.items.sources import read_paths
    from skysieve.kinds import kind_of

    home, project = open_project(project_name)
    with home.db.read() as session:
        author = command_line_author(session)
    files = tqdm(
        read_paths(paths, kind_of(project), leave_out=labels), unit=" files", disable=None, leave=False
    )
    with labels.open("rb") if labels else nullcontext() as table:
        upload = Upload(dataset, files, table)
        items, votes = import_upload(home, project, author, upload, partial(score_arrivals, home, project))
    click.echo(f"{items.new} new, {items.known} known, {len(items.rejections)} rejected.")
    if items.dataset:
        with progress_bar() as progress:
            ensemble = score_dataset(home, project, items.dataset, progress)
        with home.db.read() as session:
            plausible = standing_of(session, items.dataset, ensemble.id).plausible
        click.echo(f"Version {ensemble.version} finds {plausible} of {items.dataset.size} plausible.")
    if votes:
        click.echo(votes)
    report_rejections(items.rejections + (votes.rejections if votes else []))


COMMANDS = [import_]
