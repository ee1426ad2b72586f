"""Scoring files as they are read, storing nothing."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skysieve.batching import on_every_core
from skysieve.ensembles.scoring import current_scorer
from skysieve.errors import Rejection
from skysieve.home import Home
from skysieve.items.ingest import read_chunks
from skysieve.items.sources import in_batches
from skysieve.kinds import kind_of
from skysieve.kinds.contract import File, name_of
from skysieve.projects.models import Project
from skysieve_ml.contract import Scores


class Scored(NamedTuple):
    names: list[str]
    scores: Scores
    rejections: list[Rejection]


def score_files(home: Home, project: Project, files: Iterable[File | Rejection]) -> Iterator[Scored]:
    """In the order given. Each thread decodes what it scores, since decoding is a third of the work."""
    kind, (_, scorer) = kind_of(project), current_scorer(home, project)

    def score(batch: list[File | Rejection]) -> list[Scored]:
        return [
            Scored(
                [name_of(record.path) for record in chunk.records],
                scorer.score([record.decoded for record in chunk.records]),
                chunk.rejections,
            )
            for chunk in read_chunks(kind, batch)
        ]

    for scored in on_every_core(score, in_batches(files)):
        yield from scored
