from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from skysieve.site.terminal import open_project, user_home

if TYPE_CHECKING:
    from skysieve.projects.models import Project


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option("--description"),
        click.option("--pixel-scale", metavar="ARCSEC", help="The width of one pixel on the sky."),
        click.option("--seeing", metavar="ARCSEC", help="A star's usual full width at half maximum."),
        click.option("--station", metavar="CODE", help="The Minor Planet Center's observatory code."),
        click.option("--lead", "leads", metavar="USER", multiple=True, help="Make this user a lead of it."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.group()
def project() -> None:
    """Make and change projects."""


@project.command()
@click.argument("name")
@click.option("--kind", help="streaks, for another telescope.")
@click.option("--classes", default="", metavar="A,B,C", help="The classes of a project of your own images.")
@click.option("--multiple", is_flag=True, help="An image may have several classes, or none.")
@_shared_options
def create(
    name: str,
    kind: str | None,
    classes: str,
    multiple: bool,
    description: str | None,
    leads: tuple[str, ...],
    **settings: str | None,
) -> None:
    """Make a project for another telescope's streaks, or one with classes of its own."""
    from skysieve.projects.services import set_member
    from skysieve.training.project_setup import NewProject, start_project

    home = user_home()
    new = NewProject(name, description or "", kind, _split(classes), multiple, _given(settings))
    with home.db.write() as session:
        made = start_project(home, session, None, new)
        for lead in leads:
            set_member(session, made, lead, "lead")
    click.echo(f"Made {_described(made)}")
    if not leads:
        click.echo("Only admins see it on the site, until it is given a lead with `project set --lead USER`.")


@project.command("set")
@click.argument("name")
@click.option("--classes", default="", metavar="A,B,C", help="Classes to add. None is ever removed.")
@_shared_options
def change(
    name: str, classes: str, description: str | None, leads: tuple[str, ...], **settings: str | None
) -> None:
    """Change a project, and print what it now is. An empty value, as in --seeing '', clears a setting."""
    from skysieve.kinds.projects import change_project
    from skysieve.projects.services import set_member
    from skysieve.site.jobs_here import score_unless_a_worker_will
    from skysieve.training.project_setup import change_settings

    home, found = open_project(name)
    with home.db.write() as session:
        found = change_project(session, found, description, _split(classes))
        rescore = change_settings(home, session, found, _given(settings))
        for lead in leads:
            set_member(session, found, lead, "lead")
    click.echo(_described(found))
    if rescore:
        score_unless_a_worker_will(home, found)


def _split(classes: str) -> list[str]:
    return [name for name in classes.split(",") if name.strip()]


def _given(settings: dict[str, str | None]) -> dict[str, str | None]:
    return {name: value or None for name, value in settings.items() if value is not None}


def _described(found: Project) -> str:
    from skysieve.kinds.registry import kind_of
    from skysieve.projects.vocabulary import classes_of

    kind = kind_of(found)
    facts = [f"{name.replace('_', ' ')} {value}" for name, value in kind.settings if value is not None]
    if not kind.questions:
        facts.append(f"classes {', '.join(classes_of(found.taxonomy))}")
    return "; ".join([f"{found.name}, a project of {kind.title}", *facts]) + "."


COMMANDS = [project]
