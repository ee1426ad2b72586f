"""The dashboard's figures. None of them reads a whole night."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.models import Campaign, Draw
from skysieve.ensembles.models import Ensemble, Score, ScoringCounts
from skysieve.ensembles.scoring import PLAUSIBLE
from skysieve.items.models import Dataset, Entry
from skysieve.items.synthetic import observed_datasets
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve.review.dashboard.models import CompletenessMeasurement
from skysieve_ml.rates import Rates, Share, counted, estimate_rates

_CAMPAIGNS = 20


class Funnel(NamedTuple):
    """A dataset's funnel, from raw to kept, by the version that scored it last."""

    dataset: Dataset
    version: int | None
    screened: int | None
    plausible: int
    kept: int
    # The mean log-odds from the threshold. A night that differs from the others has drifted.
    margin: float | None
    completeness: Share | None


class CampaignRates(NamedTuple):
    campaign: Campaign
    version: int
    # The labelled plausible items that the estimate rests on.
    sample: int
    # Others that were drawn with them, and have no agreed answer.
    unanswered: int
    rates: Rates


def funnels(session: Session, project: Project, datasets: Sequence[Dataset]) -> list[Funnel]:
    ids = [dataset.id for dataset in datasets]
    query = sa.select(ScoringCounts, Ensemble.version).join(Ensemble).where(ScoringCounts.dataset_id.in_(ids))
    scorings = {scoring.dataset_id: (scoring, version) for scoring, version in session.execute(query)}
    passed = sa.select(
        Entry.dataset_id, sa.func.count(), sa.func.count().filter(Consensus.says(project.taxonomy.keeper))
    )
    passed = passed.outerjoin(Consensus, Consensus.item_id == Entry.item_id).group_by(Entry.dataset_id)
    counts = {
        id_: (plausible, kept)
        for id_, plausible, kept in session.execute(
            passed.where(Entry.dataset_id.in_(ids), Entry.verdict >= PLAUSIBLE)
        )
    }
    found = []
    for dataset in datasets:
        passed_and_kept = counts.get(dataset.id, (0, 0))
        scoring, version = scorings.get(dataset.id, (None, None))
        if not scoring or not scoring.scored:
            found.append(Funnel(dataset, None, None, *passed_and_kept, None, None))
            continue
        screened = round(scoring.screened / scoring.scored * dataset.size)
        completeness = completeness_of(
            session.get(CompletenessMeasurement, (dataset.id, scoring.ensemble_id))
        )
        found.append(
            Funnel(
                dataset,
                version,
                screened,
                *passed_and_kept,
                scoring.margin_sum / scoring.scored,
                completeness,
            )
        )
    return found


def drift(newest_first: Sequence[Funnel]) -> dict[str, list[tuple[int, float]]]:
    """Each night's mean margin, oldest first. Each version has a line, since only its own scores compare."""
    lines = defaultdict(list)
    for place, funnel in enumerate(reversed(newest_first)):
        if funnel.margin is not None:
            lines[f"version {funnel.version}"].append((place, funnel.margin))
    return lines


def completeness_of(measurement: CompletenessMeasurement | None) -> Share | None:
    if not measurement or not measurement.implants:
        return None
    return counted(measurement.implants["found"], measurement.implants["implants"])


def campaign_rates(session: Session, project: Project, dataset: Dataset | None = None) -> list[CampaignRates]:
    """The rates of the version that drew each campaign, which had seen none of its labels. Newest first."""
    query = sa.select(Campaign, Ensemble.version).join(Ensemble).where(Campaign.project_id == project.id)
    query = query.where(
        Campaign.pool_plausible > 0, Campaign.datasets.contains(dataset) if dataset else sa.true()
    )
    nights = {each.id for each in observed_datasets(session, project)}
    campaigns = [
        (campaign, version)
        for campaign, version in session.execute(query.order_by(Campaign.id.desc()).limit(_CAMPAIGNS))
        if all(each.id in nights for each in campaign.datasets) and not _drew_leftovers(campaign)
    ]

    in_bad = in_bad_exposure(Draw.item_id)
    labelled = (
        sa.select(Draw.campaign_id, Draw.chance, Consensus.words, Consensus.disputed, in_bad)
        .join_from(Draw, Campaign)
        .join(Score, sa.and_(Score.ensemble_id == Campaign.ensemble_id, Score.item_id == Draw.item_id))
        # A program labels only the known objects, which would make the sample look better than it is.
        .outerjoin(Consensus, (Consensus.item_id == Draw.item_id) & Consensus.is_by_people())
        .where(Draw.campaign_id.in_(campaign.id for campaign, _ in campaigns))
        .where(Draw.chance.is_not(None), Draw.band != "low", Score.verdict >= PLAUSIBLE)
    )
    answers, samples = project.taxonomy.verdict_words, defaultdict(list)
    drawn: Counter[int] = Counter()
    for campaign_id, chance, words, disputed, bad_exposure in session.execute(labelled):
        drawn[campaign_id] += 1
        # What passed in a bad exposure is a false positive, though it is given no label.
        if bad_exposure or (words and not disputed and not words.isdisjoint(answers)):
            samples[campaign_id].append((not bad_exposure and answers[0] in (words or ()), chance))
    found = []
    for campaign, version in campaigns:
        if sample := samples[campaign.id]:
            is_true, chances = zip(*sample, strict=True)
            rates = estimate_rates(is_true, chances, campaign.pool_plausible or 0, campaign.pool or 0)
            found.append(
                CampaignRates(campaign, version, len(sample), drawn[campaign.id] - len(sample), rates)
            )
    return found


def completeness_by_version(session: Session, project: Project) -> dict[int, Share]:
    """Over all the nights on which each version was measured."""
    found, total = (
        sa.func.sum(CompletenessMeasurement.implants[key].as_integer()) for key in ("found", "implants")
    )
    query = (
        sa.select(Ensemble.version, found, total)
        .join(CompletenessMeasurement)
        .where(
            CompletenessMeasurement.dataset_id.in_(each.id for each in observed_datasets(session, project))
        )
    )
    rows = session.execute(query.group_by(Ensemble.version).order_by(Ensemble.version))
    return {version: share for version, hits, count in rows if (share := counted(hits or 0, count or 0))}


def _drew_leftovers(campaign: Campaign) -> bool:
    """What is left of a night that was mostly labelled already is no sample of that night."""
    return 2 * (campaign.pool or 0) < sum(dataset.size for dataset in campaign.datasets)
