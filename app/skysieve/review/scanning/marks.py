"""What can be said of an item beside its label. Each is harmless to repeat."""

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.accounts.models import User
from skysieve.campaigns.models import Draw
from skysieve.campaigns.progress import recount
from skysieve.core.errors import Refused
from skysieve.items.editions import editions_of
from skysieve.items.models import NAMES_AN_EXPOSURE, Item
from skysieve.labels.exposures import exposure_of
from skysieve.labels.models import BadExposure, Note
from skysieve.projects.models import Project


def write_note(session: Session, project: Project, author: User, item: Item, text: str) -> None:
    editions = editions_of(session, project, [item.id])[item.id]
    session.execute(sa.delete(Note).where(Note.item_id.in_(editions), Note.author_id == author.id))
    if text.strip():
        session.add_all(Note(item_id=each, author_id=author.id, text=text.strip()) for each in editions)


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
