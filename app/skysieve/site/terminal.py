"""What commands share: the project option, the home, progress and output.

Commands import their services when they run, so that `--help` does not wait for SQLAlchemy and NumPy.
"""

from __future__ import annotations

import logging
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from skysieve.core.errors import Refused, Rejection

if TYPE_CHECKING:
    from skysieve.core.home import Home
    from skysieve.core.settings import Settings
    from skysieve.items.notes import Notes
    from skysieve.kinds.contract import File
    from skysieve.projects.models import Project
    from skysieve_ml.contract import Progress

# Set in click's `meta` when a command was not told its project.
PROJECT_ASSUMED = "skysieve.project_assumed"


class _CommandsPath(click.Path):
    """A path that a command reads or writes. No file may be both, in whichever order they are given."""

    def convert(
        self, value: str | os.PathLike[str], param: click.Parameter | None, ctx: click.Context | None
    ) -> Path:
        super().convert(value, param, ctx)
        path = Path(value)
        if ctx and path.is_file():
            written, file = ctx.meta.setdefault("skysieve.written", {}), path.stat()
            if written.setdefault((file.st_dev, file.st_ino), self.writable) != self.writable:
                raise Refused(f"{path} is an input, which the output would destroy. Choose another --out.")
        return path


class OutputFile(_CommandsPath):
    """Checked before the work starts, so that a mistyped folder does not waste it."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, writable=True, allow_dash=True)

    def convert(
        self, value: str | os.PathLike[str], param: click.Parameter | None, ctx: click.Context | None
    ) -> Path:
        if not Path(value).parent.is_dir():
            self.fail(f"The folder {Path(value).parent} does not exist.", param, ctx)
        return super().convert(value, param, ctx)


def _note_if_assumed(ctx: click.Context, param: click.Parameter, name: str) -> str:
    ctx.meta[PROJECT_ASSUMED] = ctx.get_parameter_source("project_name") is ParameterSource.DEFAULT
    return name


_BACKGROUND = 10

project_option = click.option(
    "--project", "project_name", default="streaks", show_default=True, callback=_note_if_assumed
)
paths_argument = click.argument("paths", nargs=-1, required=True, type=_CommandsPath(exists=True))
INPUT_FILE = _CommandsPath(exists=True, dir_okay=False)


def user_settings() -> Settings:
    from pydantic import ValidationError

    from skysieve.core.settings import Settings

    try:
        return Settings()
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ")
        raise Refused(f"SKYSIEVE_{str(problem['loc'][0]).upper()}: {reason}") from None


def user_home() -> Home:
    from skysieve.site.installation import open_home

    return open_home(user_settings())


def open_project(name: str) -> tuple[Home, Project]:
    from skysieve.projects.services import get_project

    home = user_home()
    with home.db.read() as session:
        return home, get_project(session, name)


def start_logging(home: Home) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s [%(process)d] %(message)s")
    logging.getLogger("skysieve").setLevel(home.settings.log_level)


def give_way() -> None:
    """Let a server on this machine answer scanners and uploads first. Later threads inherit this."""
    os.nice(max(_BACKGROUND - os.nice(0), 0))


def stop_signal() -> threading.Event:
    """An event that Ctrl-C or SIGTERM sets, for a command that runs until it is told to stop."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread: the handler may interrupt `stop.wait` while that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on standard error, drawn only on a terminal."""
    from tqdm import tqdm

    with tqdm(total=1.0, disable=None, leave=False, bar_format="{percentage:3.0f}%|{bar:20}| {desc}") as bar:

        def show(share: float, message: str) -> None:
            bar.set_description_str(message, refresh=False)
            bar.update(share - bar.n)

        yield show


def read_counted(
    paths: Sequence[Path], project: Project, *, leave_out: Path | None, unit: str = "files"
) -> Iterable[File | Rejection]:
    """The files under the paths, counted on a terminal as they are read."""
    from tqdm import tqdm

    from skysieve.items.sources import read_paths
    from skysieve.kinds.registry import kind_of

    return tqdm(read_paths(paths, kind_of(project), leave_out), unit=f" {unit}", disable=None, leave=False)


def write_output(path: Path, chunks: Iterable[str]) -> None:
    """Write text to a file or `-`, only once it is complete: a failure leaves an earlier file as it was."""
    with tempfile.TemporaryFile() as complete:
        complete.writelines(chunk.encode() for chunk in chunks)
        complete.seek(0)
        with click.open_file(path, "wb") as out:
            shutil.copyfileobj(complete, out)


def report_notes(notes: Notes) -> None:
    for remark in notes.remarks:
        click.echo(remark, err=True)


def report_rejections(rejections: Sequence[Rejection]) -> None:
    """Name each thing that was left out, and end the command with a failure if there was any."""
    for rejection in rejections:
        click.echo(f"{rejection.name}: {rejection.reason}", err=True)
    if rejections:
        raise Refused("What is listed just above was left out. Everything else was done.")
