import tarfile

import pytest
import sqlalchemy as sa
from tests.app.uploading import ON_SQLITE_ALONE, counts, stored, upload, zipped
from tests.support import STREAKS_API, noise, read_rows, tarred, write_files

from skysieve.core.database import now
from skysieve.items.models import Dataset, Entry, Item

FILES = {f"night/{number}.jpg": noise(number) for number in range(3)}
QA_NAME = "ztf_20180101500000_000600_zr_c02_o_q3_streaksqa.txt"
QA = "\\\n\\ strid, start_mjd, prob\n\\ null, days, null\n\\\n1, 58119.5000123, 0.25\n"
QA_CUTOUT = "strkid3655000106150001_pid365500010615_scimref.jpg"


def test_a_folder_is_stored_whole_and_scored_and_sending_it_again_changes_nothing(cli, home, tmp_path):
    folder = write_files(tmp_path / "in", FILES)
    assert "3 new, 0 known, 0 rejected" in cli("import", folder, "--dataset", "d").output
    assert "0 new, 3 known, 0 rejected" in cli("import", folder, "--dataset", "d").output
    assert stored(home) == FILES
    (pack,) = home.path.glob("packs/*/*.tar")
    with tarfile.open(pack) as archive:
        assert [archive.extractfile(member).read() for member in archive] == list(FILES.values())
    with home.db.read() as session:
        assert all(entry.ensemble_id and entry.verdict < 0.5 for entry in session.scalars(sa.select(Entry)))


@pytest.mark.parametrize(("name", "pack"), [("a.ZIP", zipped), ("a.tar.gz", lambda f: tarred(f, "w:gz"))])
def test_an_archive_keeps_its_paths_and_loses_its_clutter(api, home, name, pack):
    clutter = {"__MACOSX/night/._0.jpg": b"x", "night/.DS_Store": b"x", "night/Thumbs.db": b"x"}
    assert counts(upload(api(), {name: pack(FILES | clutter)})) == (3, 0, 0)
    assert stored(home) == FILES


def test_an_archive_that_is_cut_short_is_reported_and_its_whole_files_are_kept(api, home):
    cut = tarred(FILES)[: 512 + 512 * -(-len(FILES["night/0.jpg"]) // 512)]
    response = upload(api(), {"a.tar": cut})
    assert counts(response) == (1, 0, 1)
    assert "cut short" in response.json["rejections"][0]["reason"]
    assert list(stored(home)) == ["night/0.jpg"]


def test_unreadable_files_are_named_and_the_rest_is_kept(cli, home, tmp_path):
    bad = {"cut.jpg": noise(9, 157)[:5000], "empty.png": b"", "notes.txt": b"hello", "broken.zip": b"PK"}
    result = cli("import", write_files(tmp_path / "in", FILES | bad), "--dataset", "d", status=1)
    assert all(f"{name}: " in result.stderr for name in bad)
    assert stored(home) == FILES


def test_other_pixels_at_a_known_path_are_a_conflict(api, home):
    lead = api()
    upload(lead, {"a.jpg": noise(1)})
    response = upload(lead, {"a.jpg": noise(2), "b.jpg": noise(3)})
    assert counts(response) == (1, 0, 1)
    assert "conflict" in response.json["rejections"][0]["reason"]
    assert stored(home) == {"a.jpg": noise(1), "b.jpg": noise(3)}


def test_the_same_pixels_are_one_item_in_any_dataset_under_any_name(api, home):
    lead = api()
    assert counts(upload(lead, {"a.jpg": noise(1), "copy.jpg": noise(1)})) == (1, 1, 0)
    assert counts(upload(lead, {"b.jpg": noise(1)}, dataset="other")) == (0, 1, 0)
    with home.db.read() as session:
        assert len(session.scalars(sa.select(Item)).all()) == 1


def test_an_unusable_label_table_or_no_good_file_stores_nothing(api, home):
    lead = api()
    assert upload(lead, FILES, labels="just,some,text").status_code == 400
    assert upload(lead, {}).status_code == 400
    assert counts(upload(lead, {"a.jpg": b"text"})) == (0, 0, 1)
    with home.db.read() as session:
        assert not session.scalars(sa.select(Dataset)).all()


def test_labels_come_with_the_files_or_later(api):
    lead = api()
    assert upload(lead, FILES, "name,label\n0.jpg,keep\n").json["labels"]["changed"] == 1
    assert upload(lead, {}, "name,label\nnight/1.jpg,bogus\n").json["labels"]["changed"] == 1
    assert (
        lead.get(f"{STREAKS_API}/labels.csv").text
        == "name,rb,sl,kd\n0.jpg,real,short,keep\n1.jpg,bogus,,ditch\n"
    )


@pytest.mark.parametrize("order", [1, -1])
def test_pipeline_metadata_finds_its_cutout_in_either_order(api, home, order):
    lead = api()
    for files in [{QA_NAME: QA.encode()}, {QA_CUTOUT: noise(1)}][::order]:
        assert upload(lead, files).json["rejected"] == 0
    with home.db.read() as session:
        item = session.scalars(sa.select(Item)).one()
    assert (item.meta["prob"], item.meta["filter"], item.group) == (0.25, "zr", "36550001")


def test_score_keeps_the_order_and_stores_nothing(cli, home, tmp_path, cutouts):
    files = {f"{number}.jpg": cutout.jpeg for number, cutout in enumerate(cutouts[:40])}
    folder = write_files(tmp_path / "in", files)
    rows = read_rows(cli("score", *(folder / name for name in files), "--out", "-").stdout)
    assert list(rows[0]) == ["name", "rb", "sl", "kd", "plausible"]
    assert [row["name"] for row in rows] == list(files)
    right = [row["plausible"] == str(int("keep" in c.words)) for row, c in zip(rows, cutouts, strict=False)]
    assert sum(right) >= 36
    assert not stored(home)


def test_dropped_pixels_are_said_to_be_gone_and_come_back_when_sent_again(api, home):
    lead = api()
    upload(lead, {"a.jpg": noise(1)})
    with home.db.write() as session:
        session.execute(sa.update(Item).values(pack=None))
    assert "retention" in lead.get(f"{STREAKS_API}/items/1/picture").json["message"]
    assert counts(upload(lead, {"a.jpg": noise(1)})) == (0, 1, 0)
    assert lead.get(f"{STREAKS_API}/items/1/picture").data == noise(1)


def test_a_deleted_dataset_is_out_of_exports_and_takes_no_files(api, home):
    lead = api()
    upload(lead, {"a.jpg": noise(1)}, "name,label\na.jpg,keep\n")
    with home.db.write() as session:
        session.execute(sa.update(Dataset).values(deleted_at=now()))
    assert lead.get(f"{STREAKS_API}/labels.csv").text == "name,rb,sl,kd\n"
    assert "was deleted" in upload(lead, {"b.jpg": noise(2)}).json["message"]


@ON_SQLITE_ALONE
def test_rows_that_are_rejected_in_one_line_are_not_counted_as_one(cli, tmp_path):
    files = {f"{number}.jpg": noise(number) for number in range(12)}
    files["labels.csv"] = "".join(["name,rb\n", *(f"{name},1\n" for name in files)]).encode()
    output = cli("import", write_files(tmp_path / "in", files), "--dataset", "d", status=1).output
    assert "12 rejected" in output and " 1 rejected" not in output
