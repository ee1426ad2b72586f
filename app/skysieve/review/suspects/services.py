from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.drawing import add_campaign
from skysieve.campaigns.models import IS_WANTED, Campaign, Draw
from skysieve.campaigns.requests import CampaignRequest
from skysieve.core.batching import CHUNK, chunked
from skysieve.core.database import insert_rows
from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.ensembles.services import current_ensemble, get_ensemble
from skysieve.items.models import Dataset, Entry
from skysieve.jobs.models import Job
from skysieve.jobs.services import queue
from skysieve.kinds.registry import kind_of
from skysieve.labels.models import Consensus, Label
from skysieve.projects.models import Project
from skysieve.review.suspects.models import Suspect
from skysieve.training.snapshots import gather
from skysieve_ml.contract import Progress
from skysieve_ml.sampling import Pick
from skysieve_ml.suspects import doubts

KEPT = 1000


class Doubted(NamedTuple):
    item_id: int
    name: str
    word: str
    doubt: float


def queue_ranking(session: Session, project: Project) -> Job:
    current_ensemble(session, project)
    return queue(session, project, "suspects", "Rank suspect labels")


def rank_task(home: Home, project: Project, job: Job, progress: Progress) -> str:
    """The starter scores the labelled items, as the one version that was trained on none of their labels."""
    kind = kind_of(project)
    with home.db.read() as session:
        starter = kind.load(home.storage.ensemble_folder(get_ensemble(session, project, 1).folder))
    examples = [example for example in gather(home, project, seed=0).labelled if not example.presumed]
    if not examples:
        return "There are no labels to check."
    parts = []
    for number, chunk in enumerate(chunked(examples)):
        progress(number * CHUNK / len(examples), "Scoring the labelled items")
        parts.append(starter.score([kind.decode(example.read()) for example in chunk]))
    embeddings = np.concatenate([part.embedding for part in parts])
    may_teach = np.array([example.split != "test" for example in examples])

    worst, rng = [(0.0, "")] * len(examples), np.random.default_rng(0)
    for question, (yes, no) in project.taxonomy.questions.items():
        answered = np.flatnonzero([yes in example.words or no in example.words for example in examples])
        if not len(answered):
            continue
        said_yes = np.array([yes in examples[place].words for place in answered])
        scores = np.concatenate([part.questions[question] for part in parts])[answered]
        found = doubts(scores, embeddings[answered], said_yes, may_teach[answered], rng)
        for place, doubt, positive in zip(answered, found.tolist(), said_yes, strict=True):
            worst[place] = max(worst[place], (doubt, yes if positive else no))

    ranked = sorted(zip(worst, examples, strict=True), key=lambda pair: pair[0], reverse=True)[:KEPT]
    rows = [
        {
            "item_id": example.id,
            "project_id": project.id,
            "words": example.words,
            "word": word,
            "doubt": doubt,
        }
        for (doubt, word), example in ranked
    ]
    with home.db.write() as session:
        session.execute(sa.delete(Suspect).where(Suspect.project_id == project.id))
        insert_rows(session, Suspect, rows)
    likely = sum(doubt > 0.5 for doubt, _ in worst)
    return f"Of {len(examples):,} labels, {likely:,} are more likely wrong than right."


def list_suspects(session: Session, project: Project, count: int = KEPT) -> Sequence[Doubted]:
    """The most doubted first, leaving out what has since been changed, ruled on or sent for review."""
    name = (
        sa.select(Entry.name)
        .join(Dataset)
        .where(Entry.item_id == Suspect.item_id, Dataset.deleted_at.is_(None))
    )
    first_name = name.order_by(Entry.id).limit(1).scalar_subquery()
    # An item that a review was closed without reaching is still in doubt.
    reviewed = sa.select(Draw.item_id).join(Campaign)
    reviewed = reviewed.where(Campaign.after_label > 0, sa.or_(~IS_WANTED, ~Campaign.closed))
    query = (
        sa.select(Suspect.item_id, first_name, Suspect.word, Suspect.doubt)
        .join(Consensus, sa.and_(Consensus.item_id == Suspect.item_id, Consensus.words == Suspect.words))
        .where(Suspect.project_id == project.id, ~Consensus.ruled, first_name.is_not(None))
        .where(Suspect.item_id.not_in(reviewed))
    )
    return [
        Doubted(*row)
        for row in session.execute(query.order_by(Suspect.doubt.desc(), Suspect.item_id).limit(count))
    ]


def send_for_review(home: Home, project: Project, size: int) -> Campaign:
    """A campaign that asks again, blind, about the most doubted labels."""
    with home.db.read() as session:
        item_ids = [each.item_id for each in list_suspects(session, project, max(0, min(size, KEPT)))]
        campaign = Campaign(after_label=session.scalar(sa.select(sa.func.max(Label.id))))
        holding = Dataset.id.in_(sa.select(Entry.dataset_id).where(Entry.item_id.in_(item_ids)))
        datasets = session.scalars(sa.select(Dataset).where(holding, Dataset.deleted_at.is_(None))).all()
    if not item_ids:
        raise Refused("There is no ranked label to review. Rank the labels first.")
    request = CampaignRequest(datasets=[dataset.name for dataset in datasets], size=size)
    return add_campaign(
        home, project, campaign, request, datasets, [Pick(id_, "review", None) for id_ in item_ids]
    )
