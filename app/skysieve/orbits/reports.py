"""What a version's page shows beyond what its training recorded."""

import json
from typing import Any, NamedTuple

import numpy as np

from skysieve.core.home import Home
from skysieve.ensembles.models import Ensemble
from skysieve.orbits.files import load_ensemble
from skysieve.orbits.label_sets.services import sample_of
from skysieve.projects.models import Project
from skysieve.training.sets.labels import list_sets
from skysieve_ml.orbits import ensemble
from skysieve_ml.rates import Share, share_of

_SAMPLE = 5000


class HeldOutRate(NamedTuple):
    name: str
    label: str | None
    size: int
    flagged: Share


def details_of(home: Home, version: Ensemble) -> dict[str, Any] | None:
    """A version's own report, or the shipped one if it has the shipped starter's `hoi` and `risk`."""
    if version.report.get("details") or version.holds_only_scores:
        return version.report.get("details")
    stored, shipped = map(
        ensemble.Ensemble.read, (home.storage.ensemble_folder(version.folder), ensemble.STARTER)
    )
    if not all(map(np.array_equal, stored.hoi + stored.risk, shipped.hoi + shipped.risk)):
        return None
    details: dict[str, Any] = json.loads(ensemble.STARTER_REPORT.read_text())
    for areas in () if stored.ranking else (details["auc"], details["auc_very_close"]):
        del areas["expected distance"]
    return details | {"shipped": True}


def held_out_rates(home: Home, project: Project, version: Ensemble) -> list[HeldOutRate]:
    """The share that a version flags of each held-out set, or of an even sample of a large one."""
    with home.db.read() as session:
        sets = [each for each in list_sets(session, project) if each.dataset.test_only]
    rates = []
    for found in () if version.holds_only_scores else sets:
        if len(orbits := sample_of(home, found, _SAMPLE)):
            flagged = load_ensemble(home, project, version.version).hoi_of(orbits) >= ensemble.THRESHOLD
            share = share_flagged(float(flagged.mean()), len(flagged))
            rates.append(HeldOutRate(found.dataset.name, found.labelling.word, found.dataset.size, share))
    return rates


def share_flagged(share: float, count: int) -> Share:
    hits = round(share * count)
    return Share(hits, count, *share_of(hits, count))
