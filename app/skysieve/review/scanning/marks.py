"""What can be said of an item beside its label. Each is harmless to repeat."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.campaigns.models import Draw
from skysieve.campaigns.progress import recount
from skysieve.core.errors import Conflict, Refused
from skysieve.items.models import NAMES_AN_EXPOSURE, Item
from skysieve.labels.exposures import exposure_of
from skysieve.labels.models import BadExposure, Consensus, Gold, Note
from skysieve.labels.services import submit
from skysieve.projects.models import Project


def write_note(session: Session, author: User, item: Item, text: str) -> None:
    session.execute(sa.delete(Note).filter_by(item_id=item.id, author_id=author.id))
    if text.strip():
        session.add(Note(item_id=item.id, author_id=author.id, text=text.strip()))


def mark_exposure(session: Session, author: User, item: Item, bad: bool) -> None:
    """Set the item's whole exposure aside, or bring it back. Its labels stay as they are."""
    if not exposure_of(item.key, item.group):
        raise Refused(f"The name of item {item.id} gives no exposure.")
    mark = session.get(BadExposure, (item.project_id, item.group))
    if bad and not mark:
        session.add(BadExposure(project_id=item.project_id, group=item.group, author_id=author.id))
    elif mark and not bad:
        session.delete(mark)
    session.flush()
    members = (
        sa.select(Item.id).filter_by(project_id=item.project_id, group=item.group).where(NAMES_AN_EXPOSURE)
    )
    recount(session, Draw.item_id.in_(members))


def set_gold(session: Session, project: Project, lead: User, item: Item, key: str, gold: bool) -> None:
    """A gold item's answer is a ruling, so that the scanners tested on it cannot outvote it."""
    if gold:
        agreed = session.execute(
            sa.select(Consensus.words, Consensus.disputed, Consensus.ruled).where(
                Consensus.item_id == item.id
            )
        ).first()
        if not agreed or agreed.disputed:
            raise Conflict("Only an item with an agreed label can be gold. Label it first.")
        if not agreed.ruled:
            submit(session, project, lead, key, {item.id: agreed.words}, ruling=True)
        session.merge(Gold(item_id=item.id, project_id=project.id))
    else:
        session.execute(sa.delete(Gold).where(Gold.item_id == item.id))
