"""Every candidate in some frames, with its measurements and its score."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from skysieve.core.batching import on_every_core
from skysieve.core.errors import Rejection
from skysieve.core.home import Home
from skysieve.core.spreadsheets import write_table
from skysieve.ensembles.scoring import current_scorer
from skysieve.ensembles.services import current_ensemble, require_networks
from skysieve.items.notes import Notes
from skysieve.items.sources import size_of
from skysieve.kinds.contract import File, Note, Record, name_of
from skysieve.kinds.images import read_images
from skysieve.projects.models import Project
from skysieve.streaks.kind import cutouts_of, require_streaks
from skysieve.streaks.reading import frame_of
from skysieve_ml.contract import Scores
from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.streaks.finding.scoring import score_with

Score = Callable[[Sequence[Grey]], Scores]

_SCORING_LIMIT_S = 300


class Candidate(BaseModel):
    frame: str = Field(description="The file's name, followed in a mosaic by the extension's number.")
    x1: float = Field(description="The column of one end. Pixels count from 0, in the file's own order.")
    y1: float
    x2: float
    y2: float
    ra1: float | None = Field(default=None, description="In degrees, ICRS. Null without a WCS.")
    dec1: float | None = None
    ra2: float | None = None
    dec2: float | None = None
    start_mjd: float | None = Field(default=None, description="In UTC. Null where the header is unclear.")
    end_mjd: float | None = None
    snr: float
    kd: float
    plausible: int


@dataclass
class Findings:
    files: int = 0
    candidates: list[Candidate] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)

    def table(self) -> Iterator[str]:
        rows = (list(candidate.model_dump().values()) for candidate in self.candidates)
        return write_table(list(Candidate.model_fields), rows)


def scoring_here(home: Home, project: Project) -> Score:
    require_streaks(project)
    return current_scorer(home, project)[1].score


@contextmanager
def scoring_apart(home: Home, project: Project) -> Iterator[Score]:
    """Score in a process of its own, for the web process, which must not load the networks' runtime."""
    require_streaks(project)
    with home.db.read() as session:
        folder = home.storage.ensemble_folder(require_networks(current_ensemble(session, project)).folder)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        yield lambda stamps: process.submit(score_with, folder, stamps).result(_SCORING_LIMIT_S)


def find_streaks(project: Project, files: Iterable[File | Rejection], score: Score) -> Findings:
    """In the files' order, and within a frame the brightest first. Any image counts as a frame here."""
    reader = cutouts_of(project).reader

    def search(file: File | Rejection) -> list[Candidate | Note | Rejection]:
        contents = [file] if isinstance(file, Rejection) else list(read_images(file, reader.read_frame))
        records = [each for each in contents if isinstance(each, Record)]
        scores = score([record.decoded for record in records])
        candidates = [
            Candidate(frame=name_of(frame_of(record.path)), kd=round(kd, 6), plausible=passed, **record.meta)
            for record, kd, passed in zip(
                records, scores.questions["kd"].tolist(), scores.passed.tolist(), strict=True
            )
        ]
        return [*candidates, *(each for each in contents if not isinstance(each, Record))]

    findings = Findings()
    for found in on_every_core(search, files, size_of):
        findings.files += 1
        findings.candidates += (each for each in found if isinstance(each, Candidate))
        findings.rejections += (each for each in found if isinstance(each, Rejection))
        findings.notes.add(each for each in found if isinstance(each, Note))
    return findings
