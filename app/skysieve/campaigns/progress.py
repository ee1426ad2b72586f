"""Keeping count of the votes that each draw lacks, in the transaction that changes them."""

from collections.abc import Collection

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.campaigns.models import MAX_VOTES, Campaign, Draw, Lease
from skysieve.core.batching import chunked
from skysieve.core.lists import among_given
from skysieve.items.damage import is_damaged
from skysieve.labels.counting import ANSWERS, Act
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus, Label, Submission


def answers_after(
    label_id: sa.SQLColumnExpression[int], item_id: sa.SQLColumnExpression[int]
) -> sa.Select[int]:
    """The authors of an item's later answers and gold marks that stand: what a review counts."""
    query = sa.select(Label.author_id).join(Submission, Submission.id == Label.submission_id)
    query = query.where(
        Label.item_id == item_id, Label.id > label_id, ~Submission.undone, Label.act.in_([*ANSWERS, Act.GOLD])
    )
    return query.correlate_except(Label, Submission)


_GIVEN = sa.select(sa.case((Consensus.ruled, MAX_VOTES), else_=Consensus.votes))
_GIVEN = _GIVEN.where(Consensus.item_id == Draw.item_id).correlate(Draw)
_IS_RULED = sa.exists().where(Consensus.item_id == Draw.item_id, Consensus.ruled).correlate(Draw)
_GIVEN_ANEW = answers_after(Campaign.after_label, Draw.item_id).with_only_columns(
    sa.func.count(Label.author_id.distinct())
    + sa.func.count().filter(Label.ruling | (Label.act == Act.GOLD), _IS_RULED) * MAX_VOTES
)
_COUNTED = sa.case((Campaign.after_label > 0, _GIVEN_ANEW.scalar_subquery()), else_=_GIVEN.scalar_subquery())
_LACKING = sa.select(Campaign.votes - sa.func.coalesce(_COUNTED, 0)).where(Campaign.id == Draw.campaign_id)
_IS_SET_ASIDE = sa.or_(in_bad_exposure(Draw.item_id), is_damaged(Draw.item_id))
_RECOUNT = sa.update(Draw).values(wanted=sa.case((_IS_SET_ASIDE, 0), else_=_LACKING.scalar_subquery()))

# Every label runs these, so they are built once.
_AUTHOR = sa.bindparam("author", type_=sa.BigInteger)
_RECOUNT_ITEMS = _RECOUNT.where(among_given(Draw.item_id, "items"))
_END_LEASES = sa.delete(Lease).where(Lease.user_id == _AUTHOR, among_given(Lease.item_id, "items"))


def recount(session: Session, draws: sa.ColumnElement[bool]) -> None:
    session.connection().execute(_RECOUNT.where(draws))


def recount_items(session: Session, item_ids: Collection[int]) -> None:
    for chunk in chunked(item_ids):
        session.connection().execute(_RECOUNT_ITEMS, {"items": chunk})


def count_votes(session: Session, author_id: int, item_ids: Collection[int]) -> None:
    """Take note that an author's votes on these items have changed, which ends their leases on them."""
    session.connection().execute(_RECOUNT_ITEMS, {"items": item_ids})
    session.connection().execute(_END_LEASES, {"items": item_ids, "author": author_id})
