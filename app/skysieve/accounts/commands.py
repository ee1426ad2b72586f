import sys

import click

from skysieve.site.terminal import user_home

password_stdin_option = click.option(
    "--password-stdin", is_flag=True, help="Read the password from standard input, instead of asking."
)


@click.group()
def user() -> None:
    """Manage accounts."""


@user.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["scanner", "lead", "admin"]), default="scanner", show_default=True)
@password_stdin_option
def add(name: str, role: str, password_stdin: bool) -> None:
    """Add an account to both default projects."""
    from skysieve.kinds.projects import enrol

    secret = _read_password(password_stdin)
    with user_home().db.write() as session:
        added = enrol(session, name, secret, role)
    click.echo(f"Added {added.name} as {role}.")


@user.command()
@click.argument("name")
@password_stdin_option
def password(name: str, password_stdin: bool) -> None:
    """Set a new password, which ends the user's logins."""
    from skysieve.accounts.services import set_password

    secret = _read_password(password_stdin)
    with user_home().db.write() as session:
        set_password(session, name, secret)
    click.echo(f"Changed the password of {name}.")


@click.group()
def token() -> None:
    """Manage API tokens."""


@token.command()
@click.argument("name")
def create(name: str) -> None:
    """Print a new API token that acts as the user NAME."""
    from skysieve.accounts.services import create_token, get_user

    with user_home().db.write() as session:
        secret = create_token(session, get_user(session, name))
    click.echo(secret)


def _read_password(from_stdin: bool) -> str:
    if from_stdin:
        return sys.stdin.readline().rstrip("\r\n")
    return str(click.prompt("Password", hide_input=True, confirmation_prompt=True))


COMMANDS = [user, token]
