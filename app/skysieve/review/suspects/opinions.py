"""How much a model that was not trained on a label doubts it, and which of its words most."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from skysieve.core.batching import CHUNK, chunked
from skysieve.core.home import Home
from skysieve.ensembles.models import Ensemble, Score
from skysieve.ensembles.predictions import own_classes
from skysieve.ensembles.services import current_ensemble, get_ensemble
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve_ml.contract import Example, Progress
from skysieve_ml.suspects import doubts


class Doubt(NamedTuple):
    # The chance that the word is wrong.
    chance: float = 0.0
    word: str = ""


def doubt_labels(
    home: Home, project: Project, examples: Sequence[Example], progress: Progress
) -> list[Doubt]:
    kind = kind_of(project)
    with home.db.read() as session:
        current, first = current_ensemble(session, project), get_ensemble(session, project, 1)
    if current.holds_only_scores:
        opinions = _stored_scores(home, current, examples)
    elif kind.predicts_classes:
        folder = home.storage.ensemble_folder(current.folder)
        opinions = list(kind.held_out_scores(folder, _decoded(project, examples, progress)))
    else:
        return _by_starter(home, project, first, examples, progress)
    return [
        _most_doubted(project, each.words, opinion) for each, opinion in zip(examples, opinions, strict=True)
    ]


def _most_doubted(project: Project, words: frozenset[str], opinion: Mapping[str, float]) -> Doubt:
    classes = own_classes(project)
    if classes and not classes.multiple:
        chances = dict(opinion)
    else:
        chances = {}
        for question, (yes, no) in project.taxonomy.questions.items():
            chances |= {yes: opinion[question], no: 1 - opinion[question]} if question in opinion else {}
    return max((Doubt(1 - chances[word], word) for word in words if word in chances), default=Doubt())


def _stored_scores(home: Home, ensemble: Ensemble, examples: Sequence[Example]) -> list[Mapping[str, float]]:
    query = sa.select(Score.item_id, Score.questions).where(Score.ensemble_id == ensemble.id)
    with home.db.read() as session:
        found = {
            item_id: scores
            for chunk in chunked(example.id for example in examples)
            for item_id, scores in session.execute(query.where(Score.item_id.in_(chunk)))
        }
    return [found.get(example.id, {}) for example in examples]


def _decoded(project: Project, examples: Sequence[Example], progress: Progress) -> Iterator[list[Any]]:
    decode = kind_of(project).decode
    for number, chunk in enumerate(chunked(examples)):
        progress(number * CHUNK / len(examples), "Scoring the labelled items")
        yield [decode(example.read()) for example in chunk]


def _by_starter(
    home: Home, project: Project, starter: Ensemble, examples: Sequence[Example], progress: Progress
) -> list[Doubt]:
    """The starter is the one version that was trained on none of the project's labels."""
    scorer = kind_of(project).load(home.storage.ensemble_folder(starter.folder))
    parts = [scorer.score(chunk) for chunk in _decoded(project, examples, progress)]
    embeddings = np.concatenate([part.embedding for part in parts])
    may_teach = np.array([example.split != "test" for example in examples])

    worst, rng = [Doubt()] * len(examples), np.random.default_rng(0)
    for question, (yes, no) in project.taxonomy.questions.items():
        answered = np.flatnonzero([yes in example.words or no in example.words for example in examples])
        if not len(answered):
            continue
        said_yes = np.array([yes in examples[place].words for place in answered.tolist()])
        scores = np.concatenate([part.questions[question] for part in parts])[answered]
        found = doubts(scores, embeddings[answered], said_yes, may_teach[answered], rng)
        for place, doubt, positive in zip(answered, found.tolist(), said_yes, strict=True):
            worst[place] = max(worst[place], Doubt(doubt, yes if positive else no))
    return worst
