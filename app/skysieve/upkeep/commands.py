from __future__ import annotations

from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from skysieve.core.errors import Refused
from skysieve.site.terminal import progress_bar, user_home, user_settings

if TYPE_CHECKING:
    from skysieve.core.home import Home


@click.command()
@click.argument("target")
def backup(target: str) -> None:
    """Save the whole home to a tar file, or what is new to a folder or bucket. SkySieve may keep running.

    A TARGET that ends in / or is a folder already is a folder, and s3://BUCKET/PREFIX is a bucket.
    """
    from skysieve.upkeep.backups.making import back_up

    if target == "-":
        raise Refused("A backup goes to a file, not to standard output.")
    with progress_bar() as progress:
        made = back_up(_used_home(), target, progress)
    _fail_on(
        made.damage,
        f"All but the damage listed above was backed up to {made.place}, and no earlier backup was replaced. "
        "Mend it with skysieve verify --repair-from BACKUP, or by sending the files again.",
    )
    click.echo(f"Backed up to {target}. Packs copied: {made.packs_copied:,}.")


@click.command()
@click.argument("source")
def restore(source: str) -> None:
    """Fill an empty home from a backup: a tar file, a folder or a bucket."""
    from skysieve.core.home import Home
    from skysieve.upkeep.backups import restoring

    home = Home(user_settings())
    with progress_bar() as progress:
        damage = restoring.restore(home, source, progress)
    _fail_on(damage, f"Restored {source} into {home.path}, except for the damage listed above.")
    click.echo(f"Restored {source} into {home.path}.")


@click.command()
@click.option("--repair-from", "source", metavar="BACKUP", help="Mend what is damaged from this backup.")
def verify(source: str | None) -> None:
    """Check every pack against the database, and that every ensemble loads."""
    from skysieve.upkeep.backups.reading import open_backup
    from skysieve.upkeep.backups.repairing import repair
    from skysieve.upkeep.verifying import find_damage

    home = _used_home()
    # The backup is opened first, so that a mistyped name does not waste the check.
    with open_backup(source) if source else nullcontext() as backup, progress_bar() as progress:
        found = find_damage(home, progress)
        if backup and found.problems:
            before, found = found, repair(home, backup, found)
            items, ensembles = (
                len(before.contents) - len(found.contents),
                len(before.ensembles) - len(found.ensembles),
            )
            click.echo(f"Mended {items:,} items and {ensembles:,} ensembles from {source}.")
    _fail_on(found.lines, f"Problems found: {found.problems:,}, listed above.")
    click.echo("Everything is whole.")


def _fail_on(lines: list[str], summary: str) -> None:
    for line in lines:
        click.echo(line, err=True)
    if lines:
        raise Refused(summary)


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
