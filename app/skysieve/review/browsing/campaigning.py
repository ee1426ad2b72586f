"""Turning a list of names, a selection or a Browse filter into the items that a campaign is drawn from."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.requests import MAX_SIZE, CampaignRequest
from skysieve.core.batching import chunked
from skysieve.core.errors import Refused, Rejection
from skysieve.items.models import Dataset, Entry
from skysieve.items.services import dataset_or_all, get_dataset, in_project
from skysieve.labels.models import Consensus
from skysieve.labels.tables import LabelRow
from skysieve.projects.models import Project
from skysieve.review.blindness import Viewer
from skysieve.review.browsing.filters import Filter, conditions_of
from skysieve.transfer.imports.named_rows import match_items


class Listed(NamedTuple):
    item_ids: list[int]
    rejections: list[Rejection]


def named_items(
    session: Session, project: Project, datasets: Sequence[str], rows: Sequence[LabelRow]
) -> Listed:
    scope = get_dataset(session, project, datasets[0]) if len(datasets) == 1 else None
    matched = match_items(session, project, scope, rows)
    if not matched.rows:
        first = (
            f" {matched.rejections[0].name}: {matched.rejections[0].reason}." if matched.rejections else ""
        )
        raise Refused(f"The list names no item of {project.name}.{first}")
    return Listed(list(matched.rows), matched.rejections)


def filtered_items(session: Session, viewer: Viewer, wanted: Filter) -> list[int]:
    """The unlabelled items that a filter finds."""
    by_score, others = conditions_of(session, viewer, wanted)
    dataset = dataset_or_all(session, viewer.project, wanted.dataset)
    datasets = sa.select(Dataset.id).where(
        Dataset.id == dataset.id if dataset else in_project(viewer.project)
    )
    query = sa.select(Entry.item_id).where(Entry.dataset_id.in_(datasets), *by_score, *others)
    query = query.where(
        viewer.sees(Entry.item_id),
        ~sa.exists().where(Consensus.item_id == Entry.item_id, Consensus.is_by_people()),
    )
    item_ids = list(session.scalars(query.distinct().limit(MAX_SIZE + 1)))
    if not item_ids:
        raise Refused("The filter finds nothing that is unlabelled.")
    if len(item_ids) > MAX_SIZE:
        raise Refused(
            f"The filter finds over {MAX_SIZE:,} unlabelled items. Narrow it, or draw from its dataset."
        )
    return item_ids


def request_for(
    session: Session, project: Project, fields: Mapping[str, Any], item_ids: Sequence[int] | None
) -> CampaignRequest:
    """With a list, the default size is all of it, and the default datasets are those that hold it."""
    given = {name: value for name, value in fields.items() if value not in (None, (), [])}
    if item_ids is None:
        return CampaignRequest.model_validate(given)
    holding = sa.select(Dataset.name).join(Entry).where(in_project(project)).distinct()
    datasets = {
        name
        for chunk in chunked(item_ids)
        for name in session.scalars(holding.where(Entry.item_id.in_(chunk)))
    }
    if not datasets:
        raise Refused(f"None of these items is in a dataset of {project.name}.")
    item_ids = list(dict.fromkeys(item_ids))
    defaults = {"datasets": sorted(datasets), "size": min(len(item_ids), MAX_SIZE)}
    return CampaignRequest.model_validate(defaults | given | {"item_ids": item_ids})
