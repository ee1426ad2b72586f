from pathlib import Path
from typing import Any

import click

from skysieve.orbits.commands import given, open_orbits, orbits, out_option, project_option, run_queued
from skysieve.site.terminal import OutputFile, write_output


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
    from skysieve.orbits.follow_up.services import FollowUpSettings, queue_follow_up

    run_queued(project_name, queue_follow_up, dataset, FollowUpSettings(**given(options)))
    for path, flag in ((out, "everything"), (table, "paper")):
        if path:
            arguments = {"dataset": dataset, "out": path, "project_name": project_name, flag: True}
            click.get_current_context().invoke(shortlist, **arguments)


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
    from skysieve.orbits.follow_up import shortlist
    from skysieve.orbits.follow_up.services import get_follow_up

    if everything and any(options.values()):
        raise click.UsageError("--all takes no limits.")
    home, project = open_orbits(project_name)
    limits = None if everything else shortlist.Limits(**given(options))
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
    from skysieve.orbits.follow_up.labels import queue_labelling

    run_queued(project_name, queue_labelling, dataset, withdraw)


COMMANDS = [orbits]
