import csv
import io
from datetime import datetime
from importlib.resources import files

import numpy as np
import pytest
import sqlalchemy as sa
from lxml import etree
from tests.scanning import answer
from tests.support import STREAKS_API, logged_in
from tests.track_support import MJD, PALOMAR, add_catalogue, add_track, flyby, ids_of

from skysieve.items.models import Entry
from skysieve_ml.tracks import sky
from skysieve_ml.tracks.sky import ARCSEC

NIGHT = f"{STREAKS_API}/datasets/night"
SCHEMA = etree.XMLSchema(file=str(files("ades") / "data/xsd/submit.xsd"))


@pytest.fixture
def report(cli, tmp_path):
    """Runs `tracks report`, and returns the file's rows, or the refusal."""

    def run(*options, name="report.xml", status=0):
        arguments = "--dataset", "night", "--submitter", "A. O'Neill <&>", "--out", tmp_path / name
        result = cli("tracks", "report", *arguments, *options, status=status)
        if status:
            return result.output
        if name.endswith(".psv"):
            lines = [line for line in (tmp_path / name).read_text().splitlines() if line[0] not in "#!"]
            return [
                {key: cell for key, cell in row.items() if cell}
                for row in csv.DictReader(lines, delimiter="|")
            ]
        SCHEMA.assertValid(document := etree.parse(tmp_path / name))
        return [{field.tag: field.text for field in row} for row in document.iter("optical")]

    return run


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("angle", [80, 260])
def test_each_position_is_where_the_object_was_at_its_time_either_way_across_0h(home, api, report, angle):
    passing = flyby((0, 10), angle, mjd=58154.0)
    answer(api(), ids_of(home, add_track(home, passing, (-0.7, -0.004, 0.6))), "keep")
    rows = report()
    times = np.array([sky.mjd_of(datetime.fromisoformat(row["obsTime"].removesuffix("Z"))) for row in rows])
    places = sky.direction(*np.array([[row["ra"], row["dec"]] for row in rows], float).T)
    assert len(rows) == 6 and (np.diff(times) > 0).all()
    assert sky.separation(places, passing.directions(PALOMAR, times)).max() < 3 * ARCSEC
    assert "NEO score 100" in rows[0]["remarks"] and float(rows[0]["rmsRA"]) > float(rows[0]["rmsDec"])
    assert report(name="report.psv") == rows


def test_a_report_is_remembered_so_the_next_has_only_what_is_new(home, api, report, listed):
    lead, known, new = api(), flyby(), flyby((200, 30), 200)
    add_catalogue(home, {"2018 AB": known})
    add_track(home, known)
    assert {row["provID"] for row in report()} == {"2018 AB"}
    answer(lead, ids_of(home, add_track(home, new, (0, 1))), "keep")
    second = report()
    assert len(second) == 4 and "provID" not in second[0]
    assert {row["state"] for row in listed().values()} == {"reported"}

    answer(lead, ids_of(home, add_track(home, new, [1.5])), "keep")
    assert [row["trkSub"] for row in report()] == [second[0]["trkSub"]] * 2
    assert len(report("--again")) == 12
    for each in lead.get(f"{NIGHT}/reports").json["results"]:
        assert api(f"ann{each['id']}", "scanner").delete(f"{NIGHT}/reports/{each['id']}").status_code == 403
        lead.delete(f"{NIGHT}/reports/{each['id']}")
    assert {row["state"] for row in listed().values()} == {"known", "new"}


def test_what_the_mpc_would_return_is_refused_with_the_reason(home, api, cli, report, tmp_path):
    lead, items = api(), ids_of(home, add_track(home, flyby()))
    assert "has been kept" in report(status=1)
    answer(lead, items[:1], "keep")
    assert "single position" in report(status=1)
    answer(lead, items, "keep")
    assert "one line" in report("--measurer", "A|B", status=1)
    with home.db.write() as session:
        session.execute(sa.update(Entry).values(name="from-elsewhere.jpg"))
    assert "station is not known" in report(status=1)
    cli("project", "set", "streaks", "--station", "G96")
    assert "aperture" in report(status=1)
    assert not (tmp_path / "report.xml").exists()
    assert {row["stn"] for row in report("--aperture", 1.5)} == {"G96"}


def test_a_prediction_holds_the_object_in_the_table_and_on_the_page(home, api, cli):
    add_track(home, passing := flyby(), (0, 0.7, 1.5, 2))

    def predict(time, *options, status=0):
        return cli(
            "tracks", "predict", "--dataset", "night", "--at", time, "--out", "-", *options, status=status
        )

    (row,) = csv.DictReader(io.StringIO(predict("2018-02-04T03:00-08:00").stdout))
    true = passing.directions(PALOMAR, np.array([int(MJD) + 11 / 24]))[0]
    miss = sky.separation(sky.direction(float(row["ra_deg"]), float(row["dec_deg"])), true) / ARCSEC
    assert miss < float(row["radius_arcsec"]) < 120
    assert "Give the time" in predict("tomorrow", status=1).output
    assert "30 days" in predict("2019-02-04 11:00 UTC", status=1).output
    assert "no fixed observatory" in predict("2018-02-04", "--station", "C51", status=1).output

    browser, page = logged_in(api().application, "lead"), f"/projects/streaks/tracks/night/{row['track']}"
    assert "95% of the time" in browser.get(f"{page}?station=j04").text
    assert "Give the time" in browser.get(f"{page}?at=soon").text


def test_a_stale_page_cannot_reach_a_later_report_and_says_so_as_a_page(app, home, api):
    lead = api()
    answer(lead, ids_of(home, add_track(home, flyby())), "keep")
    add_track(home, flyby((200, 30), 200))

    def write():
        return lead.post(f"{NIGHT}/reports", json={"submitter": "A. Smith"}).json

    first = write()
    assert "no streak of it has been kept" in first["remarks"][-1]
    assert lead.delete(f"{NIGHT}/reports/{first['id']}").status_code == 204
    assert write()["id"] != first["id"]
    assert lead.delete(f"{NIGHT}/reports/{first['id']}").status_code == 404
    link = f"{NIGHT}/reports/{first['id']}.xml"
    as_a_browser = {"Accept": "text/html,image/webp,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7"}
    assert "That did not work" in logged_in(app, "lead").get(link, headers=as_a_browser).text
    assert "has no report" in lead.get(link, headers=as_a_browser).json["message"]
