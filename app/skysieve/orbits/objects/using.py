"""Making a label set or a campaign of the objects that a lead has selected."""

import zlib

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from skysieve.campaigns.drawing import request_campaign
from skysieve.campaigns.models import Campaign
from skysieve.campaigns.requests import MAX_SIZE, CampaignRequest
from skysieve.campaigns.services import campaign_asking_about
from skysieve.core.errors import Refused
from skysieve.core.home import Home
from skysieve.jobs.models import Job
from skysieve.jobs.registry import Done
from skysieve.jobs.services import queue
from skysieve.orbits.objects.requests import Selection
from skysieve.orbits.objects.selecting import scope_of, select_all
from skysieve.projects.models import Project
from skysieve.training.sets.services import check_new, make_set
from skysieve_ml.contract import Progress


class SetOfObjects(BaseModel):
    model_config = ConfigDict(extra="forbid")

    selection: Selection
    name: str = Field(description="Of the new set.")
    label: str = Field(description="impactor, benign or none.")

    def __str__(self) -> str:
        given = ", ".join(
            f"{name} {value}" for name, value in self.selection.given().items() if name != "sort"
        )
        return f"the objects with {given}" if given else "every object"


class CampaignOfObjects(BaseModel):
    model_config = ConfigDict(extra="forbid")

    selection: Selection
    size: int = Field(ge=1, le=MAX_SIZE, description="It takes this many unlabelled objects, from the top.")


def queue_set(session: Session, project: Project, wanted: SetOfObjects) -> Job:
    scope_of(session, project, wanted.selection)
    check_new(session, project, wanted.name, wanted.label, str(wanted))
    arguments = wanted.model_dump(exclude_none=True)
    return queue(session, project, "set_of_objects", f"Make the set {wanted.name}", **arguments)


def set_task(home: Home, project: Project, job: Job, progress: Progress) -> Done:
    wanted = SetOfObjects(**job.arguments)
    selected = select_all(home, project, wanted.selection)
    item_ids = selected.columns["item_id"][selected.places].tolist()
    made = make_set(home, project, wanted.name, wanted.label, item_ids, str(wanted), progress)
    return Done(made, {"dataset": wanted.name, "size": len(item_ids)})


def draw_campaign(home: Home, project: Project, wanted: CampaignOfObjects) -> Campaign | Job:
    selected = select_all(home, project, wanted.selection.model_copy(update={"label": "none"}))
    if not selected.total or wanted.selection.label not in (None, "none"):
        raise Refused("A campaign asks about objects that have no label, and this selection has none.")
    item_ids = selected.columns["item_id"][selected.between(0, wanted.size)].tolist()
    with home.db.read() as session:
        if asking := campaign_asking_about(session, project, item_ids):
            raise Refused(f"Campaign {asking} already asks about these objects. Close it to draw them again.")
        names = [dataset.name for dataset in scope_of(session, project, wanted.selection)]
    # The same objects give the same request, so a draw that waits for scores is not queued twice.
    seed = zlib.crc32(repr(item_ids).encode()) // 2
    request = CampaignRequest(
        datasets=names, size=len(item_ids), item_ids=item_ids, strategy="random", seed=seed
    )
    return request_campaign(home, project, request)
