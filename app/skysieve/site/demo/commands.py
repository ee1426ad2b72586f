import os
import secrets
import shutil
import tempfile
from pathlib import Path

import click

from skysieve.site.commands import host_option, port_option
from skysieve.site.terminal import progress_bar


@click.command()
@host_option
@port_option
def demo(host: str, port: int) -> None:
    """Serve a simulated night, orbits and galaxies from a home of its own, which is deleted at the end."""
    from skysieve.core.settings import Settings
    from skysieve.site.demo.filling import USER, fill
    from skysieve.site.installation import open_home
    from skysieve.site.server import listen, run_server

    listener = listen(host, port)
    folder, password, process = (
        Path(tempfile.mkdtemp(prefix="skysieve-demo-")),
        secrets.token_hex(6),
        os.getpid(),
    )
    try:
        home = open_home(Settings(home=folder, database_url=None, storage_url=None))
        click.echo("Simulating and scoring a night...")
        with progress_bar() as progress:
            fill(home, password, progress)
        click.echo(f"Username: {USER}\nPassword: {password}")
        run_server(home, listener)
    finally:
        if os.getpid() == process:  # gunicorn's forked workers leave through here too
            shutil.rmtree(folder)


COMMANDS = [demo]
