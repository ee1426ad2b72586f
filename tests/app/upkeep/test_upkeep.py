import shutil
import threading
from datetime import timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa
from tests.app.upkeep.upkeeping import FILES, age, elsewhere, pixels, tidy
from tests.support import STREAKS_API, logged_in, multipart, noise, wait_for, write_files

from skysieve.accounts.audit.models import AuditEvent
from skysieve.core.database import now
from skysieve.core.schema import METADATA
from skysieve.core.settings import Settings
from skysieve.items.models import Dataset, Entry, Item
from skysieve.jobs.models import Worker
from skysieve.labels.models import Consensus, Label, WordSet
from skysieve.projects.models import Project
from skysieve.site.installation import open_home
from skysieve.training.snapshots import freeze, gather
from skysieve.transfer.imports.models import Import
from skysieve.upkeep.models import RetiredPack
from skysieve.upkeep.sweeping import SIGNATURE


@pytest.fixture
def night(cli, tmp_path, cutouts):
    """Six rejects, of which the first is labelled, and an asteroid."""
    asteroids = {
        f"asteroid{n}.jpg": c.jpeg for n, c in enumerate(c for c in cutouts[:40] if "keep" in c.words)
    }
    folder = write_files(tmp_path / "in", FILES | asteroids | {"l.csv": "name,label\n0.jpg,bogus\n"})
    cli("import", folder, "--dataset", "night", "--labels", folder / "l.csv")
    return FILES | asteroids


def test_a_backup_taken_during_labelling_restores_on_an_empty_machine(night, cli, api, home, tmp_path):
    scanner, stop, confirmed = api("scanner", "scanner"), threading.Event(), []

    def label():
        while not stop.is_set():
            answer = {"item": "2", "words": ["keep" if len(confirmed) % 2 else "bogus"]}
            body = {"key": str(len(confirmed)), "answers": [answer]}
            confirmed.append(scanner.post(f"{STREAKS_API}/submissions", json=body).status_code)

    (labelling := threading.Thread(target=label)).start()
    before = wait_for(lambda: len(confirmed) >= 3 and len(confirmed))
    cli("backup", tmp_path / "backup.tar")
    stop.set()
    labelling.join()

    other = Settings(home=tmp_path / "other", database_url=None)
    elsewhere(other, "restore", tmp_path / "backup.tar")
    assert "whole" in elsewhere(other, "verify")
    restored = open_home(other)
    assert pixels(restored) == night
    history = sa.select(Label.item_id, Label.words).order_by(Label.id)
    with home.db.read() as here, restored.db.read() as there:
        kept = there.execute(history).all()
        assert kept == here.execute(history).all()[: len(kept)]
        assert len(kept) > before
        assert kept[-1].words <= there.get(Consensus, 2).words
    assert (
        elsewhere(other, "score", tmp_path / "in/0.jpg", "--out", "-")
        == cli("score", tmp_path / "in/0.jpg", "--out", "-").output
    )
    assert "in use" in elsewhere(other, "restore", tmp_path / "backup.tar", status=1)


@pytest.mark.parametrize(
    "spoil", [lambda whole: whole[: len(whole) // 2], lambda whole: whole[:-20_000], lambda _: b"text"]
)
def test_a_damaged_backup_is_refused_and_a_whole_one_then_restores(cli, tmp_path, spoil):
    source = Settings(home=tmp_path / "source", database_url=None)
    elsewhere(source, "import", write_files(tmp_path / "in", FILES), "--dataset", "d")
    elsewhere(source, "backup", tmp_path / "whole.tar")
    (tmp_path / "bad.tar").write_bytes(spoil((tmp_path / "whole.tar").read_bytes()))
    assert "not a whole SkySieve backup" in cli("restore", tmp_path / "bad.tar", status=1).stderr
    cli("restore", tmp_path / "whole.tar")
    assert (
        "1 new, 6 known"
        in cli("import", write_files(tmp_path / "in", {"new.jpg": noise(9)}), "--dataset", "d").output
    )


@pytest.fixture
def full_home(settings):
    """A real SQLite home with cutouts and orbits, and a made-up row in each table that it leaves empty."""
    shutil.copytree(Path(__file__).parents[2] / "homes/0.1.0/home", settings.home)
    home = open_home(Settings(home=settings.home, database_url=None))
    samples = {sa.Boolean: True, sa.BigInteger: 1, sa.Double: 0.1, sa.Text: "é\t\\N", sa.DateTime: now()}
    samples |= {sa.LargeBinary: b"\0\xff", sa.JSON: {"a": None}, WordSet: frozenset(["keep"])}
    with home.db.write() as session:
        for table in METADATA.sorted_tables:
            if not session.scalar(sa.select(sa.func.count()).select_from(table)):
                row = {column.name: samples[type(column.type)] for column in table.columns}
                if table.name == "revisions":
                    item = session.get(Item, 1)
                    row |= dict(zip(("pack", "pack_offset", "size", "checksum"), item.location, strict=True))
                session.execute(sa.insert(table).values(row))
        session.execute(sa.delete(Worker))
        session.execute(sa.text("UPDATE sqlite_sequence SET seq = 100 WHERE name = 'imports'"))
    yield home
    home.db.engine.dispose()


def every_row(home):
    with home.db.read() as session:
        rows = {
            table.name: session.execute(sa.select(table).order_by(*table.primary_key)).all()
            for table in METADATA.sorted_tables
        }
    home.db.engine.dispose()
    # A restored copy signs its packs differently.
    return rows | {"secrets": [row for row in rows["secrets"] if row.name != SIGNATURE]}


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_every_table_survives_the_move_to_postgresql_and_a_restore(full_home, settings, cli, tmp_path):
    move = full_home.settings, "move-database", settings.database_url
    assert "Stop SkySieve" in elsewhere(*move, status=1)
    before = every_row(full_home)
    elsewhere(*move)
    assert "SKYSIEVE_DATABASE_URL" in elsewhere(full_home.settings, "verify", status=1)
    cli("backup", tmp_path / "backup.tar")
    elsewhere(
        other := Settings(home=tmp_path / "other", database_url=None), "restore", tmp_path / "backup.tar"
    )
    for each in (settings, other):
        home = open_home(each)
        assert every_row(home) == before
        elsewhere(each, "verify")
        with home.db.write() as session:
            session.add(new := Import(project_id=1, author_id=1, key="new"))
        assert new.id == 101
        home.db.engine.dispose()


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_deleted_datasets_leave_only_history_in_any_table(full_home):
    with full_home.db.write() as session:
        session.execute(sa.update(Dataset).values(deleted_at=now() - timedelta(31)))
        projects = session.scalars(sa.select(Project)).all()
    for project in projects:
        tidy(full_home, project)
    about_data = {
        key.parent.table.name
        for table in METADATA.sorted_tables
        for key in table.foreign_keys
        if key.column.table.name in ("items", "datasets", "campaigns") and not key.parent.nullable
    }
    left = {name for name, rows in every_row(full_home).items() if rows}
    assert left & about_data == {"facts", "orbit_terms", "scores", "finds", "snapshot_items", "revisions"}
    elsewhere(full_home.settings, "verify")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_wrong_settings_are_refused_before_they_can_lose_anything(cli, home, settings, tmp_path):
    (backup := tmp_path / "backup.tar").write_text("last night's")
    assert "SKYSIEVE_HOME" in cli("backup", backup, status=1).stderr
    assert backup.read_text() == "last night's"
    for name, value in [("storage_url", tmp_path), ("storage_url", "no://x"), ("database_url", "mysql:///x")]:
        wrong = settings.model_copy(update={name: value})
        assert f"SKYSIEVE_{name.upper()}" in elsewhere(wrong, "labels", "export", "--out", "-", status=1)


def test_verify_names_a_damaged_pack_and_a_missing_ensemble(night, cli, home):
    (pack,) = home.path.glob("packs/*/*.tar")
    with pack.open("r+b") as file:
        file.seek(700)
        file.write(b"rot")
    next(home.path.glob("ensembles/*/screen.onnx")).unlink()
    report = cli("verify", status=1).stderr
    assert f"{pack.name} is damaged: 1 of" in report
    assert "version 1 of streaks does not load" in report


def test_retention_drops_only_old_unlabelled_rejects_and_only_when_set(night, home, project, cli, tmp_path):
    examples = gather(home, project, seed=1)
    freeze(
        home,
        project,
        examples._replace(sample=[example for example in examples.sample if example.id != 3][:1]),
    )
    in_snapshot = {
        name
        for name, content in night.items()
        if content == next(e for e in examples.sample if e.id != 3).read()
    }
    with home.db.read() as session:
        plausible = set(session.scalars(sa.select(Entry.name).where(Entry.verdict >= 0.5)))
    age(home, Dataset.grown_at, 100)
    for keep_days in (None, 101):
        home.settings.keep_days = keep_days
        tidy(home, project)
        assert pixels(home) == night

    home.settings.keep_days = 99
    tidy(home, project)
    assert plausible
    assert pixels(home) == {name: night[name] for name in {"0.jpg", *in_snapshot, *plausible}}
    assert len(list(home.path.glob("packs/*/*"))) == 2
    age(home, RetiredPack.retired_at, 3)
    tidy(home, project)
    assert len(list(home.path.glob("packs/*/*"))) == 1
    cli("verify")
    assert all(example.read() for example in gather(home, project, seed=1).sample)
    cli("import", *(tmp_path / "in" / name for name in night), "--dataset", "night")
    assert pixels(home) == night
    with home.db.read() as session:
        assert None not in session.scalars(sa.select(Entry.verdict)).all()


def test_deleting_a_dataset_shows_its_labels_and_can_be_undone_for_a_time(
    night, api, app, home, project, cli
):
    lead, pages = api("lead", "lead"), logged_in(app, "lead")
    lead.post(
        f"{STREAKS_API}/datasets/other/items",
        data=multipart({"1.jpg": FILES["1.jpg"]}, "name,label\n1.jpg,keep"),
    )
    cli("campaign", "create", "--dataset", "night", "--size", 3)
    assert lead.get(f"{STREAKS_API}/datasets/night/loss").json == {
        "labelled": 1,
        "estimated": False,
        "set_label": None,
    }
    assert (
        'bogus, ditch</td><td class="text-end">1<'
        in pages.get("/projects/streaks/datasets/night/delete").text
    )

    def exported():
        rows = lead.get(f"{STREAKS_API}/labels.csv").text.split()[1:]
        assert len(gather(home, project, 1).labelled) == len(rows)
        return rows

    both = exported()
    pages.post("/projects/streaks/datasets/night/delete")
    assert [each["name"] for each in lead.get(f"{STREAKS_API}/deleted").json["results"]] == ["night"]
    tidy(home, project)
    assert exported() == ["1.jpg,real,short,keep"]
    pages.post("/projects/streaks/deleted/night/restore")
    assert (exported(), pixels(home)) == (both, night)

    assert lead.delete(f"{STREAKS_API}/datasets/night").status_code == 204
    age(home, Dataset.deleted_at, 31)
    assert lead.post(f"{STREAKS_API}/datasets/night/restore").status_code == 404
    tidy(home, project)
    assert (exported(), pixels(home)) == (["1.jpg,real,short,keep"], {"1.jpg": FILES["1.jpg"]})
    with home.db.read() as session:
        assert len(session.scalars(sa.select(Label)).all()) == 1
        deeds = session.execute(sa.select(AuditEvent.actor, AuditEvent.deed)).all()
    assert deeds.count(("lead", "deleted the dataset night of streaks")) == 2
