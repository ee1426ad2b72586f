import click

from skysieve.terminal import user_home

host_option = click.option("--host", default="127.0.0.1", show_default=True)
port_option = click.option(
    "--port", default=8000, type=click.IntRange(0, 65535), show_default=True, help="0 takes any free port."
)


@click.command()
@host_option
@port_option
@click.option("--no-worker", is_flag=True, help="Serve only, where workers run elsewhere.")
def serve(host: str, port: int, no_worker: bool) -> None:
    """Run the web app and one worker."""
    from skysieve.web.server import listen, run_server

    run_server(user_home(), listen(host, port), with_worker=not no_worker)


COMMANDS = [serve]
