import io
import os
import shutil
import threading

import numpy as np
import pytest
import sqlalchemy as sa
from astropy.io import fits
from tests.scanning import answer
from tests.support import STREAKS_API, noise, tarred, wait_for, write_cutouts, write_files

from skysieve.ensembles.feed.models import Find
from skysieve.ensembles.services import current_ensemble
from skysieve.items.models import Dataset, Entry, Item
from skysieve.items.sources import read_each
from skysieve.transfer.watching import nights
from skysieve.transfer.watching.models import WatchedFile

BASE = "ztf_20190701500000_000600_zr_c02_o_q3"
PID = "911500010615"
STAMPS = "stamps/stamps_20190701"


def stem(number, pid=PID):
    return f"strkid{pid}{number:04d}_pid{pid}"


def table(*numbers):
    rows = "".join(f" {PID} | {stem(n)[6:22]} | {n} | 58665.5000123 | Someone | 0.{n}25\n" for n in numbers)
    return (
        f" pid | streakid | strid | startmjd | programpi | prob\n-----+-----\n{rows}({len(numbers)} rows)\n"
    )


@pytest.fixture
def folder(tmp_path):
    return write_files(tmp_path / "streaks", {f"{STAMPS}/.keep": b""})


@pytest.fixture
def watching(home, project, folder, monkeypatch):
    monkeypatch.setattr(nights, "_POLL_S", 0.05)
    stop = threading.Event()
    watcher = threading.Thread(target=nights.Intake(home, project, folder).watch, args=[stop])
    watcher.start()
    yield
    stop.set()
    watcher.join()


def scored(home):
    query = sa.select(Dataset.name, Entry.name, Item.meta).join_from(Entry, Dataset).join(Item)
    with home.db.read() as session:
        return {(night, name): meta for night, name, meta in session.execute(query.where(Entry.verdict >= 0))}


def test_the_production_layout_is_taken_in_whatever_the_order(watching, home, folder):
    first, second = (f"{stem(number)}_scimref.jpg" for number in (1, 2))
    write_files(
        folder, {f"{STAMPS}/{first}": noise(1), f"{STAMPS}/{stem(2)}_ades.xml": "<ades><mag>19</mag></ades>"}
    )
    wait_for(lambda: scored(home))
    tarball = tarred(
        {f"{BASE}_strkcutouts/{first}": noise(1), f"{BASE}_strkcutouts/{second}": noise(2)}, "w:gz"
    )
    write_files(
        folder,
        {f"meta/20190701/{BASE}_streaks.txt": table(1, 2), f"{STAMPS}/{BASE}_strkcutouts.tar.gz": tarball},
    )
    wait_for(
        lambda: (
            [meta.get("prob") for meta in scored(home).values()].count(None) == 0 and len(scored(home)) == 2
        ),
    )
    meta = scored(home)["20190701", second]
    assert (meta["streakid"], meta["start_mjd"], meta["prob"]) == (f"{PID}0002", 58665.5000123, 0.225)
    assert meta["ades"] == {"ades": {"mag": "19"}}
    with home.db.read() as session:
        assert session.scalars(sa.select(Dataset.size)).all() == [2]


def test_half_written_files_are_read_again(watching, home, folder):
    slow, other = (f"{stem(number)}_scimref.jpg" for number in (1, 2))
    whole = {f"{STAMPS}/{slow}": noise(1, 157), f"{STAMPS}/{BASE}_streaks.txt": table(2)}
    halves = {
        f"{STAMPS}/{slow}": noise(1, 157)[:9000],
        f"{STAMPS}/{BASE}_streaks.txt": table(2).rpartition("25")[0],
    }
    write_files(folder, halves | {f"{STAMPS}/{other}": noise(2)})
    wait_for(lambda: scored(home).get(("20190701", other), {}).get("prob") == 0.2)
    assert len(scored(home)) == 1
    write_files(folder, whole)
    wait_for(lambda: len(scored(home)) == 2 and scored(home)["20190701", other]["prob"] == 0.225)


def test_a_restart_reads_only_what_is_new_and_forgets_what_has_gone(cli, home, folder, monkeypatch):
    old, new = (
        f"{BASE}/{BASE}_cutouts/{stem(1)}_scimref.jpg",
        f"{BASE}/{BASE}_cutouts/{stem(1, '912500010615')}_scimref.jpg",
    )
    write_files(folder, {old: noise(1), "other/plain.jpg": noise(3)})
    for path in folder.rglob("*"):
        os.utime(path, (1e9, 1e9))
    cli("watch", folder, "--once")
    read = []
    monkeypatch.setattr(
        nights, "read_each", lambda sources, kind: read.extend(sources) or read_each(sources, kind)
    )
    write_files(folder, {new: noise(2)})
    shutil.rmtree(folder / "other")
    cli("watch", folder, "--once")
    assert [source.location for source in read] == [str(folder / new)]
    assert {night for night, _ in scored(home)} == {"20190701", "20190702", "streaks"}
    with home.db.read() as session:
        assert len(session.scalars(sa.select(WatchedFile)).all()) == 2


def test_a_table_is_no_longer_watched_once_it_has_settled(watching, home, folder, monkeypatch):
    monkeypatch.setattr(nights, "_SETTLES_S", 0.5)
    write_files(folder, {f"{BASE}_streaks.txt": table(1)})
    with home.db.read() as session:
        assert wait_for(lambda: session.scalar(sa.select(sa.func.count()).select_from(WatchedFile))) == 1


def test_reprocess_takes_only_the_nights_asked_for(cli, home, folder):
    write_files(
        folder, {f"{stem(1, f'{night}500010615')}_scimref.jpg": noise(night) for night in (910, 911, 912)}
    )
    assert (
        "20190702: 1 items" in cli("reprocess", folder, "--from", "2019-07-01", "--until", "20190702").output
    )
    assert {night for night, _ in scored(home)} == {"20190701", "20190702"}
    assert "no night" in cli("reprocess", "--from", "2020-01-01", "--until", "2020-01-02", status=1).stderr


def test_the_feed_gives_each_plausible_item_once_even_after_a_rescore(cli, api, home, tmp_path, cutouts):
    marshal, cursor, heard = api("marshal", "scanner"), "0", []
    for number, part in enumerate([cutouts[:30], cutouts[20:60]]):
        cli("import", write_cutouts(tmp_path / str(number), part), "--dataset", number)
        with home.db.write() as session:
            session.execute(sa.update(Entry).values(ensemble_id=None))
        cli("promote", 1)
        while (page := marshal.get(f"{STREAKS_API}/feed?cursor={cursor}&limit=3").json)["results"]:
            cursor, heard = page["next_cursor"], heard + [item["name"] for item in page["results"]]
    with home.db.read() as session:
        plausible = set(session.scalars(sa.select(Entry.name).where(Entry.verdict >= 0.5)))
    assert sorted(heard) == sorted(plausible)
    assert len(heard) > 3

    with home.db.write() as session:  # as after restoring an older backup
        session.execute(sa.delete(Find))
    cli("import", tmp_path / "0", "--dataset", "again")
    assert marshal.get(f"{STREAKS_API}/feed?cursor={cursor}").json["results"]


def contents(home):
    with home.db.read() as session:
        rows = session.execute(sa.select(Entry.path, Item).join(Item).where(Entry.verdict >= 0))
        return {path: home.storage.read(item.location) for path, item in rows}


def test_a_file_that_is_sized_first_and_filled_later_is_read_again(watching, home, folder):
    sky = np.random.default_rng(0).normal(100, 10, (144, 144)).astype("f4")
    fits.PrimaryHDU(sky).writeto(stream := io.BytesIO())
    whole = stream.getvalue()
    half = whole[:-20_000] + bytes(20_000)
    write_files(folder, {"a.fits": half})
    wait_for(lambda: contents(home) == {"a.fits": half})
    with (folder / "a.fits").open("r+b") as file:
        file.write(whole)
    wait_for(lambda: contents(home) == {"a.fits": whole})
    with home.db.read() as session:
        assert session.scalar(sa.select(Dataset.size)) == 1


def test_a_file_of_several_images_loses_those_that_it_no_longer_holds(cli, home, folder):
    skies = np.random.default_rng(0).normal(100, 10, (4, 144, 144)).astype("f4")
    for some in (skies, skies[[0, 3]]):
        images = [fits.PrimaryHDU(), *map(fits.ImageHDU, some)]
        fits.HDUList(images).writeto(folder / "a.fits", overwrite=True)
        cli("watch", folder, "--once")
        assert len(set(contents(home).values())) == len(contents(home)) == len(some)


def test_a_replaced_file_takes_its_path_and_a_labelled_one_keeps_its_label(cli, api, home, folder):
    def write(files):
        write_files(folder, files)
        for path in [folder, *folder.rglob("*")]:
            os.utime(path, (1e9, 1e9))
        cli("watch", folder, "--once")

    cutout, rows = f"{stem(2)}_scimref.jpg", f"{BASE}_streaks.txt"
    write({"a.jpg": noise(1), "b.jpg": noise(2), cutout: noise(5), rows: table(2).rpartition("25")[0]})
    with home.db.read() as session:
        labelled = session.scalar(sa.select(Entry).where(Entry.path == "a.jpg"))
    answer(api(), [str(labelled.item_id)], "keep")
    write({"a.jpg": noise(3), "b.jpg": noise(4), rows: table(2)})
    kept = f"replaced/{labelled.id}/a.jpg"
    assert contents(home) == {"a.jpg": noise(3), "b.jpg": noise(4), kept: noise(1), cutout: noise(5)}
    assert scored(home)["20190701", cutout]["prob"] == 0.225
    assert "keep" in cli("labels", "export", "--out", "-").output


@pytest.mark.parametrize(("good", "bad"), [("| 1 |", f"| {'9' * 22} |"), ("Someone", "Some\0one")])
def test_a_bad_row_is_left_out_and_the_rest_of_its_table_is_kept(cli, home, folder, good, bad):
    cutouts = {f"{stem(number)}_scimref.jpg": noise(number) for number in (1, 2)}
    write_files(folder, cutouts | {f"{BASE}_streaks.txt": table(1, 2).replace(good, bad, 1)})
    assert "line 3" in cli("watch", folder, "--once", status=1).stderr
    assert [scored(home)["20190701", name].get("prob") for name in cutouts] == [None, 0.225]


def test_a_named_pipe_holds_up_nothing(cli, home, folder):
    write_files(folder, {"1.jpg": noise(1)})
    os.mkfifo(folder / "0.jpg")
    assert "0.jpg: is not a plain file" in cli("watch", folder, "--once", status=1).stderr
    assert contents(home).keys() == {"1.jpg"}


def test_a_file_that_breaks_its_reader_holds_up_no_other(cli, home, folder, monkeypatch):
    def read(sources, kind):
        if any(source.path == "3.jpg" for source in sources):
            raise KeyError("unforeseen")
        return read_each(sources, kind)

    monkeypatch.setattr(nights, "read_each", read)
    write_files(folder, files := {f"{number}.jpg": noise(number) for number in range(6)})
    assert "3.jpg: cannot be stored" in cli("watch", folder, "--once", status=1).stderr
    assert contents(home).keys() == files.keys() - {"3.jpg"}


def test_files_are_stored_while_the_ensemble_is_damaged_and_scored_after(cli, home, folder, project):
    with home.db.read() as session:
        manifest = home.storage.ensemble_folder(current_ensemble(session, project).folder) / "manifest.json"
    whole = manifest.read_bytes()
    manifest.write_text("{")
    write_files(folder, {"a.jpg": noise(1)})
    assert "files are only stored" in cli("watch", folder, "--once", status=1).stderr
    manifest.write_bytes(whole)
    (folder / "a.jpg").unlink()
    cli("watch", folder, "--once")
    assert contents(home) == {"a.jpg": noise(1)}
