from pathlib import Path

import click

from skysieve.errors import Refused
from skysieve.terminal import INPUT_FILE, OutputFile, progress_bar, user_home


@click.command()
@click.argument("file", type=OutputFile())
def backup(file: Path) -> None:
    """Write everything in the home to one file. SkySieve may keep running."""
    from skysieve.upkeep.backups import back_up

    with progress_bar() as progress:
        back_up(user_home(), file.resolve(), progress)
    click.echo(f"Backed up to {file}.")


@click.command()
@click.argument("file", type=INPUT_FILE)
def restore(file: Path) -> None:
    """Fill an empty home from a backup."""
    from skysieve.home import Home
    from skysieve.settings import Settings
    from skysieve.upkeep import backups

    home = Home(Settings())
    with progress_bar() as progress:
        backups.restore(home, file, progress)
    click.echo(f"Restored {file} into {home.path}.")


@click.command()
def verify() -> None:
    """Check every pack against the database, and that every ensemble loads."""
    from skysieve.upkeep.verifying import find_damage

    with progress_bar() as progress:
        damage = list(find_damage(user_home(), progress))
    for line in damage:
        click.echo(line, err=True)
    if damage:
        raise Refused(f"Found {len(damage)} problems, listed above.")
    click.echo("Everything is whole.")


@click.command("move-database")
@click.argument("url")
def move_database(url: str) -> None:
    """Copy the database into the empty PostgreSQL database at URL. Stop SkySieve first."""
    from skysieve.database import Database
    from skysieve.jobs.services import count_workers
    from skysieve.upkeep.copying import copy_database

    home = user_home()
    with home.db.read() as session, progress_bar() as progress:
        if count_workers(session):
            raise Refused("Stop SkySieve first: a worker is running, and its work would be left behind.")
        if (target := Database(url)).url == home.db.url:
            raise Refused("That is the database in use.")
        copy_database(home.db, target, progress)
    click.echo("Copied. Set SKYSIEVE_DATABASE_URL to that address before you start SkySieve again.")


COMMANDS = [backup, restore, verify, move_database]
