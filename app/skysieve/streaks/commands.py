import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import IO, Any

import click

from skysieve.site.jobs_here import run_here, score_unless_a_worker_will
from skysieve.site.terminal import OutputFile, open_project, paths_argument, project_option, write_output


@click.group()
def streaks() -> None:
    """Published models, implants, and every member's scores."""


@streaks.command("import-models")
@paths_argument
@project_option
def import_models(paths: tuple[Path, ...], project_name: str) -> None:
    """Make a version from DeepStreaks models: each a .architecture.json with its .weights.h5."""
    from skysieve.streaks.published import queue_import
    from skysieve_ml.streaks.recipes import ARCHITECTURE_SUFFIX, WEIGHTS_SUFFIX

    def files() -> Iterator[tuple[str, IO[bytes]]]:
        for path in paths:
            inside = [*path.glob(f"[!.]*{ARCHITECTURE_SUFFIX}"), *path.glob(f"[!.]*{WEIGHTS_SUFFIX}")]
            for file in inside if path.is_dir() else [path]:
                with file.open("rb") as stream:
                    yield file.name, stream

    home, project = open_project(project_name)
    run_here(home, queue_import(home, project, files(), in_command=True))
    score_unless_a_worker_will(home, project)


@streaks.command()
@click.option("--dataset", required=True, help="The dataset to make.")
@click.option("--count", type=int, default=200, show_default=True)
@click.option("--seed", type=int, default=0, show_default=True)
@project_option
def implants(project_name: str, **options: Any) -> None:
    """Make a labelled dataset of synthetic streaks in the cutouts labelled bogus."""
    from skysieve.accounts.services import command_line_author
    from skysieve.jobs.services import claim_for_command
    from skysieve.streaks.implants import ImplantRequest, queue_implants

    request = ImplantRequest(**options)
    home, project = open_project(project_name)
    with home.db.write() as session:
        claim_for_command(job := queue_implants(session, project, command_line_author(session), request))
    run_here(home, job)
    score_unless_a_worker_will(home, project)


@streaks.command()
@click.option("--dataset", "name", required=True)
@click.option("--out", type=OutputFile(), help="A table of the scores to write.")
@project_option
def members(name: str, out: Path | None, project_name: str) -> None:
    """Score a dataset with every member, even those that the cascade skips."""
    from skysieve.ensembles.services import current_ensemble
    from skysieve.items.services import get_dataset
    from skysieve.jobs.services import claim_for_command
    from skysieve.streaks.members import export_members, queue_every_member

    home, project = open_project(project_name)
    with home.db.write() as session:
        dataset = get_dataset(session, project, name)
        claim_for_command(job := queue_every_member(session, project, dataset))
    # The table may be going to standard output.
    with redirect_stdout(sys.stderr):
        run_here(home, job)
    if out:
        with home.db.read() as session:
            ensemble = current_ensemble(session, project)
        write_output(out, export_members(home, dataset, ensemble))


COMMANDS = [streaks]
