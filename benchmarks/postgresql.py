"""A PostgreSQL for one benchmark, with Debian's programs and its own default settings. It needs root."""

import glob
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial


@contextmanager
def postgresql() -> Iterator[tuple[str, Callable[[], None]]]:
    """The URL of a server that listens only in a folder of its own, and a function that crashes it."""
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"))
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, "postgres")

        def run(program: str, *arguments: str) -> None:
            command = [f"{programs}/{program}", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user="postgres", cwd=folder, check=True, stdout=subprocess.DEVNULL)

        control = partial(run, "pg_ctl", "-l", "log", "-w", "-o", f"-c listen_addresses='' -k {folder}")
        run("initdb", "--auth", "trust", "--encoding", "UTF8", "--no-sync")
        control("start")
        try:
            yield (
                f"postgresql://postgres@/postgres?host={folder}",
                partial(control, "-m", "immediate", "restart"),
            )
        finally:
            control("-m", "immediate", "stop")
