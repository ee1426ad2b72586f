from pathlib import Path
from typing import Any

import click

from skysieve.site.terminal import OutputFile, open_project, progress_bar, project_option, write_output


@click.group()
def campaign() -> None:
    """Draw samples for labelling."""


@campaign.command()
@click.option("--dataset", "datasets", required=True, multiple=True, help="May be given more than once.")
@click.option("--size", required=True, type=int)
@click.option("--question", help="rb, sl or kd.  [default: the final verdict]")
@click.option("--low", type=float, help="The low band's weight.  [default: 1]")
@click.option("--mid", type=float, help="The mid band's weight.  [default: 1]")
@click.option("--high", type=float, help="The high band's weight.  [default: 1]")
@click.option(
    "--strategy", type=click.Choice(["spread", "bands", "uncertainty", "random"]), help="[default: spread]"
)
@click.option("--disagreement", is_flag=True, help="In the spread, favour what members disagree on.")
@click.option("--retrain", is_flag=True, help="Have a worker retrain when the campaign is complete.")
@click.option("--votes", type=int, help="How many people label each item.  [default: 1]")
@click.option("--gold", type=float, help="Gold items slipped in, per item handed out.  [default: 0.05]")
@click.option("--seed", type=int, help="The same seed draws the same sample.")
@click.option("--out", type=OutputFile(), help="Write the sample here, as name,band.")
@project_option
def create(out: Path | None, project_name: str, **options: Any) -> None:
    """Draw unlabelled items from the low, mid and high scores."""
    from skysieve.campaigns.drawing import create_campaign, describe
    from skysieve.campaigns.requests import CampaignRequest
    from skysieve.campaigns.services import export_draws

    request = CampaignRequest(**{name: value for name, value in options.items() if value is not None})
    home, project = open_project(project_name)
    with progress_bar() as progress:
        drawn = create_campaign(home, project, request, progress)
    if out:
        with home.db.read() as session:
            write_output(out, export_draws(session, drawn))
    click.echo(describe(drawn), err=out == Path("-"))


COMMANDS = [campaign]
