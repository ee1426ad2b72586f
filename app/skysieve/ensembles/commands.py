from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from skysieve.core.errors import Refused, Rejection
from skysieve.site.jobs_here import run_here, score_unless_a_worker_will
from skysieve.site.terminal import (
    INPUT_FILE,
    OutputFile,
    open_project,
    paths_argument,
    project_option,
    read_counted,
    report_notes,
    report_rejections,
    write_output,
)


@click.command()
@paths_argument
@click.option("--out", required=True, type=OutputFile(), help="The table to write, or - for standard output.")
@project_option
def score(paths: tuple[Path, ...], out: Path, project_name: str) -> None:
    """Score files, folders or archives, storing nothing."""

    from skysieve.core.spreadsheets import write_table
    from skysieve.ensembles.file_scoring import score_files
    from skysieve.ensembles.predictions import own_classes
    from skysieve.items.notes import Notes

    home, project = open_project(project_name)
    classes, questions = own_classes(project), list(project.taxonomy.questions)
    header = classes.header if classes else [*questions, "plausible"]
    files = read_counted(paths, project, leave_out=out)
    rejections: list[Rejection] = []
    notes = Notes()

    def rows() -> Iterator[tuple[object, ...]]:
        scored = 0
        for names, scores, rejected, noted in score_files(home, project, files):
            rejections.extend(rejected)
            notes.add(noted)
            scored += len(names)
            if classes:
                chances = classes.chances_in(scores.questions)
                columns = [classes.spelled(chances), *map(_decimals, chances.T)]
            else:
                columns = [
                    *(_decimals(scores.questions[each]) for each in questions),
                    scores.passed.astype(int).tolist(),
                ]
            yield from zip(names, *columns, strict=True)
        if not scored and not rejections:
            raise Refused("There are no files to score.")

    write_output(out, write_table(["name", *header], rows()))
    report_notes(notes)
    report_rejections(rejections)


def _decimals(column: Any) -> list[str]:
    return [f"{number:.6f}" for number in column.tolist()]


@click.command()
@click.option("--recipe", help="How to train.  [default: the kind's first, as in fast]")
@click.option("--families", help="Retrain only these families of the paper recipe, as in rb,kd.")
@click.option("--completeness", type=float, help="The share of streaks to keep.  [default: 0.99]")
@click.option("--seed", type=int)
@project_option
def train(project_name: str, families: str | None, **options: Any) -> None:
    """Train on the labels, and promote the result unless it is worse."""
    from skysieve.jobs.services import claim_for_command
    from skysieve.training.retraining import TrainingRequest, training_job

    options["families"] = (families or "").replace(",", " ").split()
    request = TrainingRequest(**{name: value for name, value in options.items() if value is not None})
    home, project = open_project(project_name)
    with home.db.write() as session:
        job = training_job(session, project, request)
        claim_for_command(job)
    run_here(home, job)
    score_unless_a_worker_will(home, project)


@click.command()
@click.argument("version", type=click.IntRange(1, 2**31))
@project_option
def promote(version: int, project_name: str) -> None:
    """Make a version current: roll back, or overrule a comparison."""
    from skysieve.training import promotion

    home, project = open_project(project_name)
    with home.db.write() as session:
        promotion.promote(session, project, version)
    click.echo(f"Version {version} is current.")
    score_unless_a_worker_will(home, project)


@click.group()
def ensembles() -> None:
    """Take versions from one project or home to another."""


@ensembles.command()
@click.argument("version", type=click.IntRange(1, 2**31), required=False)
@click.option("--out", required=True, type=OutputFile(), help="The zip file to write.")
@project_option
def export(version: int | None, out: Path, project_name: str) -> None:
    """Write a version, by default the current one, as a file that holds no code."""
    from skysieve.ensembles.services import current_ensemble, get_ensemble
    from skysieve.training.exchange import export_version

    home, project = open_project(project_name)
    with home.db.read() as session:
        ensemble = get_ensemble(session, project, version) if version else current_ensemble(session, project)
    content = export_version(home, project, ensemble)
    with click.open_file(out, "wb", atomic=True) as file:
        file.write(content)


@ensembles.command("import")
@click.argument("file", type=INPUT_FILE)
@project_option
def import_(file: Path, project_name: str) -> None:
    """Add an exported version, and make it current."""
    from skysieve.jobs.services import claim_for_command
    from skysieve.training.exchange import queue_import, store_version

    home, project = open_project(project_name)
    with file.open("rb") as zipped:
        stored = store_version(home, project, zipped)
    with home.db.write() as session:
        claim_for_command(job := queue_import(session, project, stored))
    run_here(home, job)
    score_unless_a_worker_will(home, project)


COMMANDS = [score, train, promote, ensembles]
