import io
import json
import shutil
import tarfile
import zipfile
from datetime import timedelta

import pytest
import sqlalchemy as sa
from tests.app.upkeep.upkeeping import age, elsewhere, pixels, tidy
from tests.support import STREAKS_API, logged_in, multipart, read_rows, write_files

from skysieve.core.database import now
from skysieve.core.schema import METADATA
from skysieve.core.settings import Settings
from skysieve.ensembles.models import Ensemble, Score, ScoringCounts
from skysieve.items.damage import HOLDERS
from skysieve.items.models import Entry, Item
from skysieve.jobs.models import Job, Worker
from skysieve.jobs.running import run_job
from skysieve.site.installation import open_home
from skysieve.streaks.kind import Cutouts
from skysieve.training.snapshots import gather
from skysieve_ml.contract import CannotTrain

HARMS = {
    "lost": (lambda pack: pack.unlink(), {"b0.jpg", "b1.jpg", "b2.jpg", "b3.jpg"}),
    "cut": (lambda pack: pack.write_bytes(pack.read_bytes()[: start_of(pack, 2) + 9]), {"b2.jpg", "b3.jpg"}),
    "rotten": (lambda pack: rot(pack, start_of(pack, 0) + 700), {"b0.jpg"}),
}


def start_of(pack, number):
    with tarfile.open(pack) as archive:
        return archive.getmembers()[number].offset_data


def rot(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"rot")


@pytest.fixture
def night(cli, tmp_path, cutouts):
    """Two packs of four cutouts, a0 to a3 and b0 to b3. The first and the last of each are labelled."""
    files = {}
    for pack, some in (("a", cutouts[:4]), ("b", cutouts[4:8])):
        ours = {f"{pack}{number}.jpg": cutout.jpeg for number, cutout in enumerate(some)}
        table = {"l.csv": f"name,label\n{pack}0.jpg,bogus\n{pack}3.jpg,keep\n"}
        folder = write_files(tmp_path / pack, ours | table)
        cli("import", folder, "--dataset", "night", "--labels", folder / "l.csv")
        files |= ours
    return files


@pytest.fixture
def pack(night, home):
    with home.db.read() as session:
        (path,) = home.path.glob(f"packs/*/{session.get(Item, 5).pack}")
    return path


def forget_scores(home):
    with home.db.write() as session:
        session.execute(sa.delete(Score))
        session.execute(sa.update(Entry).values(ensemble_id=None, verdict=None))


def unscored(home):
    with home.db.read() as session:
        waiting = session.scalars(sa.select(Job.id).where(Job.state == "queued")).all()
    for job_id in waiting:
        run_job(home, job_id)
    with home.db.read() as session:
        return set(session.scalars(sa.select(Entry.name).where(Entry.verdict.is_(None))))


def restored(tmp_path, source, status=0):
    settings = Settings(home=tmp_path / "other", database_url=None)
    shutil.rmtree(settings.home, ignore_errors=True)
    elsewhere(settings, "restore", source, status=status)
    return open_home(settings)


@pytest.mark.parametrize("harm", HARMS)
def test_damaged_items_are_skipped_and_named_everywhere_until_sent_again(
    night, pack, harm, cli, api, app, home, project, tmp_path
):
    spoil, bad = HARMS[harm]
    spoil(pack)
    lead = api()
    forget_scores(home)
    said = cli("promote", 1).output
    assert {name for name in night if name in said} == bad == unscored(home)
    assert {each["path"] for each in lead.get(f"{STREAKS_API}/damage").json["results"]} == bad
    assert f"Damaged files: {len(bad)}" in logged_in(app, "lead").get("/projects/streaks/datasets").text
    assert min(bad) in logged_in(app, "lead").get("/projects/streaks/damage").text

    examples = gather(home, project, 1)
    assert {each.read() for each in examples.labelled} == {
        night[name] for name in {"a0.jpg", "a3.jpg", "b0.jpg", "b3.jpg"} - bad
    }
    assert all(each.read() for each in examples.sample)
    with zipfile.ZipFile(io.BytesIO(lead.get(f"{STREAKS_API}/images.zip").data)) as export:
        left_out = {each["name"] for each in json.loads(export.read("manifest.json"))["left_out"]}
        images = {path.split("/")[-1]: export.read(path) for path in export.namelist() if ".jpg" in path}
    assert left_out == bad & {"b0.jpg", "b3.jpg"}
    assert images == {name: night[name] for name in {"a0.jpg", "a3.jpg", "b0.jpg", "b3.jpg"} - bad}
    for item_id, name in enumerate(night, 1):
        original = lead.get(f"{STREAKS_API}/items/{item_id}/original")
        assert original.status_code == 410 if name in bad else original.data == night[name]

    lead.post(f"{STREAKS_API}/datasets/night/items", data=multipart({name: night[name] for name in bad}))
    assert (pixels(home), unscored(home)) == (night, set())
    assert lead.get(f"{STREAKS_API}/damage").json["results"] == []
    cli("verify")


@pytest.mark.parametrize("harm", ["lost", "rotten"])
def test_a_retrain_names_what_is_damaged_while_it_runs_and_the_next_leaves_it_out(
    night, pack, harm, cli, api, monkeypatch
):
    spoil, bad = HARMS[harm]
    harms = [spoil]

    def train(kind, run, progress):
        if harms:
            harms.pop()(pack)
        raise CannotTrain(f"It read {len([each.read() for each in run.labelled])} labelled items.")

    monkeypatch.setattr(Cutouts, "train", train)
    said = cli("train", status=1).output
    assert {name for name in night if name in said.rpartition("Retrain again")[2]} == bad
    assert {each["path"] for each in api().get(f"{STREAKS_API}/damage").json["results"]} == bad
    assert f"It read {4 - len(bad & {'b0.jpg', 'b3.jpg'})} labelled" in cli("train", status=1).output


def test_a_campaign_leaves_out_a_pack_that_was_lost_after_scoring(pack, cli, tmp_path):
    pack.unlink()
    cli("campaign", "create", "--dataset", "night", "--size", 4, "--out", tmp_path / "drawn.csv")
    assert {row["name"] for row in read_rows((tmp_path / "drawn.csv").read_text())} == {"a1.jpg", "a2.jpg"}


def test_a_campaign_with_only_damaged_items_to_draw_says_so(night, home, api):
    shutil.rmtree(home.storage.folder / "packs")
    refusal = api().post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 4})
    assert "These are damaged, and need sending again" in refusal.json["message"]


def test_an_item_that_is_damaged_after_the_draw_is_not_asked_about_until_it_is_mended(pack, night, api):
    lead, scanner = api(), api("ann", "scanner")
    lead.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 4})

    def handed_out():
        handout = scanner.post(f"{STREAKS_API}/campaigns/1/leases", json={}).json
        return {item["name"] for item in handout["items"]}, handout["votes_wanted"]

    assert handed_out() == ({"a1.jpg", "a2.jpg", "b1.jpg", "b2.jpg"}, 4)
    rot(pack, start_of(pack, 1) + 700)
    scanner.get(f"{STREAKS_API}/items/6/picture")
    assert handed_out() == ({"a1.jpg", "a2.jpg", "b2.jpg"}, 3)
    lead.post(f"{STREAKS_API}/datasets/night/items", data=multipart({"b1.jpg": night["b1.jpg"]}))
    assert handed_out() == ({"a1.jpg", "a2.jpg", "b1.jpg", "b2.jpg"}, 4)


def test_the_home_and_campaigns_pages_say_what_is_damaged_and_show_no_broken_picture(pack, night, api, app):
    boss = api("boss", "lead")
    boss.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 4})
    lead = logged_in(app, "boss")

    def said():
        start, campaigns = (lead.get(f"/projects/streaks{page}").text for page in ("", "/campaigns"))
        return "items/6/picture" in start, "Damaged files: 1" in start, "1 of its items counts" in campaigns

    assert said() == (True, False, False)
    rot(pack, start_of(pack, 1) + 700)
    boss.get(f"{STREAKS_API}/items/6/picture")
    assert said() == (False, True, True)


def test_a_pack_that_is_put_back_by_hand_is_scored_after_the_next_tidy_up(pack, cli, home, project):
    whole = pack.read_bytes()
    pack.unlink()
    forget_scores(home)
    cli("promote", 1)
    pack.write_bytes(whole)
    tidy(home, project)
    assert unscored(home) == set()


@pytest.mark.parametrize("harm", ["lost", "rotten"])
def test_a_backup_that_met_damage_goes_beside_the_good_one_which_repairs_it(
    night, pack, harm, cli, home, tmp_path
):
    cli("backup", backup := tmp_path / "backup.tar")
    good = backup.read_bytes()
    spoil, bad = HARMS[harm]
    spoil(pack)
    said = cli("backup", backup, status=1).stderr
    assert {name for name in night if name in said} == bad
    assert backup.read_bytes() == good
    other = restored(tmp_path, f"{backup}.damaged", status=1)
    assert {name for name in night if name in elsewhere(other.settings, "verify", status=1)} == bad

    assert "Problems found: 1" in cli("verify", "--repair-from", f"{backup}.damaged", status=1).stderr
    assert f"Mended {len(bad)} items" in cli("verify", "--repair-from", backup).output
    assert pixels(home) == night
    for mended in set(home.path.glob("packs/*/*")):  # the new pack too, of which the backup knows nothing
        mended.unlink()
    cli("verify", "--repair-from", backup)
    assert pixels(home) == night


def test_a_backup_to_a_folder_copies_only_new_packs_and_keeps_good_copies(
    night, pack, cli, home, tmp_path, cutouts
):
    folder = f"{tmp_path}/backups/"
    assert "copied: 2" in cli("backup", folder).output
    HARMS["cut"][0](pack)
    assert "copied: 0" in cli("backup", folder).output
    assert pixels(restored(tmp_path, folder)) == night

    before = set(home.path.glob("packs/*/*"))
    cli("import", new := write_files(tmp_path / "c", {"c.jpg": cutouts[9].jpeg}), "--dataset", "night")
    rot(*(set(home.path.glob("packs/*/*")) - before), 900)
    for _night in range(2):
        assert "'c.jpg' in night" in cli("backup", folder, status=1).stderr
    assert "met damage" in elsewhere(
        Settings(home=tmp_path / "x", database_url=None), "restore", folder, status=1
    )
    assert pixels(restored(tmp_path, f"{folder}backup.db")) == night

    cli("import", new, "--dataset", "night")
    cli("verify", "--repair-from", folder)
    assert "copied: 2" in cli("backup", folder).output
    assert pixels(restored(tmp_path, folder)) == night | {"c.jpg": cutouts[9].jpeg}
    assert "a place of its own" in cli("backup", home.path, status=1).stderr


def test_a_corrupt_ensemble_fails_readiness_and_is_repaired(night, cli, app, home, tmp_path):
    cli("backup", backup := tmp_path / "backup.tar")
    good = backup.read_bytes()
    assert app.test_client().get("/readyz").json["ensembles"]
    with home.db.read() as session:
        folder = home.storage.ensemble_folder(session.get(Ensemble, 1).folder)
    weights = max(folder.iterdir(), key=lambda path: path.stat().st_size)
    rot(weights, weights.stat().st_size // 2)  # where a network still loads, and gives other scores
    assert not app.test_client().get("/readyz").json["ensembles"]
    assert "version 1 of" in cli("backup", backup, status=1).stderr
    assert backup.read_bytes() == good
    assert "and 1 ensembles" in cli("verify", "--repair-from", backup).output
    assert app.test_client().get("/readyz").json["ensembles"]


def test_an_ensemble_from_before_checksums_gains_one(home, project):
    with home.db.write() as session:
        ensemble = session.get(Ensemble, project.ensemble_id)
        name, ensemble.folder = ensemble.folder, ensemble.folder.partition("-")[0]
    (home.path / "ensembles" / name).rename(home.path / "ensembles" / ensemble.folder)
    tidy(home, project)
    with home.db.read() as session:
        assert session.get(Ensemble, project.ensemble_id).folder == name


def test_readiness_fails_while_a_backlog_stands_still(night, api, app, home, cutouts):
    def is_moving():
        with home.db.write() as session:
            session.merge(Worker(name="one", seen_at=now()))
        response = app.test_client().get("/readyz")
        assert response.status_code == (200 if response.json["backlog"] else 503)
        return response.json["backlog"]

    age(home, ScoringCounts.scored_at, 1)
    api().post(f"{STREAKS_API}/datasets/night/items", data=multipart({"c.jpg": cutouts[9].jpeg}))
    assert is_moving()
    age(home, Job.created_at, 1)
    assert not is_moving()
    age(home, ScoringCounts.scored_at, 0)
    assert is_moving()
    with home.db.write() as session:
        session.execute(sa.update(Job).values(state="failed", updated_at=now() + timedelta(seconds=1)))
    assert not is_moving()
    with home.db.write() as session:  # as when a project's first version is trained after its datasets came
        session.execute(sa.update(Ensemble).where(Ensemble.id == 1).values(job_id=1, created_at=now()))
    assert is_moving()


def test_every_table_that_points_into_packs_is_known_to_upkeep():
    pointing = {table.name for table in METADATA.sorted_tables if "pack" in table.columns} - {"damage"}
    assert pointing == {model.__tablename__ for model in HOLDERS}
