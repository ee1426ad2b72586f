"""Keeping count of the votes that each draw lacks, in the transaction that changes them."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.models import MAX_VOTES, Campaign, Draw, Lease
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus

_ASKED = sa.select(Campaign.votes).where(Campaign.id == Draw.campaign_id).scalar_subquery()
_GIVEN = (
    sa.select(sa.case((Consensus.ruled, MAX_VOTES), else_=Consensus.votes))
    .where(Consensus.item_id == Draw.item_id)
    .scalar_subquery()
)
_RECOUNT = sa.update(Draw).values(
    wanted=sa.case((in_bad_exposure(Draw.item_id), 0), else_=_ASKED - sa.func.coalesce(_GIVEN, 0))
)


def recount(session: Session, draws: sa.ColumnElement[bool]) -> None:
    session.connection().execute(_RECOUNT.where(draws))


def count_votes(session: Session, author_id: int, item_ids: Collection[int]) -> None:
    """Take note that an author's votes on these items have changed, which ends their leases on them."""
    recount(session, Draw.item_id.in_(item_ids))
    session.connection().execute(
        sa.delete(Lease).where(Lease.user_id == author_id, Lease.item_id.in_(item_ids))
    )
