from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skysieve.orbits.commands import open_orbits, orbits, out_option, project_option, run_queued
from skysieve.site.jobs_here import score_unless_a_worker_will
from skysieve.site.terminal import INPUT_FILE, report_rejections, write_output

if TYPE_CHECKING:
    from skysieve.core.home import Home
    from skysieve.projects.models import Project

label_option = click.option("--label", required=True, help="impactor, benign or none.")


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

    home, project = open_orbits(project_name)
    with home.db.read() as session:
        summaries = [summarise(session, each) for each in list_sets(session, project)]
    write_output(Path("-"), write_models(list(SetSummary.model_fields), summaries))


@sets.command()
@click.argument("names", nargs=2)
@project_option
def compare(names: tuple[str, str], project_name: str) -> None:
    """Show what two sets share, and how their orbits differ."""
    from skysieve.core.spreadsheets import write_table
    from skysieve.orbits.label_sets import services as label_sets

    rows = label_sets.compare(*open_orbits(project_name), *names)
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
    run_queued(project_name, services.queue_combination, wanted)


@sets.command()
@click.argument("catalogue")
@click.option("--into", required=True, help="The new set.")
@project_option
def phos(catalogue: str, into: str, project_name: str) -> None:
    """Make a held-out set of a dataset's potentially hazardous objects."""
    from skysieve.orbits.label_sets.services import queue_pho_set

    run_queued(project_name, queue_pho_set, catalogue, into)


@sets.command()
@click.argument("name")
@label_option
@project_option
def relabel(name: str, label: str, project_name: str) -> None:
    """Change a set's label. Scanners' answers stand."""
    from skysieve.training.sets import services

    home, project = open_orbits(project_name)
    with home.db.write() as session:
        services.relabel(session, project, name, label)
    _describe(home, project, name)


@sets.command()
@click.argument("name")
@project_option
def freeze(name: str, project_name: str) -> None:
    """Fix a set's label and members for good."""
    from skysieve.training.sets import services

    home, project = open_orbits(project_name)
    with home.db.write() as session:
        services.freeze(session, project, name)
    _describe(home, project, name)


@sets.command("import")
@click.argument("file", type=INPUT_FILE)
@click.option("--into", required=True, help="The new set.")
@label_option
@click.option("--held-out", is_flag=True, help="Keep its objects out of training for good.")
@project_option
def import_file(file: Path, into: str, label: str, held_out: bool, project_name: str) -> None:
    """Make a set from a catalogue, or from a list of objects that are stored already."""
    from skysieve.orbits.label_sets.services import import_set

    home, project = open_orbits(project_name)
    with file.open("rb") as stream:
        rejections = import_set(home, project, (file.name, stream), into, label, held_out)
    _describe(home, project, into)
    score_unless_a_worker_will(home, project)
    report_rejections(rejections)


@sets.command()
@click.argument("name")
@out_option(required=True)
@project_option
def export(name: str, out: Path, project_name: str) -> None:
    """Write a set as a catalogue, with its label and scanners' answers."""
    from skysieve.orbits.label_sets.services import export_set

    write_output(out, export_set(*open_orbits(project_name), name))


def _describe(home: "Home", project: "Project", name: str) -> None:
    from skysieve.training.sets.services import get_set, summarise

    with home.db.read() as session:
        summary = summarise(session, get_set(session, project, name))
    state = ", and is frozen" if summary.frozen else ""
    click.echo(f"{summary.name} has {summary.size:,} members. It has the label {summary.label}{state}.")
    for frozen, count in summary.outranked.items():
        click.echo(f"{count:,} of its members keep the label of {frozen}, which is frozen.", err=True)


COMMANDS = [orbits]
