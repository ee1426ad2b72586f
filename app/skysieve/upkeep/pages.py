from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.campaigns.services import get_campaign
from skysieve.items.services import get_dataset, list_datasets
from skysieve.labels.services import count_labelled
from skysieve.projects.models import Project
from skysieve.projects.visitor import my_roles
from skysieve.upkeep import deleting, removing
from skysieve.web.access import allow, home
from skysieve.web.forms import ask_first, refuse_if_stale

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
    flash(f"{name} is back, with its labels. The campaigns that were open are open again.", "success")
    return redirect(url_for("items.dataset", project=project.name, name=name))


@pages.post("/campaigns/<int:campaign_id>/remove")
@allow("lead")
def remove_campaign(project: Project, campaign_id: int) -> ResponseReturnValue:
    with home().db.write() as session:
        get_campaign(session, project, campaign_id)
        ask_first(
            f"The labels given in campaign {campaign_id} stay. Its list of items goes for good, "
            "and so does any rate that rests on how they were drawn.",
            "Remove the campaign",
        )
        removing.remove_campaign(session, project, campaign_id)
    flash(f"Removed campaign {campaign_id}.", "success")
    return redirect(url_for("campaigns.campaigns", project=project.name))


@pages.post("/remove")
@allow("lead")
def remove_project(project: Project) -> ResponseReturnValue:
    refuse_if_stale({"id": project.id})  # its name may have gone to a new project
    removing.check_removable(project)
    with home().db.read() as session:
        datasets, labelled = len(list_datasets(session, project)), count_labelled(session, project)
    ask_first(
        f"{project.name} goes for good, with all that it holds. "
        f"Datasets: {datasets:,}. Labelled items: {labelled:,}.",
        "Remove the project",
    )
    with home().db.write() as session:
        removing.remove_project(session, project)
    flash(f"Removed the project {project.name}.", "success")
    return redirect(url_for("projects.start" if len(my_roles()) > 1 else "accounts.account"))
