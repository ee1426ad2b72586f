"""An item's picture, as one person may see it."""

import sqlalchemy as sa

from skysieve.accounts.models import User
from skysieve.campaigns.handout import awaits_answer
from skysieve.ensembles.models import Ensemble
from skysieve.home import Home
from skysieve.items.models import Item
from skysieve.kinds import kind_of
from skysieve.kinds.contract import Carded, Picture
from skysieve.projects.models import Project


def picture_of(home: Home, project: Project, item: Item, viewer: User) -> Picture:
    """A card shows its score, except to someone whom a campaign may yet ask about it, even a lead."""
    kind, content = kind_of(project), home.storage.read(item.location)
    if isinstance(kind, Carded):
        with home.db.read() as session:
            blind = session.scalar(sa.select(awaits_answer(viewer, Item.id)).where(Item.id == item.id))
            folder = session.get_one(Ensemble, project.ensemble_id).folder
        if not blind:
            return kind.card(content, home.storage.ensemble_folder(folder))
    return kind.picture(content)
