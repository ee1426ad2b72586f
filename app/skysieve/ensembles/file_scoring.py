"""Scoring files as they are read, storing nothing."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from skysieve.core.batching import on_every_core
from skysieve.core.errors import Rejection
from skysieve.core.home import Home
from skysieve.ensembles.scoring import current_scorer
from skysieve.items.reading import in_chunks, open_file
from skysieve.items.sources import bytes_in, in_batches
from skysieve.kinds.contract import File, name_of
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve_ml.contract import Scores


class ScoredFiles(NamedTuple):
    names: list[str]
    scores: Scores
    rejections: list[Rejection]


def score_files(home: Home, project: Project, files: Iterable[File | Rejection]) -> Iterator[ScoredFiles]:
    """In the order given. Each thread decodes what it scores, since decoding is a third of the work."""
    kind, (_, scorer) = kind_of(project), current_scorer(home, project)

    def score(batch: list[File | Rejection]) -> list[ScoredFiles]:
        return [
            ScoredFiles(
                [name_of(record.path) for record in chunk.records],
                scorer.score([record.decoded for record in chunk.records]),
                chunk.rejections,
            )
            for chunk in in_chunks((open_file(kind, file) for file in batch), for_scoring=True)
        ]

    for scored in on_every_core(score, in_batches(files), bytes_in):
        yield from scored
