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
label_option = click.option("--label", required=True, help="impactor, benign or none.")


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

    ensemble, remarks = load_ensemble(*_open(project_name), version), Remarks()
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

    settings = ImpactorSettings(**_given(options))
    if dataset:
        _run(project_name, queue_impactors, dataset, settings)
        if out:
            click.get_current_context().invoke(export, name=dataset, out=out, project_name=project_name)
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

    _open(project_name)
    with tempfile.TemporaryDirectory() as folder:
        with progress_bar() as progress:
            path = download(url, Path(folder), progress)
        if out:
            with path.open("rb") as file, click.open_file(out, "wb") as saved:
                shutil.copyfileobj(file, saved)
        else:
            import_([str(path), "--dataset", dataset, "--project", project_name], standalone_mode=False)


@orbits.command("follow-up")
@click.option("--dataset", required=True)
@click.option("--years", type=int, help="[default: 1000]")
@click.option("--first-year", type=int, help="[default: this one]")
@click.option("--seed", type=int, help="Chooses the control sample.  [default: 0]")
@click.option("--version", type=int, help="The ensemble whose flags to follow.  [default: the current one]")
@out_option(help="Write every followed orbit here.")
@click.option(
    "--shortlist", "table", type=OutputFile(), help="Write the shortlist by the paper's rules here."
)
@project_option
def follow_up(dataset: str, out: Path | None, table: Path | None, project_name: str, **options: Any) -> None:
    """Integrate a dataset's flagged objects, its PHAs and a control sample."""
    from skysieve.orbits.follow_up import FollowUpSettings, queue_follow_up

    _run(project_name, queue_follow_up, dataset, FollowUpSettings(**_given(options)))
    for path, flag in ((out, "everything"), (table, "paper")):
        if path:
            given = {"dataset": dataset, "out": path, "project_name": project_name, flag: True}
            click.get_current_context().invoke(shortlist, **given)


@orbits.command()
@click.option("--dataset", required=True)
@out_option(required=True)
@click.option("--distance", "distance_au", type=float, help="The furthest approach, in au.  [default: 0.02]")
@click.option("--beyond", "beyond_au", type=float, help="List instead what comes no closer than this.")
@click.option("--h", type=float, help="The faintest absolute magnitude.  [default: 22]")
@click.option("--arc", "arc_days", type=float, help="The longest arc, in days.  [default: 31]")
@click.option("--unknown", is_flag=True, help="Let an H or an arc that is not known pass its limit.")
@click.option("--no-phas", is_flag=True, help="Leave out PHAs.")
@click.option("--paper", is_flag=True, help="As in the paper: only flagged objects that are not PHAs.")
@click.option("--all", "everything", is_flag=True, help="Every followed orbit, with no limits.")
@project_option
def shortlist(dataset: str, out: Path, everything: bool, project_name: str, **options: Any) -> None:
    """List the large, little-observed objects that came closest in a follow-up."""
    from skysieve.orbits import shortlist
    from skysieve.orbits.follow_up import get_follow_up

    if everything and any(options.values()):
        raise click.UsageError("--all takes no limits.")
    (home, project), limits = _open(project_name), None if everything else shortlist.Limits(**_given(options))
    with home.db.read() as session:
        found = get_follow_up(session, project, dataset)
        rows = shortlist.shortlist(session, found, limits)
        unknown = limits and shortlist.count_unknown(session, found, limits)
    write_output(out, shortlist.shortlist_table(rows))
    if unknown:
        click.echo(f"Left out for an unknown H or arc: {unknown:,}. To list them, add --unknown.", err=True)


@orbits.command()
@click.option("--dataset", required=True)
@click.option("--withdraw", is_flag=True, help="Take those labels back instead.")
@project_option
def label(dataset: str, withdraw: bool, project_name: str) -> None:
    """Label each followed object: impactor if it came within 0.05 au, and benign if not."""
    from skysieve.orbits.follow_up_labels import queue_labelling

    _run(project_name, queue_labelling, dataset, withdraw)


@orbits.command()
@click.argument("name", required=False)
@click.option("--dataset", help="[default: every object's latest elements]")
@click.option("--where", multiple=True, metavar="FILTER=VALUE", help="Such as max_h=22, pha=0 or label=none.")
@click.option(
    "--sort", help="A column, after a minus sign for the largest first.  [default: the closest first]"
)
@out_option(default="-")
@project_option
def objects(name: str | None, where: tuple[str, ...], out: Path, project_name: str, **options: Any) -> None:
    """List stored objects, or find one by any name, number or designation."""
    from skysieve.orbits.objects.requests import NUMBERS, Selection
    from skysieve.orbits.objects.rows import objects_table

    filters = dict(each.partition("=")[::2] for each in where)
    if unknown := sorted(filters.keys() - Selection.model_fields.keys()):
        raise click.UsageError(
            f"{unknown[0]} is not a filter. Write one such as max_moid_au=0.05, pha=1 or label=none. "
            f"These take min_ or max_: {', '.join(NUMBERS)}."
        )
    wanted = Selection.model_validate(filters | _given({"q": name, **options}))
    write_output(out, objects_table(*_open(project_name), wanted))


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


@orbits.group()
def sets() -> None:
    """Label sets: datasets whose orbits share a label until a scanner answers for them."""


@sets.command("list")
@project_option
def list_(project_name: str) -> None:
    """List the sets. An orbit in several takes the label of the first."""
    from skysieve.orbits.writing import write_models
    from skysieve.training.sets.labels import list_sets
    from skysieve.training.sets.services import SetSummary, summarise

    home, project = _open(project_name)
    with home.db.read() as session:
        summaries = [summarise(session, each) for each in list_sets(session, project)]
    write_output(Path("-"), write_models(list(SetSummary.model_fields), summaries))


@sets.command()
@click.argument("names", nargs=2)
@project_option
def compare(names: tuple[str, str], project_name: str) -> None:
    """Show what two sets share, and how their orbits differ."""
    from skysieve.core.spreadsheets import write_table
    from skysieve.orbits import label_sets

    rows = label_sets.compare(*_open(project_name), *names)
    write_output(Path("-"), write_table(["measure", *names], ([name, *row] for name, row in rows.items())))


@sets.command()
@click.argument("operation", type=click.Choice(["union", "intersection", "difference"]))
@click.argument("names", nargs=2)
@click.option("--into", required=True, help="The new set.")
@label_option
@project_option
def combine(operation: Any, names: tuple[str, str], into: str, label: str, project_name: str) -> None:
    """Make a new set from two."""
    from skysieve.training.sets import services

    wanted = services.Combination(
        operation=operation, first=names[0], second=names[1], name=into, label=label
    )
    _run(project_name, services.queue_combination, wanted)


@sets.command()
@click.argument("catalogue")
@click.option("--into", required=True, help="The new set.")
@project_option
def phos(catalogue: str, into: str, project_name: str) -> None:
    """Make a held-out set of a dataset's potentially hazardous objects."""
    from skysieve.orbits.label_sets import queue_pho_set

    _run(project_name, queue_pho_set, catalogue, into)


@sets.command()
@click.argument("name")
@label_option
@project_option
def relabel(name: str, label: str, project_name: str) -> None:
    """Change a set's label. Scanners' answers stand."""
    from skysieve.training.sets import services

    home, project = _open(project_name)
    with home.db.write() as session:
        summary = services.summarise(session, services.relabel(session, project, name, label))
    for frozen, count in summary.outranked.items():
        click.echo(f"{count:,} of its members keep the label of {frozen}, which is frozen.", err=True)


@sets.command()
@click.argument("name")
@project_option
def freeze(name: str, project_name: str) -> None:
    """Fix a set's label and members for good."""
    from skysieve.training.sets import services

    home, project = _open(project_name)
    with home.db.write() as session:
        services.freeze(session, project, name)


@sets.command("import")
@click.argument("file", type=INPUT_FILE)
@click.option("--into", required=True, help="The new set.")
@label_option
@click.option("--held-out", is_flag=True, help="Keep its objects out of training for good.")
@project_option
def import_file(file: Path, into: str, label: str, held_out: bool, project_name: str) -> None:
    """Make a set from a catalogue, or from a list of objects that are stored already."""
    from skysieve.items.services import get_dataset
    from skysieve.orbits.label_sets import import_set

    home, project = _open(project_name)
    with file.open("rb") as stream:
        rejections = import_set(home, project, (file.name, stream), into, label, held_out)
    with home.db.read() as session:
        click.echo(f"{into} has {get_dataset(session, project, into).size:,} members.")
    score_unless_a_worker_will(home, project)
    report_rejections(rejections)


@sets.command()
@click.argument("name")
@out_option(required=True)
@project_option
def export(name: str, out: Path, project_name: str) -> None:
    """Write a set as a catalogue, with its label and scanners' answers."""
    from skysieve.orbits.label_sets import export_set

    write_output(out, export_set(*_open(project_name), name))


def _open(project_name: str) -> tuple[Home, Project]:
    from skysieve.orbits.stored import check_holds_orbits

    home, project = open_project(project_name)
    check_holds_orbits(project)
    return home, project


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _run(project_name: str, queue: Callable[..., Job], *arguments: object) -> None:
    """Do here the job that `queue` leaves for a worker, and then any scoring that it asks for."""
    from skysieve.jobs.services import claim_for_command

    home, project = _open(project_name)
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
