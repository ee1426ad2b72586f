"""A PostgreSQL for one benchmark, with Debian's programs and its own default settings. It needs root."""

import glob
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path


@contextmanager
def postgresql(data: Path | None = None, *settings: str) -> Iterator[tuple[str, Callable[[], None]]]:
    """The URL of a server that listens only in a folder of its own, and a function that crashes it.

    Its databases are thrown away, unless they are in `data`. The user `postgres` must be able to reach that.
    """
    programs = max(glob.glob("/usr/lib/postgresql/*/bin"))
    with tempfile.TemporaryDirectory() as folder:
        data = data or Path(folder, "data")
        data.mkdir(exist_ok=True)
        for each in (folder, data):
            shutil.chown(each, "postgres")

        def run(program: str, *arguments: str) -> None:
            command = [f"{programs}/{program}", "-D", str(data), *arguments]
            subprocess.run(command, user="postgres", cwd=folder, check=True, stdout=subprocess.DEVNULL)

        options = " ".join(f"-c {setting}" for setting in ("listen_addresses=''", *settings))
        control = partial(run, "pg_ctl", "-l", "log", "-w", "-t", "600", "-o", f"{options} -k {folder}")
        if not any(data.iterdir()):
            run("initdb", "--auth", "trust", "--encoding", "UTF8", "--no-sync")
        control("start")
        try:
            yield (
                f"postgresql://postgres@/postgres?host={folder}",
                partial(control, "-m", "immediate", "restart"),
            )
        finally:
            control("-m", "fast", "stop")
