"""How far round the loop a project has come, and what one person should do next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.handout import has_work_for
from skysieve.campaigns.models import Campaign
from skysieve.campaigns.services import list_campaigns, open_campaigns, progress_by_band
from skysieve.ensembles.models import Ensemble
from skysieve.items.models import Dataset, Entry
from skysieve.items.synthetic import observed_datasets
from skysieve.jobs.models import Job
from skysieve.jobs.services import active_jobs
from skysieve.kinds.registry import kind_of
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus, Label, Submission
from skysieve.review.blindness import Viewer
from skysieve.review.overview import counts
from skysieve.training.models import Snapshot

Step = Literal["add", "draw", "label", "retrain", "wait", "review", "results"]

# Fewer new labels than this seldom change a version, so they are not worth a retrain.
ENOUGH_TO_RETRAIN = 50
_PICTURES = 12


@dataclass(frozen=True)
class Loop:
    """Whatever rests on scores or labels leaves out the items that the viewer is blind to."""

    # The latest first, but with those that only test at the end.
    datasets: Sequence[Dataset]
    item_count: counts.ItemCount
    labels: counts.LabelCounts
    # The newest open campaign with work for the viewer, or else the newest open one.
    campaign: Campaign | None
    campaign_done: int
    has_work: bool
    ensemble: Ensemble | None
    training: Job | None
    # Since the last retrain. Only a lead, who can start one, is told.
    new_labels: int
    # Of the latest dataset: its plausible items, those of them with no label, and its best pictures.
    plausible: int
    unanswered: int
    pictures: Sequence[int]
    # Its items that no version has scored, of which it is too soon to say whether they pass.
    unscored: int
    next_step: Step


def loop_for(session: Session, viewer: Viewer) -> Loop:
    project, kind = viewer.project, kind_of(viewer.project)
    datasets = observed_datasets(session, project)
    campaigns = open_campaigns(session, [project])
    mine = next((each for each in campaigns if has_work_for(session, each, viewer.user)), None)
    campaign = mine or next(iter(campaigns), None)
    training = next(iter(active_jobs(session, project, "train")), None)
    new_labels = _count_new_labels(session, viewer) if viewer.is_lead and kind.recipes else 0

    plausible = counts.plausible_in(viewer, [] if kind.predicts_classes else datasets[:1])
    has_label = sa.exists().where(Consensus.item_id == Entry.item_id)
    unanswered = counts.count_up_to_most(
        session, plausible.where(~has_label, ~in_bad_exposure(Entry.item_id))
    )

    unscored = sa.select(Entry.item_id).where(
        Entry.dataset_id.in_(each.id for each in datasets[:1]), Entry.verdict.is_(None)
    )

    # The first step that is due is the next. A campaign comes before the night, since it hides some of it.
    due: dict[Step, object] = {
        "add": not datasets and not mine,
        "label": mine,
        "retrain": new_labels >= ENOUGH_TO_RETRAIN and not training,
        "review": kind.survey and unanswered,
        "wait": training and viewer.is_lead,
        "draw": viewer.is_lead and not campaign and _wants_a_campaign(session, viewer, datasets),
        "results": True,
    }
    shows_pictures = datasets and kind.holds_images
    return Loop(
        datasets=datasets,
        item_count=counts.items_in(session, project, datasets),
        labels=counts.labels_in_project(session, viewer),
        campaign=campaign,
        campaign_done=sum(b.done for b in progress_by_band(session, campaign).values()) if campaign else 0,
        has_work=bool(mine),
        ensemble=session.get(Ensemble, project.ensemble_id) if project.ensemble_id else None,
        training=training,
        new_labels=new_labels,
        plausible=counts.count_up_to_most(session, plausible),
        unanswered=unanswered,
        pictures=counts.cover_of(session, viewer, datasets[0], _PICTURES) if shows_pictures else [],
        unscored=counts.count_up_to_most(session, unscored),
        next_step=next(step for step, is_due in due.items() if is_due),
    )


def _count_new_labels(session: Session, viewer: Viewer) -> int:
    """The items that people have labelled since the labels of the latest version were frozen."""
    frozen = sa.select(sa.func.max(Snapshot.created_at)).join(Ensemble, Ensemble.snapshot_id == Snapshot.id)
    last_before = None
    if frozen_at := session.scalar(frozen.where(Snapshot.project_id == viewer.project.id)):
        earlier = sa.select(Submission.id).where(Submission.created_at <= frozen_at)
        last_before = session.scalar(earlier.order_by(Submission.id.desc()).limit(1))
    still_labelled = sa.exists().where(Consensus.item_id == Label.item_id, Consensus.is_by_people())
    query = sa.select(Label.item_id).join(Submission, Submission.id == Label.submission_id)
    query = query.where(Label.submission_id > (last_before or 0), Submission.project_id == viewer.project.id)
    query = query.where(~Submission.undone, Submission.origin.not_in(("program", "undo")), still_labelled)
    return counts.count_up_to_most(session, query)


def _wants_a_campaign(session: Session, viewer: Viewer, datasets: Sequence[Dataset]) -> bool:
    """Whether there is no version yet, or data has come since the last campaign and the last version."""
    project = viewer.project
    if not datasets or not project.ensemble_id:
        return True
    trained = sa.select(Ensemble.created_at).where(
        Ensemble.project_id == project.id, Ensemble.snapshot_id.is_not(None)
    )
    times = [
        *session.scalars(trained),
        *(each.created_at for each in list_campaigns(session, project, 1, None)),
    ]
    return all(time < datasets[0].grown_at for time in times)
