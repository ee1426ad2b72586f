"""What a running server does with nobody asking."""

from datetime import timedelta

import requests
import sqlalchemy as sa
from tests.support import STREAKS_API, Server, truth_table, wait_for, write_cutouts, write_files

from skysieve.core.database import now
from skysieve.items.models import Dataset
from skysieve.jobs.models import ACTIVE, Job
from skysieve.labels.models import Label
from skysieve.upkeep.models import RetiredPack


def ended(home, task):
    with home.db.read() as session:
        return session.scalars(sa.select(Job).where(Job.task == task, Job.state.not_in(ACTIVE))).all()


def set_back(home, column, days, *which):
    with home.db.write() as session:
        session.execute(sa.update(column.class_).where(*which).values({column: now() - timedelta(days)}))


def test_a_dataset_deleted_thirty_days_ago_is_purged_and_its_pack_freed(cli, api, home, tmp_path, cutouts):
    lead, packs = api(), []
    for name, some in {"expired": cutouts[:3], "recent": cutouts[3:5]}.items():
        table = write_files(tmp_path, {"labels.csv": truth_table(some)}) / "labels.csv"
        cli("import", write_cutouts(tmp_path / name, some), "--dataset", name, "--labels", table)
        packs += set(home.path.glob("packs/*/*")) - set(packs)
        assert lead.delete(f"{STREAKS_API}/datasets/{name}").status_code == 204
    set_back(home, Dataset.deleted_at, 30.1, Dataset.name == "expired")
    set_back(home, Dataset.deleted_at, 29.9, Dataset.name == "recent")

    with Server(["serve"], home.settings.as_environment(), tmp_path / "server.log"):
        assert "Removed 1 deleted" in wait_for(lambda: ended(home, "tidy"))[0].message
        assert all(pack.exists() for pack in packs)
        set_back(home, RetiredPack.retired_at, 3)
        set_back(home, Job.created_at, 3)
        wait_for(lambda: len(ended(home, "tidy")) == 2)
    assert [pack.exists() for pack in packs] == [False, True]
    assert lead.post(f"{STREAKS_API}/datasets/expired/restore").status_code == 404
    assert lead.post(f"{STREAKS_API}/datasets/recent/restore").status_code == 204
    with home.db.read() as session:
        assert session.scalar(sa.select(sa.func.count()).select_from(Label)) == 2
    cli("verify")


def test_a_finished_campaign_retrains_once_whatever_keras_json_says(cli, add_user, home, tmp_path, cutouts):
    cli("import", write_cutouts(tmp_path / "in", cutouts[:30]), "--dataset", "night")
    foreign = '{"backend": "torch", "image_data_format": "channels_first", "floatx": "float16"}'
    user = write_files(tmp_path / "user", {".keras/keras.json": foreign})
    environment = home.settings.as_environment() | {"HOME": str(user), "SKYSIEVE_TRAINING_EFFORT": "0.005"}
    with Server(["serve"], environment, tmp_path / "server.log") as server, requests.Session() as lead:
        lead.headers["Authorization"] = f"Bearer {add_user('lead', 'lead')}"
        api = server.url + STREAKS_API
        request = {"datasets": ["night"], "size": 30, "strategy": "random", "retrain": True}
        assert lead.post(f"{api}/campaigns", json=request).ok
        words = {cutout.name: sorted(cutout.words) for cutout in cutouts}
        items = lead.get(f"{api}/datasets/night/items").json()["results"]
        answers = [{"item": item["id"], "words": words[item["name"]]} for item in items]
        assert lead.post(f"{api}/submissions", json={"key": "all", "answers": answers}).ok
        (job,) = wait_for(lambda: ended(home, "train"))
    assert job.state == "done", job.message
    assert job.message.startswith("Version 2 was")
    assert "It ran on " in job.message
    with home.db.read() as session:
        assert session.scalars(sa.select(Job.id).where(Job.task == "train")).all() == [job.id]
