import os

import click

from skysieve.site.terminal import give_way, start_logging, stop_signal, user_home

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
    from skysieve.site.server import listen, run_server

    run_server(user_home(), listen(host, port), with_worker=not no_worker)


@click.command()
@click.option("--parent", type=int, hidden=True, help="End when this process does.")
@click.option(
    "--queue",
    "queues",
    multiple=True,
    type=click.Choice(["live", "cpu", "gpu"]),
    help="Take only these: live scoring, long work on the CPU, or training.  [default: all]",
)
def worker(parent: int | None, queues: tuple[str, ...]) -> None:
    """Run a further worker for scoring and training."""
    stop = stop_signal()

    from skysieve.site.worker import work

    home = user_home()
    start_logging(home)
    give_way()
    work(home, stop, queues, parent)
    os._exit(0)  # a normal exit would wait for a training run; DBOS resumes it at the next start


COMMANDS = [serve, worker]
