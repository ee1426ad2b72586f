"""The demo's orbits: a simulated catalogue, its held-out PHOs, impactors, a campaign and a follow-up."""

import numpy as np

from skysieve.campaigns.drawing import create_campaign
from skysieve.campaigns.requests import CampaignRequest
from skysieve.core.home import Home
from skysieve.ensembles.arrivals import ingest_and_score
from skysieve.kinds.contract import File
from skysieve.orbits.follow_up.services import FollowUpSettings, queue_follow_up
from skysieve.orbits.label_sets.services import make_pho_set
from skysieve.orbits.writing import COLUMNS, COLUMNS_OF_IMPACTORS, write_catalogue
from skysieve.projects.services import get_project
from skysieve.site.demo.tracks import KNOWN
from skysieve_ml.contract import Progress
from skysieve_ml.orbits import simulate

CATALOGUE = "simulated-catalogue"
# Near-Earth, belt, distant and comets. A real catalogue has a far smaller share of the first.
_FAMILY_SIZES = (700, 1200, 50, 50)
_IMPACTORS = 500
_CAMPAIGN = 60


def fill_orbits(home: Home, progress: Progress) -> None:
    with home.db.read() as session:
        project = get_project(session, "orbits")
    rng = np.random.default_rng(1)
    observed = np.concatenate(
        [simulate.observed(family, _FAMILY_SIZES[family], rng) for family in simulate.Family]
    )
    # The first is the object that the simulated night sees.
    seen = KNOWN.orbit()
    seen["H"], seen["arc_days"] = 25, observed["arc_days"][0]
    observed[:1] = seen
    impactors = rng.choice(simulate.shipped_impactors(), _IMPACTORS, replace=False)
    for name, prefix, orbits, columns in (
        ("simulated-impactors", "KI", impactors, COLUMNS_OF_IMPACTORS),
        (CATALOGUE, "SIM", rng.permutation(observed), COLUMNS),
    ):
        table = write_catalogue([f"{prefix}-{number + 1}" for number in range(len(orbits))], orbits, columns)
        ingest_and_score(home, project, name, [File(name, table)])
    make_pho_set(home, project, CATALOGUE, "held-out-PHOs", progress)
    create_campaign(home, project, CampaignRequest(datasets=[CATALOGUE], size=_CAMPAIGN, seed=1), progress)
    with home.db.write() as session:  # for the worker, so that the demo is not kept waiting
        queue_follow_up(session, project, CATALOGUE, FollowUpSettings())
