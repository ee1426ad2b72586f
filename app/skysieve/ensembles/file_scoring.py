"""Scoring files as they are read, storing nothing."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysieve.core.batching import chunked
from skysieve.core.errors import Rejection
from skysieve.core.home import Home
from skysieve.ensembles.scoring import current_scorer
from skysieve.items.reading import Opened, open_batches
from skysieve.kinds.contract import Content, File, Kind, Note, Record, name_of
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve_ml.contract import Scorer, Scores


class ScoredFiles(NamedTuple):
    names: list[str]
    scores: Scores
    rejections: list[Rejection]
    notes: list[Note]


class _Row(NamedTuple):
    name: str
    # One decoded item, or all the candidates of a file of frames.
    items: list[Any]


def score_files(home: Home, project: Project, files: Iterable[File | Rejection]) -> Iterator[ScoredFiles]:
    """In the order given. Each thread decodes what it scores, since decoding is a third of the work."""
    kind, (_, scorer) = kind_of(project), current_scorer(home, project)

    def score(batch: list[Opened]) -> list[ScoredFiles]:
        rows = (each for opened in batch for each in _rows(kind, *opened))
        return [_scored(scorer, chunk) for chunk in chunked(rows)]

    return chain.from_iterable(open_batches(kind, kind.read_to_score, files, score))


def _rows(
    kind: Kind, file: File | Rejection, contents: Iterable[Content]
) -> Iterator[_Row | Rejection | Note]:
    if isinstance(file, Rejection):
        yield file
        return
    frames: dict[str, _Row] = {}
    for content in contents:
        if isinstance(content, Record) and content.is_one_of_many:
            path = next(
                (each.path for each in file.companions if content.path.startswith(each.path)), file.path
            )
            row = frames.setdefault(path, _Row(name_of(path), []))
            row.items.extend([] if content.decoded is None else [content.decoded])
        elif isinstance(content, Record):
            yield _Row(kind.name_in(content.path), [content.decoded])
        elif isinstance(content, Rejection | Note):
            yield content
    yield from frames.values()


def _scored(scorer: Scorer, contents: Sequence[_Row | Rejection | Note]) -> ScoredFiles:
    rows = [each for each in contents if isinstance(each, _Row)]
    scores = scorer.score([item for row in rows for item in row.items])
    counts = [len(row.items) for row in rows]
    return ScoredFiles(
        [row.name for row in rows],
        scores if set(counts) <= {1} else _best_of_each(scores, counts),
        [each for each in contents if isinstance(each, Rejection)],
        [each for each in contents if isinstance(each, Note)],
    )


def _best_of_each(scores: Scores, counts: Sequence[int]) -> Scores:
    """The scores of the best item in each run of so many. A run of none scores zero."""
    starts = np.cumsum([0, *counts[:-1]])
    best = [
        start + scores.verdict[start : start + count].argmax() if count else -1
        for start, count in zip(starts, counts, strict=True)
    ]

    def chosen(values: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)])[best]

    return Scores(
        questions={name: chosen(values) for name, values in scores.questions.items()},
        members={name: chosen(values) for name, values in scores.members.items()},
        verdict=chosen(scores.verdict),
        passed=chosen(scores.passed),
        embedding=chosen(scores.embedding),
    )
