"""Items' pictures, as one person may see them."""

import base64
from collections.abc import Collection, Iterator

import sqlalchemy as sa
from pydantic import BaseModel, Field

from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.ensembles.models import Ensemble
from skysieve.items.damage import read_content
from skysieve.items.models import Item
from skysieve.kinds.contract import Picture
from skysieve.kinds.registry import kind_of
from skysieve.review.blindness import Viewer
from skysieve_ml.contract import Unreadable


class Bundled(BaseModel):
    item_id: str
    url: str | None = Field(default=None, description="A data URL.")
    problem: str | None = Field(default=None, description="Why there is none.")
    deep: bool = Field(default=False, description="It has more than 8 bits a pixel, which `pixels` gives.")


def picture_of(home: Home, viewer: Viewer, item: Item) -> Picture:
    """A score in the picture is kept from anyone whom a campaign may yet ask about it, even a lead."""
    project = viewer.project
    kind, content = kind_of(project), read_content(home, item.location)
    if kind.shows_score and project.ensemble_id:
        with home.db.read() as session:
            blind = session.scalar(
                sa.select(viewer.as_scanner().is_blind_to(Item.id)).where(Item.id == item.id)
            )
            folder = session.get_one(Ensemble, project.ensemble_id).folder
        if not blind:
            return kind.picture_with_score(content, home.storage.ensemble_folder(folder))
    return kind.picture(content)


def bundle(home: Home, viewer: Viewer, item_ids: Collection[int]) -> Iterator[Bundled]:
    """Several at once, for a slow link. One picture that cannot be read does not hold up the others."""
    project = viewer.project
    with home.db.read() as session:
        found = session.scalars(sa.select(Item).where(Item.id.in_(item_ids)))
        items = {item.id: item for item in found if item.project_id == project.id}
    for item_id in item_ids:
        if not (item := items.get(item_id)):
            yield Bundled(item_id=str(item_id), problem=f"{project.name} has no item {item_id}.")
            continue
        try:
            content, media_type = picture_of(home, viewer, item)
        except (Refused, Unreadable) as error:
            yield Bundled(item_id=str(item_id), problem=str(error))
        except OSError:
            yield Bundled(
                item_id=str(item_id), problem="The server cannot read this picture from its storage."
            )
        else:
            url = f"data:{media_type};base64,{base64.b64encode(content).decode()}"
            yield Bundled(item_id=str(item_id), url=url, deep="depth" in item.meta)
