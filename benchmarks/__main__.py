"""Run the benchmarks, and print each figure beside its baseline and its target."""

import multiprocessing
import os
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
from benchmarks import report
from benchmarks.harness import Bench

# Each is a module with `measure(bench)`, which yields figures. Its docstring is their method.
NAMES = (
    "accuracy",
    "telescopes",
    "enrichment",
    "scoring",
    "paper",
    "own_classes",
    "samplers",
    "frames",
    "night",
    "workbench",
    "pages",
    "commands",
    "bulk",
    "orbits",
    "objects",
    "tracks",
    "growth",
    "turns",
    "ten_million",
    "faults",
)
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--data", type=FOLDER, help="The real data: a folder with ztf/, radio/ and orbits/.")
@click.option("--work", type=FOLDER, default=".benchmarks", help="Keeps inputs and results for later runs.")
@click.option("--scale", default=1.0, help="Shrinks the inputs, for a quick trial.")
@click.option("--page", type=Path, help="A Markdown file in which to replace these benchmarks' sections.")
def main(names: tuple[str, ...], data: Path | None, work: Path, scale: float, page: Path | None) -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each timed command would compile its imports
    work /= f"scale-{scale:g}"
    work.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in names or NAMES:
        result, start = work / f"{name}.md", time.monotonic()
        result.unlink(missing_ok=True)
        # A process each, so that none inherits another's memory or threads.
        with (
            tempfile.TemporaryDirectory(dir=work) as scratch,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            bench = Bench(work / "inputs", Path(scratch), page.parent if page else work, data, scale)
            try:
                result.write_text(process.submit(report.measured, name, bench).result())
            except Exception:
                traceback.print_exc()
                failed.append(name)
        print(f"{name} took {time.monotonic() - start:.0f} s", flush=True)
    if page:
        results = {name: work / f"{name}.md" for name in NAMES}
        sections = {name: path.read_text() if path.exists() else None for name, path in results.items()}
        page.write_text(report.page(page.read_text() if page.exists() else "", sections))
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
