from typing import Any

from apiflask import APIBlueprint

from skysieve.items.damage import known_damage
from skysieve.items.models import Entry
from skysieve.projects.models import Project
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, Id, Page, Paging

api = APIBlueprint("damage_api", __name__, tag="Items")


class DamagedOut(Body):
    item_id: Id
    dataset: str
    path: str


class DamagedPage(Page[DamagedOut]):
    pass


@api.get("/projects/<project>/damage")
@api.input(Paging, location="query")
@api.output(DamagedPage)
@allow("lead")
def damage(project: Project, query_data: Paging) -> dict[str, Any]:
    """List the files whose stored copies have been found damaged

    Uploading one again mends it.
    """
    with home().db.read() as session:
        rows = session.execute(query_data.narrow(known_damage(project).add_columns(Entry.id), Entry.id))
        return query_data.page(rows, lambda row: DamagedOut(item_id=str(row[0]), dataset=row[1], path=row[2]))
