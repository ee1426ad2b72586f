"""Pictures by the bundle: over a slow link, one request each could not keep up with a scanner."""

import base64
from collections.abc import Collection, Iterator

import sqlalchemy as sa
from pydantic import BaseModel, Field

from skysieve.accounts.models import User
from skysieve.errors import Refused
from skysieve.home import Home
from skysieve.items.models import Item
from skysieve.items.pictures import picture_of
from skysieve.projects.models import Project
from skysieve_ml.contract import Unreadable


class Bundled(BaseModel):
    item_id: str
    url: str | None = Field(default=None, description="A data URL.")
    problem: str | None = Field(default=None, description="Why there is none.")
    deep: bool = Field(default=False, description="It has more than 8 bits a pixel, which `pixels` gives.")


def bundle(home: Home, project: Project, item_ids: Collection[int], viewer: User) -> Iterator[Bundled]:
    """One picture that cannot be read does not hold up the others."""
    with home.db.read() as session:
        found = session.scalars(sa.select(Item).where(Item.id.in_(item_ids)))
        items = {item.id: item for item in found if item.project_id == project.id}
    for item_id in item_ids:
        if not (item := items.get(item_id)):
            yield Bundled(item_id=str(item_id), problem=f"{project.name} has no item {item_id}.")
            continue
        try:
            content, media_type = picture_of(home, project, item, viewer)
        except (Refused, Unreadable) as error:
            yield Bundled(item_id=str(item_id), problem=str(error))
        except OSError:
            yield Bundled(
                item_id=str(item_id), problem="The server cannot read this picture from its storage."
            )
        else:
            url = f"data:{media_type};base64,{base64.b64encode(content).decode()}"
            yield Bundled(item_id=str(item_id), url=url, deep="depth" in item.meta)
