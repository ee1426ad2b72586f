from pathlib import Path
from typing import Any

import click

from skysieve.orbits.commands import given, open_orbits, orbits, out_option, project_option
from skysieve.site.terminal import write_output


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
    wanted = Selection.model_validate(filters | given({"q": name, **options}))
    write_output(out, objects_table(*open_orbits(project_name), wanted))


COMMANDS = [orbits]
