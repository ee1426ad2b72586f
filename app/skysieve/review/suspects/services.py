from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.drawing import add_campaign
from skysieve.campaigns.models import IS_WANTED, Campaign, Draw
from skysieve.campaigns.requests import CampaignRequest
from skysieve.core.database import insert_rows
from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.ensembles.services import current_ensemble
from skysieve.items.models import Dataset, Entry
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Done
from skysieve.jobs.services import queue
from skysieve.labels.models import Consensus, Label
from skysieve.projects.models import Project
from skysieve.review.suspects.models import Suspect
from skysieve.review.suspects.opinions import doubt_labels
from skysieve.training.snapshots import gather
from skysieve_ml.contract import Progress
from skysieve_ml.sampling import Pick

KEPT = 1000


class Doubted(NamedTuple):
    item_id: int
    name: str
    word: str
    doubt: float


def queue_ranking(session: Session, project: Project) -> Job:
    current_ensemble(session, project)
    return queue(session, project, "suspects", "Rank suspect labels")


def rank_task(home: Home, project: Project, job: Job, progress: Progress) -> Done:
    examples = [example for example in gather(home, project, seed=0).labelled if not example.presumed]
    if not examples:
        return Done("There are no labels to check.", {"labels": 0, "likely_wrong": 0})
    worst = doubt_labels(home, project, examples, progress)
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
        if word
    ]
    with home.db.write() as session:
        session.execute(sa.delete(Suspect).where(Suspect.project_id == project.id))
        insert_rows(session, Suspect, rows)
    likely = sum(doubt > 0.5 for doubt, _ in worst)
    checked = sum(bool(word) for _, word in worst)
    message = f"Of {checked:,} labels, {likely:,} are more likely wrong than right."
    return Done(message, {"labels": checked, "likely_wrong": likely})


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
