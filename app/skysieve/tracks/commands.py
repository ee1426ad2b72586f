from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skysieve.core.wording import counting
from skysieve.site.jobs_here import run_here
from skysieve.site.terminal import (
    INPUT_FILE,
    OutputFile,
    open_project,
    progress_bar,
    project_option,
    write_output,
)

if TYPE_CHECKING:
    from skysieve.core.home import Home
    from skysieve.items.models import Dataset
    from skysieve.projects.models import Project

dataset_option = click.option("--dataset", "dataset_name", required=True)
out_option = click.option(
    "--out", type=OutputFile(), required=True, help="The file to write, or - to print it."
)


@click.group()
def tracks() -> None:
    """Streaks as objects: list them, report them, and say where to point."""


def _up_to_date(project_name: str, dataset_name: str) -> tuple[Home, Project, Dataset]:
    from skysieve.ensembles.scoring import score_dataset
    from skysieve.items.services import get_dataset
    from skysieve.jobs.services import claim_for_command
    from skysieve.tracks.models import Night
    from skysieve.tracks.queueing import check_holds_streaks, queue_update

    home, project = open_project(project_name)
    check_holds_streaks(project)
    with home.db.read() as session:
        dataset = get_dataset(session, project, dataset_name)
    with progress_bar() as progress:
        score_dataset(home, project, dataset, progress)
    with home.db.write() as session:
        claim_for_command(job := queue_update(session, project, dataset))
    # The table may be going to standard output.
    with redirect_stdout(sys.stderr):
        run_here(home, job)
    with home.db.read() as session:
        night = session.get(Night, dataset.id)
    if night and night.catalogue_note:
        click.echo(night.catalogue_note, err=True)
    return home, project, dataset


@tracks.command("list")
@dataset_option
@out_option
@project_option
def list_streaks(dataset_name: str, out: Path, project_name: str) -> None:
    """Write a row for each plausible or kept streak, with its track and its known object."""
    from skysieve.tracks.listing import export_streaks

    write_output(out, export_streaks(*_up_to_date(project_name, dataset_name)))


@tracks.command()
@dataset_option
@click.option("--submitter", required=True, help="As the MPC prints names, such as 'A. B. Smith'.")
@click.option(
    "--measurer", "measurers", multiple=True, help="Give it once for each. By default, the submitter."
)
@click.option("--aperture", type=float, help="The telescope's, in metres. The next report remembers it.")
@click.option("--design", help="The telescope's, such as Reflector.")
@click.option("--detector", type=click.Choice(["CCD", "CMO"]), help="CMO is a CMOS sensor.")
@click.option("--star-catalogue", help="The MPC's code for that of the astrometry, such as Gaia3.")
@click.option("--again", is_flag=True, help="Include the streaks that were reported before.")
@out_option
@project_option
def report(dataset_name: str, out: Path, project_name: str, **options: Any) -> None:
    """Write the kept tracks as ADES: XML, or PSV if the file ends in .psv. Nothing is sent."""
    from skysieve.accounts.services import command_line_author
    from skysieve.tracks.reporting import ReportRequest, write_report

    request = ReportRequest(**options)
    home, project, dataset = _up_to_date(project_name, dataset_name)
    with home.db.write() as session:
        author = command_line_author(session)
    written = write_report(home, project, dataset, author, request)
    write_output(out, [written.psv if out.suffix.lower() == ".psv" else written.xml])
    click.echo("\n".join(written.remarks), err=True)
    if not written.id:
        click.echo(
            "All of these were reported before, so this is only a copy. Do not send them twice.", err=True
        )


@tracks.command()
@dataset_option
@click.option("--at", "time", required=True, help="A UTC time, such as 2018-02-04T12:30, or an MJD.")
@click.option("--station", help="The MPC code of the telescope to point. By default, the track's own.")
@out_option
@project_option
def predict(dataset_name: str, time: str, station: str | None, out: Path, project_name: str) -> None:
    """Write where to point for each track, with the circle that holds it 95% of the time."""
    from skysieve.tracks.objects import read_sky
    from skysieve.tracks.predicting import export_pointings, predict_all, read_time

    when = read_time(time)
    home, project, dataset = _up_to_date(project_name, dataset_name)
    with home.db.read() as session:
        found = read_sky(session, project, dataset)
    pointings, reasons = predict_all(found.tracks, when, station)
    write_output(out, export_pointings(pointings))
    for reason in reasons:
        click.echo(reason, err=True)


@tracks.command()
@click.argument("path", type=INPUT_FILE)
@project_option
def satellites(path: Path, project_name: str) -> None:
    """Add a file of two-line elements, by which streaks are recognised as artificial."""
    from skysieve.tracks.satellites import add_file

    home, project = open_project(project_name)
    with path.open("rb") as file:
        stored = add_file(home, project, path.name, file)
    click.echo(f"Added {counting(stored.count, 'set')} of elements from {stored.name} to {project.name}.")


COMMANDS = [tracks]
