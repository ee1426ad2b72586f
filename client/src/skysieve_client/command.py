"""The `skysieve-upload` command."""

from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from skysieve_client import Client, SkySieveError

_MOST_CLASSES = 30
_DIFFERENCES_SHOWN = 20


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--dataset", required=True, help="The dataset to add to. It is made if need be.")
@click.option("--labels", type=click.Path(exists=True, dir_okay=False), help="A table of labels.")
@click.option("--map", "pairs", multiple=True, metavar="THEIRS=OURS", help="Such as streak=real; repeatable.")
@click.option(
    "--folder-labels/--no-folder-labels",
    default=None,
    help="Whether folders named after classes give labels. By default they do if two lie side by side.",
)
@click.option("--dry-run", is_flag=True, help="Report what would happen, and store nothing.")
@click.option("--batch-size", type=click.IntRange(1, 50_000), default=5000, show_default=True)
@click.option("--retries", type=click.IntRange(0), default=8, show_default=True)
@click.option("--project", default="streaks", show_default=True)
@click.option(
    "--url", envvar="SKYSIEVE_URL", default="http://127.0.0.1:8000", show_default=True, show_envvar=True
)
@click.option("--token", envvar="SKYSIEVE_TOKEN", required=True, show_envvar=True)
def main(url: str, token: str, project: str, retries: int, pairs: tuple[str, ...], **upload: Any) -> None:
    """Upload files, folders or archives to SkySieve. Run it again to resume.

    The exit status is 1 if anything was rejected.
    """
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("Write it as THEIRS=OURS, such as streak=real.", param_hint="--map")
    mapping = {theirs: ours for theirs, _, ours in (pair.rpartition("=") for pair in pairs)}
    with (
        Client(url, token, project, retries=retries) as sky,
        tqdm(unit="B", unit_scale=True, disable=None) as bar,
    ):

        def show(sent: int, total: int) -> None:
            bar.total = total
            bar.update(sent - bar.n)

        try:
            report = sky.upload(mapping=mapping, progress=show, **upload)
        except (SkySieveError, OSError) as error:
            raise click.ClickException(str(error)) from error
    click.echo(f"Dry run; nothing was stored. {report}" if upload["dry_run"] else report)
    for name, reason in report.differences[:_DIFFERENCES_SHOWN]:
        click.echo(f"  {name!r}: {reason}")
    for text, first in report.notes.items():
        click.echo(f"{first}: {text}", err=True)
    if report.unsure_folders:
        names = ", ".join(report.unsure_folders)
        click.echo(f"These folders gave no label; if they should, use --folder-labels: {names}")
    if 1 < len(report.other_folders) <= _MOST_CLASSES and not upload["labels"]:
        names = ", ".join(report.other_folders)
        click.echo(f"These folders gave no label; if they are classes, use --map: {names}")
    for name, reason in report.rejections:
        click.echo(f"{name}: {reason}", err=True)
    if report.rejections:
        raise click.ClickException("Some files or labels were rejected, as listed above.")
