"""What the tests of labelling do again and again."""

import uuid

import sqlalchemy as sa
from tests.support import STREAKS_API, multipart, noise

from skysieve.ensembles.scoring import score_dataset
from skysieve.items.models import Entry
from skysieve.items.services import get_dataset
from skysieve.labels.models import Label
from skysieve.projects.services import get_project

FIRST_EXPOSURE = 49510000  # 2018-05-11 at 02:24 UTC


def cutout_name(number, exposure=FIRST_EXPOSURE):
    return f"strkid{exposure}0015{number:04}_pid{exposure}0015_scimref.jpg"


def upload(client, dataset, files, first_seed=0, project="streaks"):
    """Store and score files, or small cutouts under some names. In a new home their ids count from 1."""
    if not isinstance(files, dict):
        files = {name: noise(seed) for seed, name in enumerate(files, first_seed)}
    url = f"/api/v1/projects/{project}/datasets/{dataset}/items"
    assert client.post(url, data=multipart(files)).json["new"] == len(files)
    home = client.application.extensions["skysieve"]
    with home.db.read() as session:
        project = get_project(session, project)
        dataset = get_dataset(session, project, dataset)
    if project.ensemble_id:
        score_dataset(home, project, dataset, lambda *_: None)


def set_verdicts(home, verdicts):
    with home.db.write() as session:
        for item_id, verdict in verdicts.items():
            session.execute(sa.update(Entry).where(Entry.item_id == item_id).values(verdict=verdict))


def act(client, *actions):
    """Send actions as a page's outbox does, and return the refusals."""
    response = client.post(f"{STREAKS_API}/actions", json={"actions": actions})
    assert response.status_code == 200, response.json
    return response.json["refusals"]


def answer(client, items, *words, **options):
    """Label items, and return the key that undoes it."""
    key, answers = uuid.uuid4().hex, [{"item": item, "words": words} for item in items]
    assert act(client, {"do": "label", "key": key, "answers": answers, **options}) == [None]
    return key


def stored_labels(home):
    """Every row of `labels`, oldest first, as (the item's name, its words)."""
    query = sa.select(Entry.name, Label.words).join(Entry, Entry.item_id == Label.item_id).order_by(Label.id)
    with home.db.read() as session:
        return [(name, set(words)) for name, words in session.execute(query)]
