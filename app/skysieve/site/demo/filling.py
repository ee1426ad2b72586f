from collections.abc import Iterator

from skysieve.campaigns.drawing import create_campaign
from skysieve.campaigns.requests import CampaignRequest
from skysieve.core.home import Home
from skysieve.ensembles.arrivals import ingest_and_score
from skysieve.items.services import get_dataset
from skysieve.kinds.contract import File
from skysieve.kinds.projects import enrol
from skysieve.projects.services import get_project
from skysieve.site.demo.orbits import fill_orbits
from skysieve.site.demo.pictures import fill_pictures
from skysieve.site.demo.tracks import add_satellite, object_files, places_for
from skysieve.tracks.updating import update
from skysieve_ml.contract import Progress
from skysieve_ml.streaks import simulate

USER = "demo"
DATASET = "simulated-night"
_CUTOUTS = 2000
_CAMPAIGN = 150


def fill(home: Home, password: str, progress: Progress) -> None:
    """Give an empty home an admin, a scored night, orbits, galaxies, and a campaign on each."""
    with home.db.write() as session:
        lead = enrol(session, USER, password, "admin")
        project = get_project(session, "streaks")

    # First, so that the newest campaign, which /label opens, is the streaks'.
    fill_orbits(home, progress)
    fill_pictures(home, lead, progress)

    def night() -> Iterator[File]:
        names = []
        for number, cutout in enumerate(simulate.night(_CUTOUTS, seed=1, asteroids=0.03)):
            names.append(cutout.name)
            progress(number / _CUTOUTS, "Simulating cutouts")
            yield File(cutout.name, cutout.jpeg)
        yield places_for(names)

    ingest_and_score(home, project, DATASET, night())
    create_campaign(home, project, CampaignRequest(datasets=[DATASET], size=_CAMPAIGN, seed=1), progress)
    # These come after the campaign is drawn, so that no scanner is blind to them.
    ingest_and_score(home, project, DATASET, object_files())
    add_satellite(home, project)
    with home.db.read() as session:
        dataset = get_dataset(session, project, DATASET)
    update(home, project, dataset, progress)
