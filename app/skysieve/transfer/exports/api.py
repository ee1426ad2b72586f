from typing import Literal

from apiflask import APIBlueprint, FileSchema
from flask import Response

from skysieve.items.services import get_dataset
from skysieve.labels.api import Scope
from skysieve.projects.models import Project
from skysieve.transfer.exports.embeddings import export_embeddings
from skysieve.transfer.exports.predictions import export_predictions
from skysieve.transfer.exports.scores import export_scores
from skysieve.web.access import allow, home
from skysieve.web.downloads import download, streamed_download
from skysieve.zwickyverse.layouts import LAYOUTS

api = APIBlueprint("export_api", __name__, tag="Items")


class ImagesQuery(Scope):
    layout: Literal["folders", "deepstreaks"] = "folders"


@api.get("/projects/<project>/datasets/<dataset>/scores.csv")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def scores(project: Project, dataset: str) -> Response:
    """Export a dataset's scores"""
    with home().db.read() as session:
        found = get_dataset(session, project, dataset)
    return download(export_scores(home(), project, found), "scores.csv")


@api.get("/projects/<project>/predictions.csv")
@api.input(Scope, location="query")
@api.output(FileSchema(), content_type="text/csv")
@allow("lead")
def predictions(project: Project, query_data: Scope) -> Response:
    """Export the predicted classes of the unlabelled items"""
    return download(export_predictions(home(), project, query_data.within(project)), "predictions.csv")


@api.get("/projects/<project>/datasets/<dataset>/embeddings.npz")
@api.output(FileSchema(), content_type="application/zip")
@allow("lead")
def embeddings(project: Project, dataset: str) -> Response:
    """Export a dataset's embeddings

    As NumPy's .npz, with the arrays `name`, `item_id` and `embedding`. Look-alikes have a high cosine.
    """
    with home().db.read() as session:
        found = get_dataset(session, project, dataset)
    return download(export_embeddings(home(), project, found), "embeddings.npz", "application/zip")


@api.get("/projects/<project>/images.zip")
@api.input(ImagesQuery, location="query")
@api.output(FileSchema(), content_type="application/zip")
@allow("lead")
def images(project: Project, query_data: ImagesQuery) -> Response:
    """Export the labelled images

    As a folder for each class, or as the tree that DeepStreaks' training script reads.
    """
    return streamed_download(
        LAYOUTS[query_data.layout](home(), project, query_data.within(project)), "images.zip"
    )
