from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from skysieve.core.errors import Refused
from skysieve.site.terminal import INPUT_FILE, OutputFile, progress_bar, user_home, user_settings

if TYPE_CHECKING:
    from skysieve.core.home import Home


@click.command()
@click.argument("file", type=OutputFile())
def backup(file: Path) -> None:
    """Write everything in the home to one file. SkySieve may keep running."""
    from skysieve.upkeep.backups import back_up

    if str(file) == "-":
        raise Refused("A backup goes to a file, not to standard output.")
    with progress_bar() as progress:
        back_up(_used_home(), file.resolve(), progress)
    click.echo(f"Backed up to {file}.")


@click.command()
@click.argument("file", type=INPUT_FILE)
def restore(file: Path) -> None:
    """Fill an empty home from a backup."""
    from skysieve.core.home import Home
    from skysieve.upkeep import backups

    home = Home(user_settings())
    with progress_bar() as progress:
        backups.restore(home, file, progress)
    click.echo(f"Restored {file} into {home.path}.")


@click.command()
def verify() -> None:
    """Check every pack against the database, and that every ensemble loads."""
    from skysieve.upkeep.verifying import find_damage

    with progress_bar() as progress:
        damage = list(find_damage(_used_home(), progress))
    for line in damage:
        click.echo(line, err=True)
    if damage:
        raise Refused(f"Problems found: {len(damage):,}, listed above.")
    click.echo("Everything is whole.")


@click.command("move-database")
@click.argument("url")
def move_database(url: str) -> None:
    """Copy the database into the empty PostgreSQL database at URL. Stop SkySieve first."""
    from skysieve.core.database import Database
    from skysieve.core.settings import Settings
    from skysieve.upkeep import copying

    Settings(database_url=url)  # refuses what the variable would
    with progress_bar() as progress:
        copying.move_database(_used_home(), Database(url), progress)
    click.echo("Copied. Set SKYSIEVE_DATABASE_URL to that address before you start SkySieve again.")


def _used_home() -> Home:
    """A scheduled job that lacks SKYSIEVE_HOME must not replace a good backup with an empty one."""
    from skysieve.upkeep.copying import is_used

    if not is_used((home := user_home()).db):
        raise Refused(f"{home.path} has no accounts or datasets. Is SKYSIEVE_HOME set as you meant?")
    return home


COMMANDS = [backup, restore, verify, move_database]
