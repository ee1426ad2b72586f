"""A night's measured completeness, as its page shows it."""

import math
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Session

from skysieve.ensembles.models import Ensemble
from skysieve.items.models import Dataset
from skysieve.projects.models import Project
from skysieve.review.dashboard.figures import completeness_of
from skysieve.review.dashboard.models import CompletenessMeasurement
from skysieve_ml.rates import Share


class Recovery(NamedTuple):
    version: int
    completeness: Share | None
    known: int
    missed: list[dict[str, Any]]
    charts: list[dict[str, Any]]


def find_recovery(session: Session, project: Project, dataset: Dataset) -> Recovery | None:
    """By the current version, if that has been measured on it."""
    query = (
        sa.select(CompletenessMeasurement, Ensemble.version)
        .join(Ensemble)
        .where(CompletenessMeasurement.dataset_id == dataset.id, Ensemble.id == project.ensemble_id)
    )
    found = session.execute(query).first()
    if not found:
        return None
    measurement, version = found
    known = measurement.known["objects"]
    missed = [{"id": each["item_id"], "note": each["name"]} for each in known if not each["found"]]
    charts = [_by_length_and_brightness(measurement.implants)] if measurement.implants else []
    if measured := [each for each in known if each["length"] and each["flux"]]:
        charts.append(_known_objects(measured))
    return Recovery(version, completeness_of(measurement), len(known), missed, charts)


def _by_length_and_brightness(implants: dict[str, Any]) -> dict[str, Any]:
    lines = {
        f"peak of {peak:g} sky sigmas": [
            [x, 100 * y] for x, y in zip(implants["lengths_px"], row, strict=True)
        ]
        for peak, row in zip(implants["peaks_sigma"], implants["shares"], strict=True)
    }
    title = f"Implants on top of each cutout's artefact, {implants['per_cell']} a point"
    return {
        "title": title,
        "x": "length, px",
        "y": "found, %",
        "y_range": [0, 100],
        "lines": lines,
        "dots": True,
    }


def _known_objects(known: list[dict[str, Any]]) -> dict[str, Any]:
    """After Fig. 9 of Duev et al. 2019."""
    lines = {
        name: [[each["length"], math.log10(each["flux"])] for each in known if each["found"] == found]
        for name, found in (("found", True), ("missed", False))
    }
    return {
        "title": "Known objects",
        "x": "length, px",
        "y": "log10 of flux, DN",
        "lines": lines,
        "scatter": True,
    }
