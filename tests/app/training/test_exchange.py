import io
import json

import numpy as np
import pytest
from tests.app.uploading import ON_SQLITE_ALONE, unzipped, zipped
from tests.support import STREAKS_API, read_rows, write_cutouts

import skysieve_ml
from skysieve.jobs.running import run_job
from skysieve_ml.orbits.simulate import shipped_impactors


def test_a_version_of_streaks_scores_the_same_after_an_import_and_in_a_notebook(
    api, home, cli, cutouts, tmp_path
):
    lead, folder = api(), write_cutouts(tmp_path / "in", cutouts[:20])
    before = cli("score", folder, "--out", "-").stdout
    (tmp_path / "v.zip").write_bytes(file := lead.get(f"{STREAKS_API}/ensembles/1/version.zip").data)
    job = lead.post(f"{STREAKS_API}/ensembles/imports", data={"file": (io.BytesIO(file), "v.zip")}).json
    assert job["result"] is None
    run_job(home, int(job["id"]))
    assert lead.get(f"{STREAKS_API}/jobs/{job['id']}").json["result"] == {"version": 2, "promoted": True}
    assert cli("score", folder, "--out", "-").stdout == before
    table, rows = skysieve_ml.load(tmp_path / "v.zip").score(folder), read_rows(before)
    assert list(table) == list(rows[0])
    assert table["kd"] == pytest.approx([float(row["kd"]) for row in rows], abs=1e-6)


@ON_SQLITE_ALONE
def test_a_version_of_orbits_is_imported_and_loaded(cli, tmp_path):
    cli("ensembles", "export", 1, "--out", tmp_path / "v.zip", "--project", "orbits")
    assert (
        "Version 2 is current" in cli("ensembles", "import", tmp_path / "v.zip", "--project", "orbits").output
    )
    assert np.mean(skysieve_ml.load(tmp_path / "v.zip").score(shipped_impactors()[:50])["plausible"]) > 0.5


@ON_SQLITE_ALONE
def test_a_file_that_holds_anything_but_data_is_refused(api):
    lead = api()
    files = unzipped(lead.get(f"{STREAKS_API}/ensembles/1/version.zip").data)
    network = unzipped(files["judge.keras"])
    config = json.loads(network["config.json"])
    config["config"]["layers"][1]["class_name"] = "Lambda"
    for content, reason in [
        (b"not a zip", "is not a zip file"),
        (zipped({"manifest.json": b"{}"}), "no skysieve.json"),
        (zipped(files | {"hook.py": b""}), "'hook.py', which is no part"),
        (zipped(files | {"../manifest.json": b""}), "no part of a version"),
        (
            zipped(files | {"judge.keras": zipped(network | {"config.json": json.dumps(config)})}),
            "could run code",
        ),
    ]:
        answer = lead.post(f"{STREAKS_API}/ensembles/imports", data={"file": (io.BytesIO(content), "v.zip")})
        assert (answer.status_code, reason in answer.json["message"]) == (400, True), answer.json
