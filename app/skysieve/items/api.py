from apiflask import APIBlueprint, FileSchema
from flask import Response

from skysieve.items.services import get_item, picture_of
from skysieve.projects.models import Project
from skysieve.web.access import allow, home

api = APIBlueprint("item_api", __name__, tag="Items")


@api.get("/projects/<project>/items/<int:item_id>/picture")
@api.output(FileSchema(), content_type="image/*")
@allow("scanner")
def picture(project: Project, item_id: int) -> Response:
    """Get an item's picture"""
    with home().db.read() as session:
        item = get_item(session, project, item_id)
    content, media_type = picture_of(home(), project, item)
    return Response(content, mimetype=media_type, headers={"Cache-Control": "private, max-age=3600"})
