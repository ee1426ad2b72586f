"""The demo's project with its own classes: made-up galaxies, some labels, a campaign and a first training."""

import io

from skysieve.accounts.models import User
from skysieve.campaigns.drawing import create_campaign
from skysieve.campaigns.requests import CampaignRequest
from skysieve.core.home import Home
from skysieve.kinds.contract import File
from skysieve.training.project_setup import NewProject, start_project
from skysieve.training.retraining import TrainingRequest, queue_training
from skysieve.transfer.imports.services import Upload, import_upload
from skysieve_ml.contract import Progress
from skysieve_ml.imaging.files import to_png
from skysieve_ml.pictures import simulate

PROJECT = "galaxies"
DATASET = "simulated-galaxies"
_PICTURES, _LABELLED, _CAMPAIGN = 600, 100, 60


def fill_pictures(home: Home, lead: User, progress: Progress) -> None:
    progress(0.0, "Simulating galaxies")
    new = NewProject(PROJECT, "Made-up galaxies, to try classes of your own.", classes=simulate.CLASSES)
    with home.db.write() as session:
        project = start_project(home, session, lead, new)
    pictures, labels = simulate.galaxies(_PICTURES, seed=1)
    files = [File(f"galaxy-{number:03}.png", to_png(picture)) for number, picture in enumerate(pictures)]
    table = "".join(f"{file.path},{label}\n" for file, label in zip(files, labels[:_LABELLED], strict=False))
    import_upload(home, project, lead, Upload(DATASET, files, io.BytesIO(f"name,label\n{table}".encode())))
    create_campaign(home, project, CampaignRequest(datasets=[DATASET], size=_CAMPAIGN, seed=1), progress)
    with home.db.write() as session:  # for the worker, so that the demo is not kept waiting
        queue_training(session, project, TrainingRequest(seed=1))
