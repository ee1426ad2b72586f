"""The real nights, against what their objects' catalogue orbits say."""

import csv
import shutil
from collections import defaultdict

import pytest


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_real_streaks_are_linked_measured_and_named(cli, listed, shared_data, tmp_path):
    with (shared_data / "ztf/known-objects.csv").open() as file:
        truth = {row["name"]: row for row in csv.DictReader(file)}
    for cutout in (shared_data / "ztf/pool").glob("*/*/*.jpg"):
        if cutout.name in truth:
            shutil.copytree(cutout.parents[1], tmp_path / "pool" / cutout.parents[1].name, dirs_exist_ok=True)
    cli("import", tmp_path / "pool", "--dataset", "night")
    real = {name: row for name, row in listed().items() if truth.get(name, {}).get("beside") == "0"}
    tracks, objects = defaultdict(set), defaultdict(set)
    for name, row in real.items():
        whose, track = (
            (truth[name]["object"], truth[name]["night"]),
            row["track"] or row["same_streak_as"] or name,
        )
        tracks[whose].add(track)
        objects[track].add(whose)
    assert len(real) > 100 and all(len(each) == 1 for each in (*tracks.values(), *objects.values()))
    errors = [
        abs(float(row["length_arcsec"]) - float(truth[name]["predicted_length_arcsec"]))
        for name, row in real.items()
    ]
    assert sum(error <= 3 for error in errors) >= 0.97 * len(errors)

    cli("import", shared_data / "orbits/mpc_NEA_2019-07.txt.gz", "--project", "orbits", "--dataset", "NEA")
    named = {name: row["known_object"] for name, row in listed().items() if row["known_object"]}
    assert all(
        truth[name]["beside"] == "0" and known in truth[name]["object"] for name, known in named.items()
    )
    assert len(named) == 108
