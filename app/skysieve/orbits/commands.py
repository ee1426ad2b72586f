"""`skysieve orbits`, and its commands on catalogues. The packages beside this file add their own to it."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skysieve.site.jobs_here import run_here, score_unless_a_worker_will
from skysieve.site.terminal import (
    INPUT_FILE,
    OutputFile,
    open_project,
    progress_bar,
    report_rejections,
    write_output,
)
from skysieve.transfer.imports.commands import import_

if TYPE_CHECKING:
    from skysieve.core.home import Home
    from skysieve.jobs.models import Job
    from skysieve.orbits.files import Remarks
    from skysieve.projects.models import Project

MPC_CATALOGUE = "https://minorplanetcenter.net/iau/MPCORB/MPCORB.DAT.gz"
DAY = click.DateTime(["%Y-%m-%d"])

project_option = click.option("--project", "project_name", default="orbits", show_default=True)
out_option = partial(
    click.option, "--out", type=OutputFile(), help="The table to write, or - for standard output."
)


@click.group()
def orbits() -> None:
    """Score, simulate and follow orbits. A score is not an impact probability."""


@orbits.command()
@click.argument("file", type=INPUT_FILE)
@out_option(required=True)
@click.option("--version", type=click.IntRange(1, 2**31), help="The ensemble.  [default: the current one]")
@project_option
def score(file: Path, out: Path, version: int | None, project_name: str) -> None:
    """Score a catalogue, storing nothing."""
    from skysieve.orbits.files import Remarks, load_ensemble, score_table

    ensemble, remarks = load_ensemble(*open_orbits(project_name), version), Remarks()
    with progress_bar() as progress:
        write_output(out, score_table(file, ensemble, remarks, progress))
    _report(remarks)


@orbits.command()
@click.argument("file", type=INPUT_FILE)
@click.option(
    "--from", "first", required=True, type=DAY, metavar="DATE", help="The first day, as YYYY-MM-DD."
)
@click.option("--until", "last", required=True, type=DAY, metavar="DATE", help="The last day.")
@click.option("--ranges", is_flag=True, help="Add low_au and high_au, and keep objects with coarse elements.")
@out_option(required=True)
def approach(file: Path, first: datetime, last: datetime, ranges: bool, out: Path) -> None:
    """Find each object's closest approach to the Earth between two dates."""
    from skysieve.orbits.files import Remarks, approach_table

    remarks = Remarks()
    with progress_bar() as progress:
        write_output(out, approach_table(file, (first.date(), last.date()), ranges, remarks, progress))
    _report(remarks)


@orbits.command()
@click.option("--count", required=True, type=int)
@click.option("--dataset", help="Store them as this label set. The same command finishes an interrupted one.")
@out_option()
@click.option(
    "--floor",
    "floor_km_s",
    type=float,
    help="The slowest launch, in km/s; the paper's is 15.  [default: 11.3]",
)
@click.option("--first-year", type=float, help="The first impact, in years from 2026.  [default: 300]")
@click.option("--last-year", type=float, help="The last.  [default: 20000]")
@click.option("--seed", type=int, help="[default: 0]")
@project_option
def impactors(dataset: str | None, out: Path | None, project_name: str, **options: Any) -> None:
    """Simulate known impactors, into a label set or a table."""
    from skysieve.orbits.impactors import ImpactorSettings, impactor_table, queue_impactors
    from skysieve.orbits.label_sets.services import export_set

    settings = ImpactorSettings(**given(options))
    if dataset:
        run_queued(project_name, queue_impactors, dataset, settings)
        if out:
            write_output(out, export_set(*open_orbits(project_name), dataset))
    elif out:
        with progress_bar() as progress:
            write_output(out, impactor_table(settings, progress))
    else:
        raise click.UsageError("Give --dataset, --out or both.")


@orbits.command()
@click.option("--url", default=MPC_CATALOGUE, show_default=True)
@click.option("--dataset", default="MPCORB", show_default=True, help="The dataset to make or refresh.")
@click.option("--out", type=OutputFile(), help="Only save the file here.")
@project_option
def fetch(url: str, dataset: str, out: Path | None, project_name: str) -> None:
    """Download the Minor Planet Center's catalogue, and import it."""
    from skysieve.orbits.fetching import download

    open_orbits(project_name)
    with tempfile.TemporaryDirectory() as folder:
        with progress_bar() as progress:
            path = download(url, Path(folder), progress)
        if out:
            with path.open("rb") as file, click.open_file(out, "wb") as saved:
                shutil.copyfileobj(file, saved)
        else:
            import_([str(path), "--dataset", dataset, "--project", project_name], standalone_mode=False)


@orbits.command("make-starter")
@click.argument("catalogues", nargs=-1, required=True, type=INPUT_FILE)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="[default: the package's own starter]"
)
@click.option("--seed", default=0, show_default=True)
@click.option("--effort", default=1.0, show_default=True, help="Scales the orbits that are followed.")
@click.option("--impactors", is_flag=True, help="First remake the package's own impactors.")
def make_starter(**options: Any) -> None:
    """Train the starter ensemble on catalogues, with the near-Earth asteroids given first."""
    from skysieve.orbits.starter import train_starter

    with progress_bar() as progress:
        train_starter(**options, progress=progress)


def open_orbits(project_name: str) -> tuple[Home, Project]:
    from skysieve.orbits.stored import check_holds_orbits

    home, project = open_project(project_name)
    check_holds_orbits(project)
    return home, project


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def run_queued(project_name: str, queue: Callable[..., Job], *arguments: object) -> None:
    """Do here the job that `queue` leaves for a worker, and then any scoring that it asks for."""
    from skysieve.jobs.services import claim_for_command

    home, project = open_orbits(project_name)
    with home.db.write() as session:
        job = queue(session, project, *arguments)
        claim_for_command(job)
    run_here(home, job)
    score_unless_a_worker_will(home, project)


def _report(remarks: Remarks) -> None:
    for note in remarks.notes:
        click.echo(note, err=True)
    report_rejections(remarks.rejections)


COMMANDS = [orbits]
