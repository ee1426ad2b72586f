from datetime import datetime
from pathlib import Path

import click

from skysieve.core.errors import Refused
from skysieve.site.terminal import (
    open_project,
    progress_bar,
    project_option,
    report_rejections,
    start_logging,
    stop_signal,
)

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_NIGHT = click.DateTime(["%Y-%m-%d", "%Y%m%d"])


@click.command()
@click.argument("folder", type=_FOLDER)
@click.option("--dataset", help="Put everything here.  [default: a dataset per night, named YYYYMMDD]")
@click.option("--once", is_flag=True, help="Take in what is there now, and end.")
@project_option
def watch(folder: Path, dataset: str | None, once: bool, project_name: str) -> None:
    """Store and score a folder's files as they arrive."""
    stop = stop_signal()

    from skysieve.site.jobs_here import score_unless_a_worker_will
    from skysieve.transfer.watching.nights import Intake

    home, project = open_project(project_name)
    start_logging(home)
    if not once:
        home.db.wait_briefly()  # it tries again by itself, and must notice when it is told to stop
    intake = Intake(home, project, folder, dataset)
    intake.watch(stop, once=once)
    if once:
        score_unless_a_worker_will(home, project)
        report_rejections(intake.rejections)


@click.command()
@click.argument("folder", type=_FOLDER, required=False)
@click.option("--from", "first", type=_NIGHT, required=True, help="The first night's UT date.")
@click.option("--until", "last", type=_NIGHT, required=True, help="The last night's UT date.")
@project_option
def reprocess(folder: Path | None, first: datetime, last: datetime, project_name: str) -> None:
    """Score past nights with the current ensemble, first taking in their files from FOLDER if given."""
    from skysieve.transfer.watching.nights import Intake, rescore_nights

    home, project = open_project(project_name)
    intake = Intake(home, project, folder) if folder else None
    if intake:
        intake.reprocess(first.date(), last.date())
    with progress_bar() as progress:
        nights = rescore_nights(home, project, first.date(), last.date(), progress)
    if not nights:
        raise Refused(f"There is no night from {first:%Y-%m-%d} until {last:%Y-%m-%d}.")
    click.echo("\n".join(f"{night.name}: {night.size} items, up to date." for night in nights))
    report_rejections(intake.rejections if intake else [])


COMMANDS = [watch, reprocess]
