"""Pictures of each class: simulated ones, and the team's own."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.core.errors import NotFound
from skysieve.items.editions import is_listed
from skysieve.kinds.contract import Picture
from skysieve.kinds.registry import kind_of
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus
from skysieve.projects.models import Project
from skysieve.projects.taxonomy import Choice
from skysieve.review.blindness import Viewer

EXAMPLES = 4


def made_up_example(project: Project, example: str, number: int) -> Picture:
    picture = kind_of(project).guide_picture(example, number) if number < EXAMPLES else None
    if not picture:
        raise NotFound("The guide has no such example.")
    return picture


def labelled_examples(session: Session, viewer: Viewer, choice: Choice) -> list[int]:
    """The latest items agreed to be of this class, except any that the viewer must judge."""
    query = sa.select(Consensus.item_id).where(
        Consensus.project_id == viewer.project.id,
        *(Consensus.says(word) for word in choice.words),
        ~Consensus.contested,
        is_listed(Consensus.item_id),
        ~in_bad_exposure(Consensus.item_id),
        viewer.as_scanner().sees(Consensus.item_id),
    )
    return list(session.scalars(query.order_by(Consensus.item_id.desc()).limit(EXAMPLES)))
