from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.items.services import get_dataset
from skysieve.projects.models import Project
from skysieve.upkeep import deleting
from skysieve.web.access import allow, home

pages = Blueprint("upkeep", __name__, url_prefix="/projects/<project>")


@pages.route("/datasets/<name>/delete", methods=["GET", "POST"])
@allow("lead")
def delete_dataset(project: Project, name: str) -> ResponseReturnValue:
    if request.method == "POST":
        with home().db.write() as session:
            deleting.delete_dataset(session, project, name)
        return redirect(url_for(".deleted", project=project.name))
    with home().db.read() as session:
        dataset = get_dataset(session, project, name)
        loss = deleting.loss_from_deleting(session, project, dataset)
    return render_template("upkeep/delete.html", dataset=dataset, loss=loss, days=deleting.UNDO_DAYS)


@pages.get("/deleted")
@allow("lead")
def deleted(project: Project) -> ResponseReturnValue:
    with home().db.read() as session:
        datasets = deleting.undoable(session, project)
    return render_template("upkeep/deleted.html", datasets=datasets, days=deleting.UNDO_DAYS)


@pages.post("/deleted/<name>/restore")
@allow("lead")
def undelete(project: Project, name: str) -> ResponseReturnValue:
    with home().db.write() as session:
        deleting.undelete_dataset(session, project, name)
    flash(f"{name} is back, with its labels. Its campaigns stay closed until you reopen them.", "success")
    return redirect(url_for("items.dataset", project=project.name, name=name))
