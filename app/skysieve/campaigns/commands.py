from pathlib import Path
from typing import Any

import click

from skysieve.site.terminal import (
    INPUT_FILE,
    OutputFile,
    open_project,
    progress_bar,
    project_option,
    report_rejections,
    write_output,
)


@click.group()
def campaign() -> None:
    """Draw samples for labelling."""


@campaign.command()
@click.option("--dataset", "datasets", multiple=True, help="May be given more than once.")
@click.option("--size", type=int, help="[default: the whole list, with --items]")
@click.option("--items", type=INPUT_FILE, help="Draw only from the items that this table names.")
@click.option("--find", metavar="CLASS", help="Take the likeliest of this class.")
@click.option("--question", help="rb, sl or kd, or a class.  [default: the final verdict, or the confidence]")
@click.option("--low", type=float, help="The low band's weight.  [default: 1]")
@click.option("--mid", type=float, help="The mid band's weight.  [default: 1]")
@click.option("--high", type=float, help="The high band's weight.  [default: 1]")
@click.option(
    "--strategy",
    type=click.Choice(["automatic", "spread", "bands", "uncertainty", "random"]),
    help="[default: automatic, which is spread, or random once your own classes have a model]",
)
@click.option("--disagreement", is_flag=True, help="In the spread, favour what members disagree on.")
@click.option("--retrain", is_flag=True, help="Have a worker retrain when the campaign is complete.")
@click.option("--retrain-every", type=int, help="Also retrain after this many items, and redraw the rest.")
@click.option("--votes", type=int, help="How many people label each item.  [default: 1]")
@click.option("--gold", type=float, help="Gold items slipped in, per item handed out.  [default: 0.05]")
@click.option("--seed", type=int, help="The same seed draws the same sample.")
@click.option("--out", type=OutputFile(), help="Write the sample here, as name,band.")
@project_option
def create(items: Path | None, out: Path | None, project_name: str, **options: Any) -> None:
    """Draw unlabelled items from the low, mid and high scores."""
    from skysieve.campaigns.drawing import create_campaign, describe
    from skysieve.campaigns.services import export_draws
    from skysieve.review.browsing.campaigning import named_items, request_for
    from skysieve.transfer.imports.named_rows import read_named_table

    if not items and (not options["datasets"] or options["size"] is None):
        raise click.UsageError("Give --dataset and --size, or a list with --items.")
    home, project = open_project(project_name)
    listed = None
    with home.db.read() as session:
        if items:
            with items.open("rb") as table:
                listed = named_items(session, project, options["datasets"], read_named_table(table).rows)
        request = request_for(session, project, options, listed.item_ids if listed else None)
    with progress_bar() as progress:
        drawn = create_campaign(home, project, request, progress)
    if out:
        with home.db.read() as session:
            write_output(out, export_draws(session, drawn))
    click.echo(describe(drawn), err=out == Path("-"))
    report_rejections(listed.rejections if listed else [])


COMMANDS = [campaign]
