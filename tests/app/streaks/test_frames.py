import io
import math
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
from astropy.io import fits
from astropy.wcs import WCS
from PIL import Image
from tests.app.uploading import ON_SQLITE_ALONE, counts, exported, upload
from tests.frames import ASTEROID, HEADER, SATELLITE, SKY_NOISE, as_fits, ends_match, frame, sky
from tests.support import STREAKS_API, logged_in, multipart, read_rows, write_files

from skysieve.items.models import Item
from skysieve_ml.streaks.simulate.exposures import Streak, add_streak

COLUMNS = "frame,x1,y1,x2,y2,ra1,dec1,ra2,dec2,start_mjd,end_mjd,snr,kd,plausible"
TUTORIAL = Path(__file__).parents[3] / "docs/tutorial-frames.md"


def ends_of(row):
    return [(float(row[f"x{end}"]), float(row[f"y{end}"])) for end in (1, 2)]


def items_in(home):
    with home.db.read() as session:
        return session.scalars(sa.select(Item).order_by(Item.id)).all()


@ON_SQLITE_ALONE
def test_find_gives_each_streaks_ends_in_the_frame_and_on_the_sky(cli, tmp_path):
    undated = {key: value for key, value in HEADER.items() if not key.startswith("C")} | {
        "DATE-OBS": "2025-03-04"
    }
    files = {
        "a.fits": frame(sky(ASTEROID, SATELLITE)),
        "b.fits": frame(sky(ASTEROID), undated),
        "c.fits": frame(sky()),
    }
    result = cli("find", write_files(tmp_path / "in", files), "--out", "-")
    assert result.stdout.startswith(COLUMNS + "\n")
    trail, streak, unplaced = rows = read_rows(result.stdout)
    assert [(row["frame"], row["plausible"]) for row in rows] == [
        ("a.fits", "0"),
        ("a.fits", "1"),
        ("b.fits", "1"),
    ]
    assert ends_match(ends_of(trail), SATELLITE, 4) and ends_match(ends_of(streak), ASTEROID)
    on_the_sky = [[float(streak[f"{axis}{end}"]) for axis in ("ra", "dec")] for end in (1, 2)]
    assert np.allclose(
        WCS(fits.Header(HEADER)).all_pix2world(ends_of(streak), 0), on_the_sky, rtol=0, atol=1e-6
    )
    assert float(streak["start_mjd"]) == pytest.approx(60738 + 25950.25 / 86400, abs=1e-8)
    assert float(streak["snr"]) == pytest.approx(ASTEROID.snr, rel=0.15)
    assert [unplaced[column] for column in ("ra1", "start_mjd", "end_mjd")] == ["", "", ""]
    for said in ("b.fits: The time is left empty", "b.fits: It has no WCS", "c.fits: It was searched"):
        assert said in result.stderr


@ON_SQLITE_ALONE
def test_a_mosaic_is_searched_by_extension_under_its_masks_and_scores_one_row(cli, tmp_path):
    mask = np.zeros((512, 512), np.uint8)
    mask[370:410, 90:140] = 4
    chips = [fits.CompImageHDU(sky(ASTEROID, seed=seed).astype(np.int16), name="SCI") for seed in (1, 2)]
    mosaic = as_fits(
        fits.PrimaryHDU(None, fits.Header(HEADER)), chips[0], fits.ImageHDU(mask, name="DQ"), chips[1]
    )
    trailed = frame(sky(stars=120, trailed_px=20))
    folder = write_files(tmp_path / "in", {"a.fits.fz": mosaic, "b.fits": frame(sky()), "c.fits": trailed})
    result = cli("find", folder, "--out", "-", status=1)
    (found,) = read_rows(result.stdout)
    assert found["frame"] == "a.fits.fz[3]" and found["start_mjd"]
    assert "c.fits: it is a bad exposure" in result.stderr
    scores = read_rows(cli("score", folder, "--out", "-", status=1).stdout)
    assert [(row["name"], row["kd"]) for row in scores] == [
        ("a.fits.fz", f"{float(found['kd']):.6f}"),
        ("b.fits", "0.000000"),
    ]


def test_an_upload_stores_only_the_candidates_and_says_what_it_understood(api, home):
    lead, files = api(), {"a.fits": frame(sky(ASTEROID, SATELLITE)), "empty.fits": frame(sky(), {})}
    answer = upload(lead, files)
    notes = {note["text"]: note["first"] for note in answer.json["notes"]}
    assert counts(answer) == (2, 0, 0) and counts(upload(lead, files)) == (0, 2, 0)
    assert notes["The pixel scale is 1.2 arcsec (from the header)."] == "a.fits"
    assert notes["The pixel scale is 1.01 arcsec (assumed, as for ZTF)."] == "empty.fits"
    trail, streak = items_in(home)
    assert trail.group == streak.group == "2025-03-04T07:12:30.3" and streak.size < len(files["a.fits"]) / 8
    flux = SKY_NOISE * add_streak(np.zeros((512, 512), np.float32), ASTEROID, 2.6)
    assert streak.meta["mag"] == pytest.approx(26 - 2.5 * math.log10(flux), abs=0.1)
    assert 0 < 3600 * streak.meta["dec1_err"] < 1 < 100 < 3600 * trail.meta["ra1_err"]

    cutout = lead.get(f"{STREAKS_API}/items/{streak.id}/original").data
    header = fits.getheader(io.BytesIO(cutout))
    x, y = WCS(header).all_world2pix(streak.meta["ra1"], streak.meta["dec1"], 0)
    assert (x + header["SS_LEFT"], y + header["SS_TOP"]) == pytest.approx(
        (streak.meta["x1"], streak.meta["y1"]), abs=0.01
    )
    assert counts(upload(lead, {"copy.fits": cutout})) == (0, 1, 0)
    on_the_night, after = (
        lead.get(f"{STREAKS_API}/browse?since=2025-03-0{day}&until=2025-03-09") for day in (4, 5)
    )
    assert (len(on_the_night.json["results"]), after.json["results"]) == (3, [])


@ON_SQLITE_ALONE
def test_a_frame_with_no_streak_is_no_failure_and_the_watcher_takes_frames(cli, tmp_path):
    folder = write_files(tmp_path / "night", {"empty.fits": frame(sky())})
    assert "has no streak" in cli("import", folder, "--dataset", "night").output
    cli("watch", write_files(folder, {"a.fits": frame(sky(ASTEROID))}), "--once")
    (row,) = read_rows(cli("export", "scores", "--dataset", "night", "--out", "-").stdout)
    assert (row["name"], row["plausible"]) == ("a.fits_x116_y391.fits", "1")


@ON_SQLITE_ALONE
def test_the_endpoint_finds_what_the_command_does_and_stores_nothing(api, cli, home, tmp_path):
    lead, files = api(), {"a.fits": frame(sky(ASTEROID))}
    answer = lead.post(f"{STREAKS_API}/find", data=multipart(files | {"b.txt": b"?"})).json
    assert answer["table"] == cli("find", write_files(tmp_path / "in", files), "--out", "-").stdout
    assert (len(answer["candidates"]), len(answer["rejections"]), items_in(home)) == (1, 1, [])
    assert lead.post("/api/v1/projects/orbits/find", data=multipart(files)).status_code == 400


@ON_SQLITE_ALONE
def test_a_header_outranks_the_project_and_each_guess_is_told(cli, tmp_path):
    stamp = sky(Streak(((98, 108), (158, 148)), 40), shape=(256, 256), seeing_px=8)
    files = {"bare.fits": frame(stamp, {}), "scale.fits": frame(stamp, {"PIXSCALE": 0.25})}
    files |= {"seeing.fits": frame(stamp, {"FWHM": 8.0}), "tiny.fits": frame(stamp[:25, :25], {})}
    folder = write_files(tmp_path / "in", files)

    def scored(*project):
        result = cli("score", folder, "--out", "-", *project, status=1)
        assert "tiny.fits: 25x25 px is too small" in result.stderr
        return {row["name"]: row["plausible"] for row in read_rows(result.stdout)}, result.stderr

    all_found = {"bare.fits": "1", "scale.fits": "1", "seeing.fits": "1"}
    verdicts, said = scored()
    assert verdicts == all_found and "bare.fits: The seeing is not given, so its streak's own width" in said
    cli("project", "create", "fine", "--kind", "streaks", "--pixel-scale", 0.25, "--seeing", 2)
    verdicts, said = scored("--project", "fine")
    assert verdicts == all_found and "bare.fits and 1 more: The seeing is 2 arcsec, or 8.0 px" in said
    cli("project", "set", "fine", "--pixel-scale", 1)
    said = scored("--project", "fine")[1]
    for name, seeing in [
        ("bare", "2 arcsec, or 2.0 px"),
        ("scale", "2 arcsec, or 8.0 px"),
        ("seeing", "from the"),
    ]:
        assert f"{name}.fits: The seeing is {seeing}" in said


@ON_SQLITE_ALONE
def test_a_triplets_page_shows_three_panels_its_measurements_and_its_ends(api, app):
    streak = Streak(((35, 40), (65, 60)), 40)
    units = [
        fits.ImageHDU(sky(*inside, shape=(101, 101)), name=name)
        for name, inside in [("SCI", [streak]), ("REF", []), ("DIFF", [streak])]
    ]
    lead = api()
    upload(lead, {"a.fits": as_fits(fits.PrimaryHDU(None, fits.Header(HEADER)), *units)})
    picture = np.array(Image.open(io.BytesIO(lead.get(f"{STREAKS_API}/items/1/picture").data)))
    page = logged_in(app, "lead").get("/projects/streaks/items/1").text
    assert picture.shape[1] > 3 * picture.shape[0]
    for said in ("2025-03-04 07:12:30.250 UTC, for 30 s", "° a day", "px, or 43.", "<dt>CRVAL1</dt>"):
        assert said in page
    marks = np.array(re.findall(r'cx="([\d.]+)%" cy="([\d.]+)%"', page), float) / 100 * picture.shape[::-1]
    in_last_panel = [(x - picture.shape[1] + 101 - 0.5, 100.5 - y) for x, y in marks]
    assert ends_match(in_last_panel, streak)


@ON_SQLITE_ALONE
def test_the_tutorial_leads_from_frames_to_candidates(cli, api, tmp_path, monkeypatch):
    for number in range(3):
        moved = Streak(tuple((x + 90 * number, y - 60 * number) for x, y in ASTEROID.ends), 40)
        counts = sky(moved, *[SATELLITE] * (number == 1), seed=number, seeing_px=3, stars=100)
        write_files(
            tmp_path / "frames",
            {f"{number}.fits": frame(counts, HEADER | {"DATE-OBS": f"2025-03-04T07:1{number}:00"})},
        )
    monkeypatch.chdir(tmp_path)
    for line in re.findall(r"^    skysieve (.+)", TUTORIAL.read_text(), re.MULTILINE):
        if not line.startswith(("serve", "watch", "train")):
            words = shlex.split(line, comments=True)
            cli(*words, *["--password-stdin"] * (words[0] == "user"), stdin="correct horse")
    found = [row["frame"] for row in read_rows(Path("candidates.csv").read_text()) if row["plausible"] == "1"]
    assert found == ["0.fits", "1.fits", "2.fits"]
    night = api("boss", "admin").get("/api/v1/projects/backyard/tonight").json["night"]
    assert sorted(each["observed_at"][11:19] for each in night["exposures"]) == [
        "07:10:00",
        "07:11:00",
        "07:12:00",
    ]


@ON_SQLITE_ALONE
def test_real_frames_give_their_trails_and_real_alerts_their_facts(cli, home, shared_data):
    frames = (
        shared_data / name for name in ("frames/two-trails.fits", "frames/subaru.fits", "fits/long.fits")
    )
    rows = read_rows(cli("find", *frames, "--out", "-").stdout)
    trails = [row["frame"] for row in rows if math.dist(*ends_of(row)) > 150]
    # The second in Subaru's frame is the bright edge of its detector.
    assert trails == ["two-trails.fits"] * 3 + ["subaru.fits"] * 2 + ["long.fits"]
    assert all(row["plausible"] == "0" and row["ra1"] and row["end_mjd"] for row in rows)
    assert (
        "36 new, 0 known, 0 rejected" in cli("import", shared_data / "alerts", "--dataset", "alerts").output
    )
    assert all(item.meta["pid"].startswith(item.group) and item.meta["start_mjd"] for item in items_in(home))


@ON_SQLITE_ALONE
def test_a_folder_labels_a_frames_candidate_only_if_it_is_the_only_one(api):
    files = {"keep/two.fits": frame(sky(ASTEROID, SATELLITE)), "keep/one.fits": frame(sky(ASTEROID, seed=1))}
    answer = upload(lead := api(), files, folder_labels="true")
    assert (counts(answer), answer.json["labels"]["rejected"]) == ((3, 0, 0), 2)
    assert "several candidates" in answer.text
    (label,) = exported(lead)
    assert label.startswith("one.fits") and label.endswith("keep")


@ON_SQLITE_ALONE
def test_a_mapped_image_that_would_be_searched_is_left_out_with_the_reason(api, home, project):
    lead = api()
    lead.post("/api/v1/projects", json={"name": "zoo", "classes": ["fast", "junk"]})
    counts_of_sky = sky(ASTEROID)
    files = {"wide.fits": frame(counts_of_sky), "stamp.fits": frame(counts_of_sky[340:440, 66:166])}
    upload(lead, files, "name,label\nwide.fits,fast\nstamp.fits,fast\n", project="zoo")
    answer = lead.put("/api/v1/projects/zoo/mapping", json={"mapping": {"fast": "keep"}})
    assert answer.json["labelled"] == 1 and "wide.fits" in answer.text and "whole frame" in answer.text
    assert sum(item.project_id == project.id for item in items_in(home)) == 1
