"""Importing downloaded projects, laid out as DeepStreaks keeps them.

PROJECT.json                  classes and datasets
PROJECT/DATASET.STAMP/        the images, or DATASET.STAMP.zip
PROJECT/DATASET.STAMP.json    the labels; the last in order of name counts
"""

import re
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, StringConstraints, ValidationError

from skysieve.core.errors import Conflict, Refused, Rejection
from skysieve.core.home import Home
from skysieve.core.validation import explain
from skysieve.items.sources import read_paths
from skysieve.kinds.projects import ZWICKYVERSE_ID, change_project
from skysieve.kinds.registry import kind_of
from skysieve.labels.services import program_voter
from skysieve.projects.models import Project
from skysieve.transfer.imports.services import Upload, import_upload
from skysieve.zwickyverse import ids

_Id = Annotated[str, StringConstraints(pattern=f"^{ZWICKYVERSE_ID}$")]


class DownloadedDataset(BaseModel):
    name: str = ""
    description: str = ""


class DownloadedProject(DownloadedDataset):
    classes: list[str]
    datasets: dict[_Id, DownloadedDataset]


class Imported(NamedTuple):
    summary: str
    rejections: list[Rejection]


def find_downloads(folder: Path) -> dict[Path, DownloadedProject]:
    """The project files in a folder, or in one folder that wraps it."""
    found = {}
    for path in sorted([*folder.glob("*.json"), *folder.glob("*/*.json")]):
        if re.fullmatch(ZWICKYVERSE_ID, path.stem):
            try:
                found[path] = DownloadedProject.model_validate_json(path.read_text("utf-8-sig", "replace"))
            except ValidationError as error:
                raise Refused(f"{path.name} is not a Zwickyverse project: {explain(error)}.") from None
    if not found:
        raise Refused(
            "There is no project file here, named with its 24-digit id and .json. "
            "For a classifications file alone, use `skysieve labels import`."
        )
    return found


def adopt_project(home: Home, path: Path, download: DownloadedProject) -> Project:
    """The project with the download's id, made if need be."""
    with home.db.write() as session:
        if project := ids.find_project(session, path.stem):
            # Every installation numbers its own projects from 1, so such an id may be another's.
            if int(path.stem, 16) == project.id and download.name != project.name:
                raise Conflict(
                    f"{path.stem} is the id of {project.name} here, and not of {download.name}. "
                    "Rename the file and its folder, with any other 24 hexadecimal digits."
                )
            return change_project(session, project, None, download.classes)
        name = download.name or f"zwickyverse {path.stem}"
        return ids.add_project(session, None, name, download.description, download.classes, path.stem)[0]


def import_datasets(
    home: Home, project: Project, path: Path, download: DownloadedProject
) -> Iterator[Imported]:
    """Each dataset has a voter of its own, so that a file with another label in another is a dispute."""
    for id_, described in download.datasets.items():
        title, parts = described.name or id_, sorted(path.with_suffix("").glob(f"{id_}.*"))
        tables = [part for part in parts if part.suffix == ".json"]
        images = [part for part in parts if part.is_dir()] or [
            part for part in parts if part.suffix == ".zip"
        ]
        if not images:
            yield Imported(
                "", [Rejection(title, f"its images are missing: there is no {path.stem}/{id_}.STAMP")]
            )
            continue
        with home.db.write() as session:
            dataset = ids.find_dataset(session, project, id_)
            dataset = dataset or ids.add_dataset(session, project, title, described.description, id_)[0]
            author = program_voter(session, f"zwickyverse/{id_}")
        files = (file for part in images for file in read_paths([part], kind_of(project)))
        try:
            with tables[-1].open("rb") if tables else nullcontext() as table:
                items, votes = import_upload(home, project, author, Upload(dataset.name, files, table))
        except Refused as error:
            yield Imported("", [Rejection(title, str(error))])
            continue
        summary = (
            f"{project.name}, {dataset.name}: {items.new} new, {items.known} known. {votes or 'No labels.'}"
        )
        yield Imported(summary, items.rejections + (votes.rejections if votes else []))
