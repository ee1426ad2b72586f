from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from skysieve.ensembles.scoring import standing_of
from skysieve.ensembles.services import current_ensemble, queue_scoring
from skysieve.items.services import best_entries, get_dataset, list_datasets
from skysieve.jobs.services import active_jobs
from skysieve.kinds.registry import kind_of
from skysieve.projects.models import Project
from skysieve.projects.vocabulary import meanings
from skysieve.review.overview.counts import cover_of, labels_in_dataset
from skysieve.review.visitor import viewer_of
from skysieve.training.snapshots import mark_test_only
from skysieve.transfer.imports.ledger import recent_imports
from skysieve.web.access import allow, home
from skysieve.web.failures import flashing_refusals
from skysieve.web.forms import ask_first

pages = Blueprint("items", __name__, url_prefix="/projects/<project>/datasets")

_BEST_SHOWN = 48
_COVER = 4
_DATASETS_SHOWN = 30
_IMPORTS_SHOWN = 10

pages.add_app_template_filter(meanings)


@pages.get("")
@allow("lead")
def datasets(project: Project) -> ResponseReturnValue:
    start = max(request.args.get("start", 0, type=int), 0)
    with home().db.read() as session:
        every, end = list_datasets(session, project), start + _DATASETS_SHOWN
        shown, viewer = every[start:end], viewer_of(project)
        pictured = shown if kind_of(project).holds_images else []
        return render_template(
            "items/datasets.html",
            datasets={each: standing_of(session, each, project.ensemble_id) for each in shown},
            labels={each: labels_in_dataset(session, viewer, each) for each in shown},
            covers={each: cover_of(session, viewer, each, _COVER) for each in pictured},
            older=end if end < len(every) else None,
            imports=recent_imports(session, project, _IMPORTS_SHOWN),
        )


@pages.get("/<name>")
@allow("lead")
def dataset(project: Project, name: str) -> ResponseReturnValue:
    with home().db.read() as session:
        found = get_dataset(session, project, name)
        ensemble = current_ensemble(session, project) if project.ensemble_id else None
        return render_template(
            "items/dataset.html",
            dataset=found,
            ensemble=ensemble,
            standing=standing_of(session, found, project.ensemble_id),
            imports=recent_imports(session, project, _IMPORTS_SHOWN, found),
            best=best_entries(session, found, _BEST_SHOWN),
            jobs=[j for j in active_jobs(session, project, "score") if j.arguments["dataset_id"] == found.id],
        )


@pages.post("/<name>/score")
@allow("lead")
def score(project: Project, name: str) -> ResponseReturnValue:
    with home().db.write() as session:
        queue_scoring(session, project, get_dataset(session, project, name))
    return redirect(url_for(".dataset", project=project.name, name=name))


@pages.post("/<name>/test-only")
@allow("lead")
def test_only(project: Project, name: str) -> ResponseReturnValue:
    with flashing_refusals(), home().db.write() as session:
        mark_test_only(session, get_dataset(session, project, name))
        ask_first(f"No item of {name} will ever be trained on. This cannot be undone.", "Make it test-only")
    return redirect(url_for(".dataset", project=project.name, name=name))
