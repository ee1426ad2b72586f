"""Zwickyverse's routes. Its client sends a cookie and no CSRF token, so they are guarded by origin."""

from typing import Annotated, Any, Literal, TypeVar

import orjson
from flask import Blueprint, Response, redirect, request, url_for
from flask.blueprints import BlueprintSetupState
from flask.typing import ResponseReturnValue
from pydantic import BaseModel, Field, RootModel, ValidationError
from werkzeug.exceptions import HTTPException
from werkzeug.routing import BaseConverter

from skysieve.accounts.visitor import me
from skysieve.core.database import now
from skysieve.core.errors import Forbidden, Refused
from skysieve.core.validation import explain
from skysieve.items.models import Dataset
from skysieve.items.sources import read_streams
from skysieve.kinds.projects import ZWICKYVERSE_ID, change_project
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve.projects.services import remove_member, set_member
from skysieve.projects.visitor import my_roles
from skysieve.review.visitor import viewer_of
from skysieve.transfer.imports.services import Upload, import_upload
from skysieve.upkeep import deleting
from skysieve.web.access import allow, home
from skysieve.web.downloads import download, streamed_download
from skysieve.web.schemas import Text
from skysieve.zwickyverse import ids, shapes

pages = Blueprint("zwickyverse", __name__)

Model = TypeVar("Model", bound=BaseModel)
Filled = Annotated[Text, Field(min_length=1)]
SUCCESS = {"status": "success"}
_DATASET = "/projects/<zid:project>/datasets/<zid:dataset_id>"


class NewDataset(BaseModel):
    name: Filled
    description: Filled


class NewProject(NewDataset):
    classes: Filled


class ProjectEdit(BaseModel):
    name: Filled | None = None
    description: Filled | None = None
    classes: Filled | None = None
    add_user: Filled | None = None
    add_user_role: Literal["user", "admin"] = "user"
    remove_user: Filled | None = None


class _Id(BaseConverter):
    regex = ZWICKYVERSE_ID
    weight = 50  # tried before a name


@pages.record_once
def add_converter(state: BlueprintSetupState) -> None:
    state.app.url_map.converters["zid"] = _Id


@pages.url_value_preprocessor
def name_the_project(_endpoint: str | None, values: dict[str, Any] | None) -> None:
    """The access rules know a project by its name."""
    if values and "project" in values:
        with home().db.read() as session:
            project = ids.find_project(session, values["project"])
        values["project"] = project.name if project else values["project"]


@pages.errorhandler(Refused)
def refused(error: Refused) -> ResponseReturnValue:
    return {"status": "failed", "message": str(error)}, error.status


@pages.errorhandler(HTTPException)
def http_error(error: HTTPException) -> ResponseReturnValue:
    return {"status": "failed", "message": error.description}, error.code or 500


@pages.get("/projects/", strict_slashes=False)
@allow("user", by_origin=True)
def projects() -> ResponseReturnValue:
    if request.args.get("download") != "json":
        return redirect(url_for("projects.start"))
    with home().db.read() as session:
        found = [shapes.project_json(session, project, me(), role) for project, role in my_roles().items()]
    # Flask's own JSON would sort the datasets by id.
    return Response(orjson.dumps(found), mimetype="application/json")


@pages.put("/projects/", strict_slashes=False)
@allow("user", by_origin=True)
def add_project() -> ResponseReturnValue:
    body = _body(NewProject)
    with home().db.write() as session:
        _, id_ = ids.add_project(session, me(), body.name, body.description, body.classes.split())
    return SUCCESS | {"project_id": id_}


@pages.get("/projects/<zid:project>")
@allow("scanner", by_origin=True)
def one_project(project: Project) -> ResponseReturnValue:
    if request.args.get("download") != "json":
        return redirect(url_for("overview.overview", project=project.name))
    with home().db.read() as session:
        found = shapes.project_json(session, project, me(), my_roles()[project])
    return download(orjson.dumps(found | {"time_tag": f"{now():%Y%m%d_%H%M%SZ}"}), f"{found['_id']}.json")


@pages.post("/projects/<zid:project>")
@allow("lead", by_origin=True)
def edit_project(project: Project) -> ResponseReturnValue:
    edit = _body(ProjectEdit)
    if edit.remove_user == me().name:
        raise Refused("You cannot remove yourself.")
    with home().db.write() as session:
        change_project(session, project, edit.description, sorted(set((edit.classes or "").split())))
        if edit.name:
            ids.retitle(session, project, edit.name)
        if edit.add_user:
            set_member(
                session, project, edit.add_user, "lead" if edit.add_user_role == "admin" else "scanner"
            )
        if edit.remove_user:
            remove_member(session, project, edit.remove_user)
    return SUCCESS


@pages.delete("/projects/<zid:project>")
@allow("lead", by_origin=True)
def delete_project(project: Project) -> ResponseReturnValue:
    raise Forbidden(f"Removing {project.name} cannot be undone, so do it on its Settings page.")


@pages.put("/projects/<zid:project>/datasets")
@allow("lead", by_origin=True)
def add_dataset(project: Project) -> ResponseReturnValue:
    body = _body(NewDataset)
    with home().db.write() as session:
        _, id_ = ids.add_dataset(session, project, body.name, body.description)
    return SUCCESS | {"dataset_id": id_}


@pages.post(_DATASET)
@allow("lead", by_origin=True)
def upload(project: Project, dataset_id: str) -> ResponseReturnValue:
    """The client never reads the answer. What was rejected shows on the dataset's page."""
    name = _dataset(project, dataset_id).name
    parts = [file for field, file in request.files.items(multi=True) if field.startswith("file")]
    files = read_streams(((part.filename or "", part.stream) for part in parts), kind_of(project))
    import_upload(home(), project, me(), Upload(name, files))
    return "", 204


@pages.delete(_DATASET)
@allow("lead", by_origin=True)
def delete_dataset(project: Project, dataset_id: str) -> ResponseReturnValue:
    name = _dataset(project, dataset_id).name
    with home().db.write() as session:
        deleting.delete_dataset(session, project, name)
    return SUCCESS


@pages.get(_DATASET)
@allow("scanner", by_origin=True)
def fetch(project: Project, dataset_id: str) -> ResponseReturnValue:
    wanted, form = request.args.get("download"), request.args.get("format")
    if not wanted or not form:
        return redirect(url_for("overview.overview", project=project.name))
    dataset, name = _dataset(project, dataset_id), f"{dataset_id}.{now():%Y%m%d_%H%M%S}.{form}"
    if (wanted, form) == ("dataset", "zip"):
        return streamed_download(shapes.flat_zip(home(), viewer_of(project), dataset), name)
    if form != "json" or wanted not in ("classifications", "classifications_all_users"):
        raise Refused("Download a dataset as zip, or classifications or classifications_all_users as json.")
    whose = me() if wanted == "classifications" else None
    if not whose and my_roles()[project] != "lead":
        raise Forbidden(f"Only a lead of {project.name} can see everyone's labels.")
    with home().db.read() as session:
        return download(orjson.dumps(shapes.classifications(session, project, dataset, whose)), name)


@pages.route(f"{_DATASET}/classify", methods=["GET", "POST", "DELETE"])
@allow("scanner", by_origin=True)
def classify(project: Project, dataset_id: str) -> ResponseReturnValue:
    dataset = _dataset(project, dataset_id)
    if request.method == "POST":
        labels = _body(RootModel[dict[str, list[str]]]).root
    elif request.method == "DELETE":
        with home().db.read() as session:
            labels = {name: [] for name in shapes.classifications(session, project, dataset, me())}
    else:
        return redirect(url_for("campaigns.campaigns", project=project.name))
    shapes.classify(home(), project, dataset, me(), labels)
    return Response("success", mimetype="text/plain")


def _body(model: type[Model]) -> Model:
    try:
        return model.model_validate_json(request.get_data())
    except ValidationError as error:
        raise Refused(explain(error)) from None


def _dataset(project: Project, dataset_id: str) -> Dataset:
    with home().db.read() as session:
        dataset = ids.find_dataset(session, project, dataset_id)
    if not dataset:
        raise Refused(f"{project.name} has no dataset {dataset_id}.")
    return dataset
