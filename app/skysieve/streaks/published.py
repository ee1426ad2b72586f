"""Bringing in the DeepStreaks authors' models as a version, by way of a job like a retrain."""

import re
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Done
from skysieve.jobs.services import claim_for_command, queue
from skysieve.kinds.contract import name_of
from skysieve.projects.models import Project
from skysieve.streaks.kind import require_streaks
from skysieve.training.retraining import TrainingRequest, train_task
from skysieve_ml.contract import Progress
from skysieve_ml.streaks.recipes import ARCHITECTURE_SUFFIX, WEIGHTS_SUFFIX

_MAX_BYTES = {ARCHITECTURE_SUFFIX: 4 << 20, WEIGHTS_SUFFIX: 512 << 20}
_NAME = re.compile(rf"(\w[\w.-]{{0,150}})({'|'.join(map(re.escape, _MAX_BYTES))})", re.ASCII)


def _store_models(home: Home, project: Project, files: Iterable[tuple[str, IO[bytes]]]) -> str:
    """Put pairs of model files where any worker can read them, and return the stored folder's name."""
    require_streaks(project)
    stems = set()
    with tempfile.TemporaryDirectory(dir=home.path) as scratch:
        folder = Path(scratch)
        for path, stream in files:
            if not (name := _NAME.fullmatch(name_of(path))):
                raise Refused(
                    f"{path} is not named like MODEL{ARCHITECTURE_SUFFIX} or MODEL{WEIGHTS_SUFFIX}."
                )
            if stream.seek(0, 2) > (limit := _MAX_BYTES[name[2]]):
                raise Refused(f"{path} is over the limit of {limit >> 20} MiB.")
            if (folder / name[0]).exists():
                raise Refused(f"{name[0]} is given twice.")
            stream.seek(0)
            with (folder / name[0]).open("wb") as copy:
                shutil.copyfileobj(stream, copy)
            stems.add(name[1])
        if not stems:
            raise Refused(f"There are no models. Each is a {ARCHITECTURE_SUFFIX} with its {WEIGHTS_SUFFIX}.")
        for needed in sorted(stem + suffix for stem in stems for suffix in _MAX_BYTES):
            if not (folder / needed).exists():
                raise Refused(f"{needed} is missing: each model needs both its files.")
        return home.storage.write_ensemble(folder)


def queue_import(
    home: Home, project: Project, files: Iterable[tuple[str, IO[bytes]]], *, in_command: bool = False
) -> Job:
    settings = {
        "recipe": "paper",
        "completeness": TrainingRequest().completeness,
        "seed": 0,
        "imported": _store_models(home, project, files),
    }
    with home.db.write() as session:
        job = queue(session, project, "import_models", "Import models", **settings)
        if in_command:
            claim_for_command(job)
    return job


def import_task(home: Home, project: Project, job: Job, progress: Progress) -> Done:
    try:
        return train_task(home, project, job, progress)
    finally:
        for path in home.storage.sizes(f"ensembles/{job.arguments['imported']}"):
            home.storage.delete(path)
