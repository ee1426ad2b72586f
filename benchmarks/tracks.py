"""Tracks.

The real nights go through `skysieve import` and `skysieve tracks list`, first with no catalogue and
then with the MPC's near-Earth orbits of 2019, and are compared with `known-objects.csv`. Methods were chosen
on the pool. A prediction is compared with the catalogue's orbit, moved by the mean offset in km between that
orbit and the track's own streaks, since the catalogue's rounding is larger than the error being measured.

The crowded nights are simulated: 700 exposures, with 50 objects among 5,000 false candidates. The night of a
million has places but no pixels, and its catalogue is simulated, with as many orbits as `MPCORB.DAT`. Reading
both from the database is included in its time.
"""

import csv
import io
import time
from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from benchmarks.harness import Bench, Figure, command

from skysieve.core.batching import chunked
from skysieve.core.database import insert_rows
from skysieve.core.home import Home
from skysieve.core.settings import Settings
from skysieve.items.ingest import ingest_by_chunk
from skysieve.items.models import Entry, Item
from skysieve.items.services import ensure_dataset, get_dataset
from skysieve.kinds.contract import File
from skysieve.orbits.writing import COLUMNS, write_catalogue
from skysieve.projects.services import get_project
from skysieve.site.installation import open_home
from skysieve.tracks.catalogue import load_catalogue
from skysieve.tracks.objects import read_sky
from skysieve.tracks.places import ENDS
from skysieve.tracks.predicting import pointings
from skysieve_ml.orbits import simulate as simulated_orbits
from skysieve_ml.tracks import catalogues, linking, simulate, simulated_files, sky, stations

PALOMAR = stations.find_station("I41")
# Near-Earth, belt, distant and comets.
FAMILY_SIZES = (38_000, 1_400_000, 5_000, 1_000)
# The pipeline's tables have this many columns that tracks do not read.
OTHER_COLUMNS = 23


def measure(bench: Bench) -> Iterator[Figure]:
    yield from _crowded(bench)
    if bench.data:
        yield from _real(bench.data, bench.scratch / "real")
    yield from _million(bench)


def _crowded(bench: Bench) -> Iterator[Figure]:
    counts, seconds = [], []
    for seed in range(100, 100 + bench.size(20, 2)):
        night = simulate.night(np.random.default_rng(seed), PALOMAR)
        start = time.process_time()
        track_of = linking.link(night.streaks)
        seconds.append(time.process_time() - start)
        counts.append(simulate.linked(night, track_of))
    seen, linked, false = np.array(counts).T
    name = f"objects seen three times that are linked, of {seen.sum()} in {len(seen)} nights"
    yield Figure(name, 100 * linked.sum() / seen.sum(), "%", at_least=95)
    yield Figure("false tracks of three in the worst night", int(false.max()), at_most=1)
    yield Figure("linking the slowest night, in processor time", max(seconds), "s", at_most=2)


def _real(data: Path, folder: Path) -> Iterator[Figure]:
    with (data / "ztf/known-objects.csv").open() as file:
        truth = {row["name"]: row for row in csv.DictReader(file)}

    def listed(part: str) -> dict[str, dict[str, str]]:
        table = command(folder, "tracks", "list", "--dataset", part, "--out", "-").output
        return {row["name"]: row for row in csv.DictReader(io.StringIO(table))}

    alone = {}
    for part in ("pool", "test"):
        command(folder, "import", data / "ztf" / part, "--dataset", part)
        alone[part] = listed(part)
    command(
        folder, "import", data / "orbits/mpc_NEA_2019-07.txt.gz", "--project", "orbits", "--dataset", "NEA"
    )
    for part in ("pool", "test"):
        names = {path.name for path in (data / "ztf" / part).glob("*/*/*.jpg")}
        real = {name: row for name, row in truth.items() if name in names and row["beside"] == "0"}
        yield from _linking(part, alone[part], real)
        yield from _naming(part, listed(part), real)
        yield from _predicting(part, open_home(Settings(home=folder, database_url=None)))


def _linking(part: str, rows: dict, real: dict) -> Iterator[Figure]:
    tracks, objects = defaultdict(set), defaultdict(set)
    for name, row in rows.items():
        whose = (real[name]["object"], real[name]["night"]) if name in real else None
        track = row["track"] or row["same_streak_as"] or name
        if whose:
            tracks[whose].add(track)
            objects[track].add(whose)
    whole = 100 * np.mean([len(each) == 1 for each in tracks.values()])
    yield Figure(f"{part}: object-nights that are one track, of {len(tracks)}", whole, "%", at_least=97)
    yield Figure(
        f"{part}: tracks that mix objects", sum(len(each) > 1 for each in objects.values()), at_most=0
    )


def _naming(part: str, rows: dict, real: dict) -> Iterator[Figure]:
    named = {name: row["known_object"] for name, row in rows.items() if row["known_object"]}
    right = sum(name in real and known in real[name]["object"] for name, known in named.items())
    yield Figure(f"{part}: streaks named, of {len(real)}", 100 * right / len(real), "%", at_least=98)
    yield Figure(f"{part}: named wrongly", len(named) - right, at_most=0)
    ours, theirs = (
        np.array(
            [
                abs(float(rows.get(name, {}).get(column) or 0) - float(row["predicted_length_arcsec"])) <= 3
                for name, row in real.items()
            ]
        )
        for column in ("length_arcsec", "pipeline_length_arcsec")
    )
    name = f"{part}: lengths within 3 arcsec of the orbit's"
    yield Figure(name, 100 * ours.mean(), "%", 100 * theirs.mean(), "the pipeline's", at_least=97)
    yield Figure(f"{part}: good pipeline lengths made bad", int((theirs & ~ours).sum()), at_most=0)


def _predicting(part: str, home: Home) -> Iterator[Figure]:
    with home.db.read() as session:
        project = get_project(session, "streaks")
        tracks = read_sky(session, project, get_dataset(session, project, part)).tracks
    catalogue, spans, results = load_catalogue(home, 0.1), (timedelta(hours=1), timedelta(days=1)), []
    for track in (each for each in tracks if each.match and len(each.streaks) >= 3):
        orbit = catalogue.orbits[[catalogue.item_ids.index(track.match["item_id"])]]
        seen = catalogues.ephemeris(orbit, track.streaks["mjd"], PALOMAR)
        offset = ((sky.middles(track.streaks) - seen.direction) * seen.distance_au[:, None]).mean(0)
        for each in pointings(track, track.last_seen, None, spans):
            true = catalogues.ephemeris(orbit, np.array([sky.mjd_of(each.time)]), PALOMAR)
            places = sky.unit(true.direction * true.distance_au + offset)[0], true.direction[0]
            misses = sky.separation(sky.direction(each.ra_deg, each.dec_deg), np.array(places)) / sky.ARCSEC
            results.append([*misses, misses[0] < each.radius_arcsec])
    hour, day = np.median(results[::2], axis=0), np.median(results[1::2], axis=0) / 3600
    name, unmoved = f"{part}: median error of {len(results) // 2} tracks", "against the orbit unmoved"
    yield Figure(f"{name}, an hour ahead", hour[0], "arcsec", hour[1], unmoved, at_most=6)
    yield Figure(f"{name}, a day ahead", day[0], "degrees", day[1], unmoved, at_most=0.4)
    yield Figure(f"{part}: circles that hold the truth", 100 * np.mean(results, axis=0)[2], "%", at_least=90)


def _million(bench: Bench) -> Iterator[Figure]:
    home, rng = open_home(Settings(home=bench.scratch / "big", database_url=None)), np.random.default_rng(1)
    with home.db.read() as session:
        project, orbits_project = get_project(session, "streaks"), get_project(session, "orbits")
    orbits = np.concatenate(
        [
            simulated_orbits.observed(each, bench.size(FAMILY_SIZES[each]), rng)
            for each in simulated_orbits.Family
        ]
    )
    table = write_catalogue([f"SIM-{number}" for number in range(len(orbits))], orbits, COLUMNS)
    for _ in ingest_by_chunk(home, orbits_project, "MPCORB", [File("orbits.csv", table)], for_scoring=False):
        pass
    # The night is as far from the catalogue's epoch as a night can be from a current catalogue's.
    mjd = float(np.median(orbits["epoch"])) - stations.MJD_ZERO + 100.15
    streaks = simulate.night(rng, PALOMAR, false=bench.size(1_000_000), start_mjd=mjd).streaks
    _add_places(home, project, streaks[np.argsort(streaks["mjd"])])
    run = command(home.path, "tracks", "list", "--dataset", "night", "--out", "-")
    name = f"identifying {len(streaks):,} candidates against {len(orbits):,} orbits"
    yield Figure(name, run.seconds, "s", at_most=60)
    yield Figure("its memory", run.peak_gb, "GB")


def _add_places(home: Home, project, streaks: sky.Streaks) -> None:
    """Scored items whose pixels have been dropped. One in 200 is plausible."""
    others = {f"column_{number}": 1.234567890123 for number in range(OTHER_COLUMNS)}
    with home.db.write() as session:
        dataset = ensure_dataset(session, project, "night")
        dataset.size, first = len(streaks), (session.scalar(sa.select(sa.func.max(Item.id))) or 0) + 1
        ends = sky.ra_dec(streaks["ends"]).reshape(-1, 4).tolist()
        for chunk in chunked(enumerate(zip(streaks, ends, strict=True), first)):
            items, entries = [], []
            for id_, (streak, corners) in chunk:
                name, (mjd, days) = simulated_files.name_of(streak, id_), streak[["mjd", "days"]].tolist()
                meta = dict(zip(ENDS, corners, strict=True)) | {
                    "start_mjd": mjd - days / 2,
                    "end_mjd": mjd + days / 2,
                }
                stored = {"pack_offset": 0, "size": 0, "checksum": 0, "edition": 0, "split": "train"}
                items.append(
                    {
                        "id": id_,
                        "project_id": project.id,
                        "key": name,
                        "group_key": name,
                        "meta": meta | others,
                        **stored,
                    }
                )
                scored = {"ensemble_id": project.ensemble_id, "verdict": 0.1 if id_ % 200 else 0.9}
                entries.append(
                    {"dataset_id": dataset.id, "item_id": id_, "path": name, "name": name, **scored}
                )
            insert_rows(session, Item, items)
            insert_rows(session, Entry, entries)
