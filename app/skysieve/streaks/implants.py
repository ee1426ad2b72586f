"""A labelled dataset of synthetic streaks in the project's own bogus cutouts, as training makes them."""

import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.core.batching import chunked
from skysieve.core.errors import Conflict, Refused
from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.items.contents import find_stored, store_contents
from skysieve.items.models import Item
from skysieve.items.services import find_dataset
from skysieve.items.storing import write_pack
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.kinds.contract import File, Record
from skysieve.kinds.exposures import split_key
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve.streaks.kind import optics_of, require_streaks
from skysieve.training.snapshots import TrainingSet, freeze, gather
from skysieve.transfer.imports.services import Upload, import_upload
from skysieve_ml.contract import Progress
from skysieve_ml.imaging import fits_files, images
from skysieve_ml.imaging.headers import Header
from skysieve_ml.imaging.rendering import GREY_PER_SIGMA, SKY, Grey
from skysieve_ml.streaks import examples, training_data
from skysieve_ml.streaks.categories import CLASSES, QUESTIONS, WORDS, Category
from skysieve_ml.streaks.optics import SEEING_CARD
from skysieve_ml.streaks.simulate.copies import to_jpeg
from skysieve_ml.streaks.stamps import USUAL_SEEING_PX

_MAX_BACKGROUNDS = 2000


class ImplantRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    dataset: str
    count: int = Field(default=200, ge=1, le=10_000)
    seed: int = Field(default=0, ge=0, lt=2**31)


def queue_implants(session: Session, project: Project, author: User, request: ImplantRequest) -> Job:
    require_streaks(project)
    if find_dataset(session, project, request.dataset):
        raise Conflict(
            f"There is already a dataset called {request.dataset}. Implants need one of their own."
        )
    return queue(session, project, "implant", "Make implants", author_id=author.id, **request.model_dump())


def implant_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    kind, settings = kind_of(project), job.arguments
    rng = np.random.default_rng(settings["seed"])
    labelled = gather(home, project, settings["seed"]).labelled
    bogus = [example for example in labelled if "bogus" in example.words and example.split != "test"]
    bogus = examples.sample(bogus, _MAX_BACKGROUNDS, rng)
    decoded = ((each.id, images.unmarked(kind.decode(each.read()))) for each in bogus)
    backgrounds = [(id_, image) for id_, image in decoded if training_data.takes_implants(image)]
    if not backgrounds:
        raise Refused(
            "Implants need cutouts that are labelled bogus, as the pipeline made them. There are none."
        )
    # Training will see them through their implants, so their datasets must never become test-only.
    freeze(home, project, TrainingSet(bogus, [], "implants"))
    with home.db.read() as session:
        author = session.get_one(User, settings["author_id"])
        query = sa.select(Item.id, Item.key, Item.group).where(Item.id.in_(id_ for id_, _ in backgrounds))
        groups = {id_: split_key(key, group) for id_, key, group in session.execute(query)}

    records: list[Record] = []
    answers = []
    while len(records) < settings["count"]:
        progress(len(records) / settings["count"], "Implanting streaks")
        background_id, background = backgrounds[rng.integers(len(backgrounds))]
        image, category = training_data.implant_any(background, rng)
        if category != Category.NO_STREAK:
            file = _as_file(f"implant_{len(records) + 1:05}", image, project)
            record = next(kind.read(file))
            assert isinstance(record, Record)
            name, meta = file.path, record.meta | {"implanted_in": background_id}
            records.append(replace(record, group=groups[background_id], meta=meta, decoded=None))
            answers.append(
                [name, *("".join(WORDS[category].intersection(CLASSES[each])) for each in QUESTIONS)]
            )

    for chunk in chunked(records):
        _store_in_their_groups(home, project, chunk)
    table = io.BytesIO("".join(write_table(["name", *QUESTIONS], answers)).encode())
    files = (File(record.path, record.content) for record in records)
    import_upload(home, project, author, Upload(settings["dataset"], files, table))
    return f"Made {len(records):,} labelled implants in {settings['dataset']}."


def _as_file(stem: str, stamp: Grey, project: Project) -> File:
    """Another telescope's stamp is already resampled, so it says so in a header, or it would be again."""
    if optics_of(project).seeing_px is None:
        return File(f"{stem}.jpg", to_jpeg(stamp))
    header = Header().changed({SEEING_CARD: USUAL_SEEING_PX})
    sigmas = (SKY - stamp.astype(np.float32)) / GREY_PER_SIGMA
    return File(f"{stem}.fits", fits_files.write({"SCIENCE": sigmas}, header, bottom_up=False))


def _store_in_their_groups(home: Home, project: Project, records: Sequence[Record]) -> None:
    """Left to the import, each would be a group of its own, and need not share its background's split."""
    if packed := write_pack(home, project, records):
        with home.db.write() as session:
            store_contents(session, project, records, packed, find_stored(session, project, records))
