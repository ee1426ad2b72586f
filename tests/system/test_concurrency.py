import itertools
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import requests
import sqlalchemy as sa
from tests.support import STREAKS_API, noise, truth_table, write_cutouts, write_files

from skysieve.ensembles.services import list_ensembles
from skysieve.items.models import Entry, Item
from skysieve.jobs.models import Job
from skysieve.labels.models import Label, Submission
from skysieve.training.retraining import TrainingRequest, queue_training


def test_labelling_during_an_import_and_a_retrain_loses_nothing(
    cli, home, project, server, add_user, tmp_path, cutouts
):
    table = write_files(tmp_path, {"l.csv": truth_table(cutouts[:100])}) / "l.csv"
    cli("import", write_cutouts(tmp_path / "first", cutouts), "--dataset", "first", "--labels", table)
    files = {f"{seed}.jpg": noise(seed) for seed in range(5000)}
    command = [
        sys.executable,
        "-m",
        "skysieve",
        "import",
        write_files(tmp_path / "big", files),
        "--dataset",
        "big",
    ]

    def busy():
        with home.db.read() as session:
            return importing.poll() is None or session.get(Job, job.id).active

    def scan(name):
        """Label item after item, changing the answer each time round, and return all that was confirmed."""
        headers, sent = {"Authorization": f"Bearer {add_user(name, 'scanner')}"}, []
        turns = itertools.cycle((item, word) for word in ("keep", "bogus") for item in range(101, 301))
        while busy() or len(sent) <= 10:
            item, word = next(turns)
            body = {"key": f"{name}-{len(sent)}", "answers": [{"item": str(item), "words": [word]}]}
            requests.post(
                f"{server.url}{STREAKS_API}/submissions", json=body, headers=headers
            ).raise_for_status()
            sent.append((body["key"], item, frozenset([word])))
            time.sleep(0.1)
        return sent

    with home.db.write() as session:
        job = queue_training(session, project, TrainingRequest(seed=1))
    importing = subprocess.Popen(command, env=os.environ | home.settings.as_environment())
    with ThreadPoolExecutor() as scanners:
        sent = list(itertools.chain(*scanners.map(scan, ["first", "second", "third"])))

    assert importing.returncode == 0
    with home.db.read() as session:
        assert session.get(Job, job.id).state == "done"
        assert len(list_ensembles(session, project)) == 2
        query = sa.select(Submission.key, Label.item_id, Label.words).join(Label)
        labels = session.execute(query.where(Submission.origin == "scanner")).all()
        items = session.execute(sa.select(Entry.path, Item).join(Item).where(Entry.dataset_id == 2)).all()
    assert len(labels) == len(sent) > 30
    assert set(labels) == set(sent)
    assert {path: home.storage.read(item.location) for path, item in items} == files
