from apiflask import APIBlueprint

from skysieve.campaigns.services import forget_skips, get_campaign, next_draws, set_skipped, tally_by_band
from skysieve.projects.models import Project
from skysieve.web.access import allow, home, me
from skysieve.web.schemas import Body, Id

api = APIBlueprint("campaign_api", __name__, tag="Campaigns")

_BATCH = 60


class QueuedItem(Body):
    item_id: Id
    name: str


class QueueOut(Body):
    items: list[QueuedItem]
    size: int
    labelled: int
    closed: bool


@api.get("/projects/<project>/campaigns/<int:campaign_id>/queue")
@api.output(QueueOut)
@allow("scanner")
def queue(project: Project, campaign_id: int) -> dict[str, object]:
    """Get the next items to label"""
    with home().db.read() as session:
        campaign = get_campaign(session, project, campaign_id)
        return {
            "items": next_draws(session, campaign, me(), _BATCH),
            "size": campaign.size,
            "labelled": sum(band.labelled for band in tally_by_band(session, campaign).values()),
            "closed": campaign.closed,
        }


@api.put("/projects/<project>/campaigns/<int:campaign_id>/skips/<int:item_id>")
@api.output({}, status_code=204)
@allow("scanner")
def skip(project: Project, campaign_id: int, item_id: int) -> str:
    """Skip an item"""
    with home().db.write() as session:
        set_skipped(session, get_campaign(session, project, campaign_id), me(), item_id, True)
    return ""


@api.delete("/projects/<project>/campaigns/<int:campaign_id>/skips/<int:item_id>")
@api.output({}, status_code=204)
@allow("scanner")
def unskip(project: Project, campaign_id: int, item_id: int) -> str:
    """Take back a skip"""
    with home().db.write() as session:
        set_skipped(session, get_campaign(session, project, campaign_id), me(), item_id, False)
    return ""


@api.delete("/projects/<project>/campaigns/<int:campaign_id>/skips")
@api.output({}, status_code=204)
@allow("scanner")
def unskip_all(project: Project, campaign_id: int) -> str:
    """Take back all your skips"""
    with home().db.write() as session:
        forget_skips(session, get_campaign(session, project, campaign_id), me())
    return ""
