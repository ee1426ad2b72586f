from apiflask import APIBlueprint

from skysieve.items.services import get_dataset
from skysieve.projects.models import Project
from skysieve.upkeep import deleting
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body

api = APIBlueprint("upkeep_api", __name__, tag="Datasets")


class LossOut(Body):
    items: int
    labelled: int


@api.get("/projects/<project>/datasets/<dataset>/loss")
@api.output(LossOut)
@allow("lead")
def loss(project: Project, dataset: str) -> LossOut:
    """See what deleting a dataset would take with it"""
    with home().db.read() as session:
        found = deleting.loss_from_deleting(session, get_dataset(session, project, dataset))
    return LossOut(items=found.items, labelled=sum(found.labels.values()))


@api.delete("/projects/<project>/datasets/<dataset>")
@api.output({}, status_code=204)
@allow("lead")
def delete(project: Project, dataset: str) -> str:
    """Delete a dataset, which can be undone for 30 days"""
    with home().db.write() as session:
        deleting.delete_dataset(session, project, dataset)
    return ""


@api.post("/projects/<project>/datasets/<dataset>/restore")
@api.output({}, status_code=204)
@allow("lead")
def undelete(project: Project, dataset: str) -> str:
    """Undo a dataset's deletion"""
    with home().db.write() as session:
        deleting.undelete_dataset(session, project, dataset)
    return ""
