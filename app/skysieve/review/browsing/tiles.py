"""Items as a grid shows them, without what a campaign must keep from the viewer."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from skysieve.items.models import Item
from skysieve.labels.counting import NO_VOTE
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus, Gold
from skysieve.labels.services import current_ballots
from skysieve.review.blindness import Viewer


class Tile(BaseModel):
    item_id: str
    name: str
    score: float | None
    words: list[str] = Field(description="What the team agrees on.")
    mine: list[str] = Field(description="Your own vote.")
    disputed: bool
    ruled: bool
    gold: bool
    bad_exposure: bool
    blind: bool = Field(description="A campaign may yet ask you, so scores and others' votes are left out.")


def tiles_of(session: Session, viewer: Viewer, entries: Sequence[Any]) -> list[Tile]:
    """A tile for each row with an `item_id`, a `name` and a `verdict`."""
    item_ids = [entry.item_id for entry in entries]
    query = (
        sa.select(Item.id, Consensus.words, Consensus.disputed, Consensus.ruled)
        .add_columns(
            Item.id.in_(sa.select(Gold.item_id)), in_bad_exposure(Item.id), viewer.is_blind_to(Item.id)
        )
        .outerjoin(Consensus, Consensus.item_id == Item.id)
        .where(Item.id.in_(item_ids))
    )
    facts = {item_id: rest for item_id, *rest in session.connection().execute(query)}
    ballots = current_ballots(session, item_ids)
    tiles = []
    names = [entry.name for entry in entries]
    if any(blind for *_, blind in facts.values()):
        names = viewer.names(session, [(entry.item_id, entry.name) for entry in entries])
    for entry, name in zip(entries, names, strict=True):
        words, disputed, ruled, gold, bad_exposure, blind = facts[entry.item_id]
        mine = ballots[entry.item_id].get(viewer.user.id, NO_VOTE).words
        tiles.append(
            Tile(
                item_id=str(entry.item_id),
                name=name,
                score=None if blind else entry.verdict,
                words=[] if blind else sorted(words or ()),
                mine=sorted(viewer.project.taxonomy.closure(mine)),
                disputed=bool(disputed and not blind),
                ruled=bool(ruled and not blind),
                gold=bool(gold and viewer.is_lead),
                bad_exposure=bad_exposure,
                blind=blind,
            )
        )
    return tiles
