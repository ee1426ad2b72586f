from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from skysieve.projects.models import Project
from skysieve.transfer.imports.ledger import get_import
from skysieve.transfer.imports.withdrawing import count_kept, withdraw_import
from skysieve.web.access import allow, home
from skysieve.web.forms import ask_first

pages = Blueprint("imports", __name__, url_prefix="/projects/<project>/imports")


@pages.get("/<int:import_id>")
@allow("lead")
def review(project: Project, import_id: int) -> ResponseReturnValue:
    with home().db.read() as session:
        entry = get_import(session, project, import_id)
        return render_template("transfer/imports/import.html", entry=entry, kept=count_kept(session, entry))


@pages.post("/<int:import_id>/withdraw")
@allow("lead")
def withdraw(project: Project, import_id: int) -> ResponseReturnValue:
    with home().db.read() as session:
        entry = get_import(session, project, import_id)
    ask_first(
        f"This takes back the files, labels and metadata that {entry.author.name} sent to "
        f"{(entry.dataset or project).name} in import {import_id}. Only sending them again brings them back.",
        "Withdraw it",
    )
    flash(str(withdraw_import(home(), project, import_id)), "success")
    return redirect(url_for(".review", project=project.name, import_id=import_id))
