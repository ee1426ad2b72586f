import gzip
import http.server
import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from tests.orbit_support import APOPHIS, APOPHIS_JD, CERES, HEADER, TC3, mpc_line
from tests.support import read_rows

from skysieve_ml.orbits.elements import AU_KM, calendar_date

COARSE_APOPHIS = "coarse,0.9224,0.1911,3.34,203.89,126.68,175.33,2461200.5,19.09\n"


@pytest.fixture
def run(cli, tmp_path):
    """Runs an orbits command on a catalogue, and returns its rows and what it said."""

    def run(command, content, *options, status=0):
        (tmp_path / "in").write_bytes(content.encode() if isinstance(content, str) else content)
        result = cli("orbits", command, tmp_path / "in", "--out", "-", *options, status=status)
        return read_rows(result.stdout), result.stderr

    return run


def test_scores_come_in_the_order_of_the_file(run):
    rows, said = run("score", HEADER + CERES + "bad,1,x\n" + TC3 + "=1+1" + APOPHIS[5:], status=1)
    assert list(rows[0]) == ["designation", "hoi", "potential_impactor", "moid_au", "risk", "expected_au"]
    assert [(row["designation"][:5], row["potential_impactor"]) for row in rows] == [
        ("(1) C", "0"),
        ("2008 ", "1"),
        ("'=1+1", "1"),
    ]
    assert float(rows[0]["moid_au"]) == pytest.approx(1.58, abs=0.01)
    assert float(rows[0]["risk"]) < 0.01 < 0.9 < float(rows[2]["risk"])
    assert "in, line 3: e is 'x'" in said


def test_a_table_of_shapes_is_scored_and_says_what_it_lacks(run):
    (row,), said = run("score", "a,e,i\n1.3,0.31,2.5\n")
    assert (row["potential_impactor"], row["moid_au"], row["risk"]) == ("1", "", "")
    assert "need om and w" in said
    assert "needs om, w" in run("approach", "a,e,i\n1.3,0.31,2.5\n", *between(2030, 2030), status=1)[1]


def test_scoring_and_the_web_process_load_neither_numba_nor_keras(settings, tmp_path):
    (tmp_path / "in").write_text(HEADER + CERES)
    code = (
        "import sys, skysieve.site.server; from skysieve.site.cli import main;"
        "from skysieve.site.terminal import user_home;"
        "from skysieve.site.app import create_app; create_app(user_home());"
        "main(['orbits', 'score', 'in', '--out', 'out'], standalone_mode=False);"
        "print({'numba', 'keras'} & set(sys.modules))"
    )
    environment = os.environ | settings.as_environment()
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment) == b"set()\n"


def between(first, last):
    return "--from", f"{first}-01-01", "--until", f"{last}-12-31"


def test_apophis_passes_where_cneos_says(run):
    (row,), _ = run("approach", HEADER + APOPHIS, *between(2027, 2030))
    assert list(row) == ["designation", "jd", "distance_au"]
    assert float(row["distance_au"]) * AU_KM == pytest.approx(38_011, abs=20)
    assert float(row["jd"]) == pytest.approx(APOPHIS_JD, abs=1e-4)


def test_after_a_deep_encounter_even_full_precision_gives_fewer_digits(run):
    (row,), _ = run("approach", HEADER + APOPHIS, *between(2036, 2036))
    assert float(row["distance_au"]) == pytest.approx(0.31, abs=0.01)
    assert len(row["distance_au"].partition(".")[2]) <= 4


def test_an_approach_can_lie_before_the_epoch(run):
    (row,), _ = run("approach", HEADER + APOPHIS, *between(2012, 2014))
    assert (float(row["distance_au"]), float(row["jd"])) == pytest.approx((0.09666, 2456301.99), abs=0.005)


def test_2008_tc3_hits_and_has_no_approach_afterwards(run):
    (row,), said = run("approach", HEADER + TC3, "--from", "2008-10-07", "--until", "2008-10-07")
    assert (float(row["jd"]) - 2454746.5) * 24 == pytest.approx(2.78, abs=0.02)
    assert "2008 TC3 hits the Earth on 2008-10-07" in said
    assert (
        "meets the Sun, the Moon or a planet"
        in run("approach", HEADER + TC3, *between(2009, 2009), status=1)[1]
    )


def test_coarse_elements_give_a_refusal_a_range_or_fewer_digits(run):
    rows, said = run("approach", HEADER + COARSE_APOPHIS + CERES, *between(2029, 2029), status=1)
    assert ([row["designation"] for row in rows], "too coarse" in said) == (["(1) Ceres"], True)
    (row,), _ = run("approach", HEADER + COARSE_APOPHIS, *between(2029, 2029), "--ranges")
    assert row["distance_au"] == row["jd"] == ""
    assert float(row["low_au"]) < 38_011 / AU_KM < float(row["high_au"])
    (coarse, precise), _ = run("approach", HEADER + COARSE_APOPHIS + APOPHIS, *between(2027, 2027))
    places = len(coarse["distance_au"].partition(".")[2])
    assert places <= 4
    assert float(coarse["distance_au"]) == pytest.approx(float(precise["distance_au"]), abs=3 * 10**-places)


def test_the_range_from_jpls_default_export_holds_the_true_distance(run, shared_data):
    export = gzip.decompress(
        (shared_data / "orbits/sbdb_neo_4digit_2024-10.csv.gz").read_bytes()
    ).splitlines()
    apophis = b"\n".join([export[0], *(line for line in export if b"Apophis" in line)])
    (row,), _ = run("approach", apophis, *between(2029, 2029), "--ranges")
    assert float(row["low_au"]) < 38_011 / AU_KM < 138_000 / AU_KM < float(row["high_au"])


def test_impactors_are_seeded_and_read_back_as_a_catalogue(cli, run):
    options = "orbits", "impactors", "--count", 40, "--first-year", 5, "--last-year", 20, "--out", "-"
    table = cli(*options).stdout
    assert table == cli(*options).stdout != cli(*options, "--seed", 1).stdout
    assert table.startswith("a,e,i,")
    assert min(float(row["launch_km_s"]) for row in read_rows(cli(*options, "--floor", 30).stdout)) >= 30
    rows, _ = run("score", table)
    assert len(rows) == 40
    assert np.median([float(row["moid_au"]) for row in rows]) < 0.005
    assert "last year comes before" in cli(*options, "--last-year", 2, status=1).stderr


@pytest.fixture
def site():
    """A local stand-in for the Minor Planet Center."""
    content = gzip.compress((mpc_line() + mpc_line("K08T03C", name="2008 TC3")).encode())

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404 if self.path == "/missing" else 200)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content[:-9] if self.path == "/cut" else content)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_fetch_stores_a_catalogue_and_stores_nothing_of_a_broken_download(cli, site, tmp_path):
    assert "404" in cli("orbits", "fetch", "--url", f"{site}/missing", status=1).stderr
    assert "ended after" in cli("orbits", "fetch", "--url", f"{site}/cut", status=1).stderr
    assert "https://" in cli("orbits", "fetch", "--url", tmp_path.as_uri(), status=1).stderr
    cli("orbits", "fetch", "--url", f"{site}/MPCORB.DAT.gz", "--out", tmp_path / "saved")
    assert gzip.decompress((tmp_path / "saved").read_bytes()).startswith(b"00433")
    assert "2 new, 0 known" in cli("orbits", "fetch", "--url", f"{site}/MPCORB.DAT.gz").stdout
    assert "0 new, 2 known" in cli("orbits", "fetch", "--url", f"{site}/MPCORB.DAT.gz").stdout


def test_the_starter_flags_real_impactors_and_phas_and_its_moids_are_jpls(run, shared_data):
    rows, _ = run("score", (shared_data / "orbits/real_impactors_sbdb_4digit.csv").read_bytes())
    assert [row["potential_impactor"] for row in rows] == ["1"] * 9
    objects = jpl_objects(shared_data)
    rows, _ = run("score", json.dumps(objects))
    phas = [row for row, each in zip(rows, objects, strict=True) if each["pha"]]
    assert np.mean([int(row["potential_impactor"]) for row in phas]) >= 0.995
    assert next(row for row in phas if row["designation"] == "101955")["potential_impactor"] == "1"
    gaps = [
        abs(float(row["moid_au"]) - each["moid"])
        for row, each in zip(rows, objects, strict=True)
        if each["moid"]
    ]
    assert np.median(gaps) < 2e-4


def test_approaches_agree_with_cneos(run, shared_data):
    objects = {each["pdes"]: each for each in jpl_objects(shared_data)}
    listed = json.loads((shared_data / "orbits/cneos_approaches_2026-2033.json").read_text())["approaches"]
    errors_km = []
    for true in (each for each in listed if each["des"] in objects):
        days = "--from", calendar_date(true["jd"] - 5), "--until", calendar_date(true["jd"] + 5)
        (row,), _ = run("approach", json.dumps([objects[true["des"]]]), *days)
        errors_km.append(abs(float(row["distance_au"]) - true["dist"]) * AU_KM)
    print(len(errors_km), "approaches; median and largest error in km:", np.median(errors_km), max(errors_km))
    assert len(errors_km) == 27
    assert np.median(errors_km) < 100


def jpl_objects(shared_data):
    return json.loads(
        gzip.decompress((shared_data / "orbits/jpl_pha_fullprec_2026-07-04.json.gz").read_bytes())
    )["objects"]
