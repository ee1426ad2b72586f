from typing import Any

from apiflask import APIBlueprint
from pydantic import Field

from skysieve.items.services import get_dataset
from skysieve.projects.models import Project
from skysieve.upkeep import deleting, removing
from skysieve.web.access import allow, home
from skysieve.web.schemas import Body, Page, Paging, Time

api = APIBlueprint("upkeep_api", __name__, tag="Datasets")


class LossOut(Body):
    labelled: int = Field(description="Labelled items that are in no other dataset.")
    estimated: bool = Field(description="The count is scaled up from a sample, and is good to about 5%.")
    set_label: str | None = Field(description="What it calls all its members, as a label set.")


class DeletedOut(Body):
    name: str
    size: int
    deleted_at: Time


class DeletedPage(Page[DeletedOut]):
    pass


@api.get("/projects/<project>/datasets/<dataset>/loss")
@api.output(LossOut)
@allow("lead")
def loss(project: Project, dataset: str) -> LossOut:
    """See what deleting a dataset would take with it"""
    with home().db.read() as session:
        found = deleting.loss_from_deleting(session, project, get_dataset(session, project, dataset))
    return LossOut(labelled=found.labels.total, estimated=bool(found.labels.estimated), set_label=found.word)


@api.delete("/projects/<project>/datasets/<dataset>")
@api.output({}, status_code=204)
@allow("lead")
def delete(project: Project, dataset: str) -> str:
    """Delete a dataset, which can be undone for 30 days"""
    with home().db.write() as session:
        deleting.delete_dataset(session, project, dataset)
    return ""


@api.get("/projects/<project>/deleted")
@api.input(Paging, location="query")
@api.output(DeletedPage)
@allow("lead")
def deleted(project: Project, query_data: Paging) -> dict[str, Any]:
    """List the deleted datasets that can be restored"""
    with home().db.read() as session:
        return query_data.page(deleting.undoable(session, project))


@api.post("/projects/<project>/datasets/<dataset>/restore")
@api.output({}, status_code=204)
@allow("lead")
def undelete(project: Project, dataset: str) -> str:
    """Undo a dataset's deletion"""
    with home().db.write() as session:
        deleting.undelete_dataset(session, project, dataset)
    return ""


@api.delete("/projects/<project>/campaigns/<int:campaign_id>")
@api.output({}, status_code=204)
@api.doc(tags=["Campaigns"])
@allow("lead")
def remove_campaign(project: Project, campaign_id: int) -> str:
    """Remove a campaign for good. Its labels stay"""
    with home().db.write() as session:
        removing.remove_campaign(session, project, campaign_id)
    return ""


@api.delete("/projects/<project>")
@api.output({}, status_code=204)
@api.doc(tags=["Projects"])
@allow("lead")
def remove_project(project: Project) -> str:
    """Remove a project for good, with its datasets and labels"""
    with home().db.write() as session:
        removing.remove_project(session, project)
    return ""
