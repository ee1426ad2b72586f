"""Handing a campaign's items to scanners, on leases, so that each gets the votes asked for and no more."""

import random
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session, aliased

from skysieve.accounts.models import User
from skysieve.campaigns.models import IS_WANTED, Campaign, Draw, Lease, Skip
from skysieve.campaigns.progress import answers_after
from skysieve.core.database import insert_rows, now
from skysieve.items.damage import is_damaged
from skysieve.items.editions import is_listed
from skysieve.items.models import Entry
from skysieve.items.services import get_item
from skysieve.labels.exposures import in_bad_exposure
from skysieve.labels.models import Consensus, Gold, Label
from skysieve.labels.services import has_voted
from skysieve.projects.models import Project

LEASE = timedelta(minutes=3)

_Number = sa.SQLColumnExpression[int]


class Handed(NamedTuple):
    item_id: int
    name: str


class Handout(NamedTuple):
    items: list[Handed]
    votes_asked: int
    votes_wanted: int
    closed: bool
    until: datetime | None = None
    # Only when there are no items, to say why: those that the scanner skipped, and that others hold.
    skipped: int = 0
    held_by_others: int = 0


# Scanners call these many times a second, so they are built once.
_CAMPAIGN, _SCANNER, _AFTER = (
    sa.bindparam(name, type_=sa.BigInteger) for name in ("campaign", "scanner", "after")
)
_MINE = sa.and_(Lease.campaign_id == _CAMPAIGN, Lease.user_id == _SCANNER)
_OPEN = sa.and_(Draw.campaign_id == _CAMPAIGN, IS_WANTED)


def _parameters(campaign: Campaign, scanner: User) -> dict[str, int]:
    return {"campaign": campaign.id, "scanner": scanner.id, "after": campaign.after_label}


def _answered(scanner_id: int | _Number, item_id: _Number, after_label: _Number) -> sa.ColumnElement[bool]:
    anew = answers_after(after_label, item_id).where(Label.author_id == scanner_id).exists()
    return sa.case((after_label > 0, anew), else_=has_voted(scanner_id, item_id))


def _skipped(item_id: _Number) -> sa.Exists:
    return sa.exists().where(Skip.campaign_id == _CAMPAIGN, Skip.user_id == _SCANNER, Skip.item_id == item_id)


def _new_to_scanner(item_id: _Number) -> sa.ColumnElement[bool]:
    return sa.and_(
        ~_answered(_SCANNER, item_id, _AFTER),
        ~_skipped(item_id),
        ~sa.exists().where(_MINE, Lease.item_id == item_id),
    )


_other = aliased(Lease)
_HOLDERS = (
    sa.select(sa.func.count(_other.user_id.distinct()))
    .where(_other.item_id == Draw.item_id, _other.user_id != _SCANNER)
    .scalar_subquery()
)
_FREE = (
    sa.select(Draw.item_id, Draw.name)
    .where(_OPEN, _new_to_scanner(Draw.item_id), Draw.wanted > _HOLDERS)
    .order_by(Draw.position)
    .limit(sa.bindparam("count"))
)
_FINISHED = sa.exists().where(Draw.campaign_id == _CAMPAIGN, Draw.item_id == Lease.item_id, ~IS_WANTED)
_IS_GOLD = sa.exists().where(Gold.item_id == Lease.item_id)
_END_LEASES = sa.delete(Lease).where(
    sa.or_(Lease.expires_at < sa.bindparam("now"), sa.and_(_MINE, _FINISHED, ~_IS_GOLD))
)
_RENEW = sa.update(Lease).where(_MINE).values(expires_at=sa.bindparam("until"))
_HELD = sa.select(Lease.item_id, Lease.name).where(_MINE).order_by(Lease.id)
_GOLD = (
    sa.select(
        Gold.item_id,
        sa.select(sa.func.min(Entry.name)).where(Entry.item_id == Gold.item_id).scalar_subquery(),
    )
    .join(Consensus, Consensus.item_id == Gold.item_id)
    .where(Gold.project_id == sa.bindparam("project"), Consensus.ruled, _new_to_scanner(Gold.item_id))
    .where(is_listed(Gold.item_id), ~in_bad_exposure(Gold.item_id), ~is_damaged(Gold.item_id))
    .order_by(sa.func.random())
    .limit(sa.bindparam("count"))
)
_VOTES_WANTED = sa.select(sa.func.coalesce(sa.func.sum(Draw.wanted), 0)).where(_OPEN)
_LEFT = sa.select(sa.func.count().filter(_skipped(Draw.item_id)), sa.func.count()).where(
    _OPEN, ~_answered(_SCANNER, Draw.item_id, _AFTER)
)


def hand_out(session: Session, campaign: Campaign, scanner: User, count: int) -> Handout:
    """Renew the scanner's leases and add to them up to `count`. A vote that comes late still counts."""
    run, who = session.connection().execute, _parameters(campaign, scanner)
    asked, wanted = campaign.size * campaign.votes, int(run(_VOTES_WANTED, who).scalar_one())
    if campaign.closed or not wanted:
        return Handout([], asked, wanted, campaign.closed)

    until = now() + LEASE
    run(_END_LEASES, {**who, "now": now()})
    run(_RENEW, {**who, "until": until})
    held = [Handed(*row) for row in run(_HELD, who)]
    fresh = [Handed(*row) for row in run(_FREE, {**who, "count": max(count - len(held), 0)})]
    if extra := sum(random.random() < campaign.settings["gold"] for _ in fresh):
        for row in run(_GOLD, {**who, "project": campaign.project_id, "count": extra}):
            fresh.insert(random.randrange(len(fresh)), Handed(*row))
    lease = {"campaign_id": campaign.id, "user_id": scanner.id, "expires_at": until}
    insert_rows(session, Lease, [{**lease, **item._asdict()} for item in fresh])
    if held or fresh:
        return Handout(held + fresh, asked, wanted, False, until)
    skipped, left = run(_LEFT, who).one()
    return Handout([], asked, wanted, False, None, skipped, left - skipped)


def has_work_for(session: Session, campaign: Campaign, scanner: User) -> bool:
    query = sa.select(
        sa.exists().where(_OPEN, ~_answered(_SCANNER, Draw.item_id, _AFTER), ~_skipped(Draw.item_id))
    )
    return bool(session.scalar(query, _parameters(campaign, scanner)))


def release(session: Session, campaign: Campaign, scanner: User, until: datetime) -> None:
    """Give back a handout, so that nobody waits for it to expire, unless another page has renewed it."""
    ending = sa.delete(Lease).where(_MINE, Lease.expires_at == until)
    session.connection().execute(ending, _parameters(campaign, scanner))


def set_skipped(session: Session, campaign: Campaign, scanner: User, item_id: int, skipped: bool) -> None:
    """A skip is no label: it keeps the item from this scanner, and frees it for the others."""
    get_item(session, session.get_one(Project, campaign.project_id), item_id)
    keys = {"campaign_id": campaign.id, "user_id": scanner.id, "item_id": item_id}
    session.execute(sa.delete(Skip).filter_by(**keys))
    if skipped:
        session.execute(sa.delete(Lease).filter_by(**keys))
        insert_rows(session, Skip, [keys])


def forget_skips(session: Session, campaign: Campaign, scanner: User) -> None:
    session.execute(sa.delete(Skip).where(Skip.campaign_id == campaign.id, Skip.user_id == scanner.id))


@lru_cache(maxsize=256)  # building these takes longer than most queries that use them
def _awaiting(scanner_id: int) -> tuple[sa.Select[int], sa.Select[int]]:
    """The drawn items and the gold items that a campaign may yet ask this scanner about."""
    drawn = sa.select(Draw.item_id).join(Campaign).where(IS_WANTED, ~Campaign.closed)
    return (
        drawn.where(~_answered(scanner_id, Draw.item_id, Campaign.after_label)),
        sa.select(Gold.item_id).where(~has_voted(scanner_id, Gold.item_id)),
    )


def awaiting_answers(scanner: User) -> sa.CompoundSelect[int]:
    """The query for every item of which `awaits_answer` holds."""
    return sa.union_all(*(query.correlate(None) for query in _awaiting(scanner.id)))


def awaits_answer(scanner: User, item_id: _Number) -> sa.ColumnElement[bool]:
    """The condition that a campaign may yet ask this scanner about an item. `Viewer` is built on it."""
    drawn, gold = _awaiting(scanner.id)
    return sa.or_(
        drawn.where(Draw.item_id == item_id).correlate_except(Draw, Campaign).exists(),
        gold.where(Gold.item_id == item_id).correlate_except(Gold).exists(),
    )
