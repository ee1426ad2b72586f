import pytest
import sqlalchemy as sa
from tests.app.upkeep.upkeeping import age, elsewhere, pixels, tidy
from tests.support import write_files

from skysieve.campaigns.models import Draw
from skysieve.core.database import shuffled
from skysieve.core.storage import pack_path
from skysieve.ensembles.models import Embeddings, Ensemble, Score
from skysieve.ensembles.services import add_version
from skysieve.items import sampling
from skysieve.items.models import Item
from skysieve.jobs.models import Job
from skysieve.site.installation import open_home
from skysieve.upkeep.models import RetiredPack


@pytest.fixture
def night(cli, tmp_path, cutouts):
    files = {f"{number}.jpg": cutout.jpeg for number, cutout in enumerate(cutouts[:8])}
    folder = write_files(tmp_path / "in", files | {"l.csv": "name,label\n0.jpg,bogus\n"})
    cli("import", folder, "--dataset", "night", "--labels", folder / "l.csv")
    return files


def ask(home, query):
    with home.db.read() as session:
        return set(session.scalars(query))


def test_unused_packs_are_swept_after_two_days_and_nothing_else_is(night, home, project):
    (used,) = home.path.glob("packs/*/*")
    (unused,) = home.storage.write_pack([b"left by a crash"])
    (late,) = home.storage.write_pack([night["0.jpg"]])
    (half := used.with_name(f"{used.name}.0123abcd.partial")).write_text("half")
    (notes := used.with_name("notes.txt")).write_text("not a pack")
    tidy(home, project)
    assert half.exists()
    assert home.storage.read(unused)
    with home.db.write() as session:  # an upload that had written its pack commits
        session.execute(sa.update(Item).where(Item.id == 1).values(pack=late.pack, offset=late.offset))
    age(home, RetiredPack.retired_at, 3)
    tidy(home, project)
    assert set(home.path.glob("packs/*/*")) == {used, notes, home.path / pack_path(late.pack)}
    assert pixels(home) == night


@pytest.mark.parametrize("is_restored", [False, True])
def test_another_database_on_the_same_storage_sweeps_none_of_our_packs(
    cli, home, project, settings, tmp_path, cutouts, is_restored
):
    changes = {"home": tmp_path / "other", "database_url": None, "storage_url": str(home.path)}
    others = settings.model_copy(update=changes)
    cli("import", write_files(tmp_path / "a", {"a.jpg": cutouts[0].jpeg}), "--dataset", "night")
    if is_restored:
        cli("backup", tmp_path / "backup.tar")
        elsewhere(others, "restore", tmp_path / "backup.tar")
    cli("import", write_files(tmp_path / "b", {"b.jpg": cutouts[1].jpeg}), "--dataset", "night")
    other = open_home(others)
    tidy(other, project)
    age(other, RetiredPack.retired_at, 3)
    tidy(other, project)
    other.db.engine.dispose()
    assert pixels(home) == {"a.jpg": cutouts[0].jpeg, "b.jpg": cutouts[1].jpeg}


def test_superseded_scores_go_unless_something_rests_on_them(night, cli, home, project, tmp_path, cutouts):
    cli("campaign", "create", "--dataset", "night", "--size", 2)
    cli("import", write_files(tmp_path / "old", {"old.jpg": cutouts[9].jpeg}), "--dataset", "old")
    for number in range(3):  # a promotion rescores only the latest datasets, and those being labelled
        cli("import", write_files(tmp_path / "new", {"new.jpg": cutouts[10].jpeg}), "--dataset", number)
    with home.db.write() as session:
        first = session.get(Ensemble, project.ensemble_id)
        same = {"folder": first.folder, "recipe": first.recipe, "thresholds": first.thresholds, "outcome": ""}
        add_version(session, project, Ensemble(**same))
    cli("promote", 2)
    first_scores = sa.select(Score.item_id).where(Score.ensemble_id == first.id)
    tidy(home, project)
    assert len(ask(home, first_scores)) == 10

    age(home, Ensemble.created_at, 8)
    tidy(home, project)
    labelled, never_rescored = 1, 9
    assert ask(home, first_scores) == {labelled, never_rescored, *ask(home, sa.select(Draw.item_id))}
    assert len(ask(home, sa.select(Score.item_id).where(Score.ensemble_id != first.id))) == 9
    assert first.id not in ask(home, sa.select(Embeddings.ensemble_id))
    cli("promote", 1)
    assert len(ask(home, first_scores)) == 10


def test_scores_that_were_made_elsewhere_are_never_pruned(night, cli, home, project, tmp_path):
    table = write_files(tmp_path, {"s.csv": "name,score\n1.jpg,0.9\n2.jpg,0.1\n"}) / "s.csv"
    cli("scores", "import", table, "--model", "theirs")
    cli("promote", 1)
    age(home, Ensemble.created_at, 8)
    tidy(home, project)
    assert ask(home, sa.select(Score.item_id).where(Score.ensemble_id != project.ensemble_id)) == {2, 3}


def test_old_jobs_go_except_those_that_made_a_version(home, project):
    with home.db.write() as session:
        for state in ("done", "done", "failed", "queued"):
            session.add(Job(project_id=project.id, task="score", title=state, arguments={}, state=state))
            session.flush()
        session.get(Ensemble, project.ensemble_id).job_id = 1
    age(home, Job.updated_at, 91)
    tidy(home, project)
    assert ask(home, sa.select(Job.id)) == {1, 4, 5}


def test_ids_beyond_five_billion_can_be_shuffled(home):
    with home.db.read() as session:
        for seed in range(20):
            place = session.scalar(sa.select(shuffled(sa.literal(2**62, sa.BigInteger), seed)))
            assert place == session.scalar(
                sa.select(shuffled(sa.literal(2**62 % (2**31 - 1), sa.BigInteger), seed))
            )


@pytest.mark.parametrize("gap", [1, 10**9])
def test_a_sample_is_fair_whether_ids_are_tried_or_sorted(home, project, monkeypatch, gap):
    monkeypatch.setattr(sampling, "_FEW", 10)
    row = {"project_id": project.id, "group": "", "split": "train", "meta": {}}
    row |= dict.fromkeys(("offset", "size", "checksum", "edition"), 0)
    with home.db.write() as session:
        session.add_all(Item(id=number * gap, key=str(number), **row) for number in range(1, 201))
    even = sa.select(Item.id).where(Item.id // gap % 2 == 0)
    with home.db.read() as session:
        samples = [
            [id_ // gap for (id_,) in sampling.at_random(session, even, 20, seed)] for seed in range(50)
        ]
    assert all(len(set(sample)) == 20 for sample in samples)
    assert {number for sample in samples for number in sample} == set(range(2, 201, 2))
    assert 450 < sum(number > 100 for sample in samples for number in sample) < 550
