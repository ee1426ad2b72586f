"""Upload, import and export over HTTP on SQLite, beside Label Studio's measured rates.

python -m benchmarks.bulk prepare FOLDER     # a 2.5 GB archive, and a home that holds 10^6 items
python -m benchmarks.bulk run FOLDER [--full] [--no-worker]
"""

import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import click

from skysieve.accounts.services import create_token
from skysieve.batching import chunked
from skysieve.database import insert_rows
from skysieve.installation import open_home
from skysieve.items.models import Entry, Item
from skysieve.items.services import ensure_dataset
from skysieve.labels.services import open_submission, record
from skysieve.projects.services import enrol, get_project
from skysieve.settings import Settings
from skysieve_client import Client
from skysieve_ml.streaks import simulate

# Label Studio Community 1.23.2 on SQLite, a second, on the same two cores.
LABEL_STUDIO = {"upload": 500, "import": 1600, "export": 1000}
ARCHIVED, LOOSE, STORED, STORED_LABELS = 100_000, 30_000, 1_000_000, 100_000
BATCH_SIZES = (5000, 1000, 100)

folder_argument = click.argument("folder", type=click.Path(file_okay=False, path_type=Path))


@click.group()
def main() -> None:
    pass


@main.command()
@folder_argument
def prepare(folder: Path) -> None:
    """Make the inputs: 300 simulated cutouts, repeated with a serial number that makes each file new."""
    jpegs = [cutout.jpeg for cutout in simulate.night(300, seed=1, asteroids=0.01)]
    files = (
        (f"strkid{number:016d}_pid{500_000_000_000 + number // 50 * 10_000}_scimref.jpg", number)
        for number in range(ARCHIVED + LOOSE)
    )
    for size in BATCH_SIZES:
        (folder / f"by-{size}").mkdir(parents=True)
    with tarfile.open(folder / "night.tar", "w") as archive, (folder / "labels.csv").open("w") as table:
        print("name,rb,sl,kd", file=table)
        for name, number in files:
            content = jpegs[number % len(jpegs)] + str(number).encode()
            if number >= ARCHIVED:
                (folder / f"by-{BATCH_SIZES[number % len(BATCH_SIZES)]}" / name).write_bytes(content)
                continue
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
            print(name, "bogus,,ditch" if number % 10 else "real,short,keep", sep=",", file=table)
    _fill(folder / "full")


def _fill(path: Path) -> None:
    """Rows alone, since nothing that is measured reads the pixels of what was stored before."""
    home = open_home(Settings(home=path, database_url=None))
    with home.db.write() as session:
        project, author = get_project(session, "streaks"), enrol(session, "earlier", "password", "lead")
        dataset = ensure_dataset(session, project, "earlier")
        dataset.size = STORED
        item = {"project_id": project.id, "split": "train", "pack_offset": 0, "size": 0, "checksum": 0}
        item |= {"edition": 0, "meta": {}}
        submission = open_submission(session, project, author, "earlier", "import")
        for ids in chunked(range(1, STORED + 1), 10_000):
            keys = {id_: os.urandom(16).hex() for id_ in ids}
            names = {id_: f"strkid{id_:016d}_pid400000000000_scimref.jpg" for id_ in ids}
            insert_rows(session, Item, [{"id": n, "key": k, "group_key": k, **item} for n, k in keys.items()])
            entries = [{"item_id": id_, "path": name, "name": name} for id_, name in names.items()]
            insert_rows(session, Entry, [{"dataset_id": dataset.id, **entry} for entry in entries])
            labelled = ids[:: STORED // STORED_LABELS]
            record(session, project, submission, dict.fromkeys(labelled, frozenset(["bogus"])))
    home.db.engine.dispose()


@main.command()
@folder_argument
@click.option("--full", is_flag=True, help="Start from the home that holds 10^6 items.")
@click.option("--no-worker", is_flag=True, help="Leave out the scoring that otherwise shares the cores.")
def run(folder: Path, full: bool, no_worker: bool) -> None:
    path = folder / "home"
    shutil.rmtree(path, ignore_errors=True)
    if full:
        shutil.copytree(folder / "full", path)
    home = open_home(Settings(home=path, database_url=None))
    with home.db.write() as session:
        token = create_token(session, enrol(session, "lead", "password", "lead"))
    os.sync()
    with _served(home.settings, no_worker) as (url, server), Client(url, token) as sky:

        def export() -> int:
            sky.download("labels.csv", to=path / "out.csv")
            return (path / "out.csv").read_bytes().count(b"\n") - 1

        def upload(name: str, batch_size: int = 1) -> int:
            return sky.upload(name, folder / name, batch_size=batch_size).new

        memory = _watch_memory(server)
        for files in BATCH_SIZES:
            _measure("upload", f"{files:,} files a request", partial(upload, f"by-{files}", files))
        size = f"one archive of {(folder / 'night.tar').stat().st_size / 1e9:.1f} GB"
        _measure("upload", size, partial(upload, "night.tar"))
        _measure(
            "import",
            "labels",
            lambda: sky.upload("night.tar", labels=folder / "labels.csv").labels["changed"],
        )
        _measure("export", "labels", export)
        print(f"Peak memory of all the server's processes together: {max(memory):,} MB")
    shutil.rmtree(path)


@contextmanager
def _served(settings: Settings, no_worker: bool) -> Iterator[tuple[str, int]]:
    command = [sys.executable, "-m", "skysieve", "serve", "--port", "0", *["--no-worker"] * no_worker]
    environment = os.environ | settings.as_environment()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stdout or () if (found := re.search(r"http://\S+", line)))
            time.sleep(5)  # for the worker to finish starting
            yield url, server.pid
        finally:
            server.terminate()


def _measure(step: str, what: str, work: Callable[[], int]) -> None:
    start = time.perf_counter()
    count = work()
    rate = count / (time.perf_counter() - start)
    print(f"{step}, {what}: {count:,} at {rate:,.0f} a second, {rate / LABEL_STUDIO[step]:.1f}x Label Studio")


def _watch_memory(server: int) -> list[int]:
    """A list that gains a sample each second: proportional set sizes, so that shared pages count once."""
    samples: list[int] = []

    def sample() -> None:
        with suppress(OSError):
            while True:
                pids = [server, *Path(f"/proc/{server}/task/{server}/children").read_text().split()]
                usage = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
                samples.append(
                    sum(map(int, re.findall(r"^Pss:\s*(\d+)", usage, re.MULTILINE))) * 1024 // 10**6
                )
                time.sleep(1)

    threading.Thread(target=sample, daemon=True).start()
    return samples


if __name__ == "__main__":
    main()
