"""Orbits.

**Rates** are on the four real catalogues that the starter was made from, weighted to a whole catalogue.
The impactors are simulated. All three groups are held out of training, but the recipes' few settings were
chosen with these rates in view. `paper` is the worst of three seeds, on impactors of 15 km/s or more.
**AUC** is for passing within 0.05 au in 1,000 years, as the stepper finds it, on real near-Earth asteroids.
The ranking's is for 0.01 au, before any follow-up, and its target is half of MOID's error.

**Approaches and MOIDs** start from JPL's elements of 2026 at full precision; those of 2008 TC3 are the
Minor Planet Center's. **The stepper** and REBOUND have the same planets and a 4-day step throughout.

**The paper's 330,000 impactors** are scaled up from 10,000 over the same dates, which
`skysieve orbits impactors --floor 15` makes, stores and scores. The full set was generated once, in 32
minutes of processor time and 290 MB. **Scoring** is `skysieve orbits score` on a simulated `MPCORB.DAT`.
**Pages** are the median of five requests to the app in one process, on SQLite, with a simulated catalogue.
"""

import csv
import gzip
import json
import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from benchmarks.harness import Bench, Figure, command
from benchmarks.orbit_inputs import mpcorb, orbit_home
from benchmarks.orbit_integrators import with_rebound, with_stepper
from tests.orbit_support import APOPHIS, HEADER, TC3, quietly
from tests.support import logged_in

from skysieve.orbits.cards import start_compiling
from skysieve.orbits.designations import keys_of
from skysieve.orbits.reading.catalogues import read_catalogue
from skysieve.orbits.starter import piece_together
from skysieve.site.app import create_app
from skysieve_ml.metrics import area_under_roc
from skysieve_ml.orbits.dynamics.approaches import LONG_RUN_DOUBT, closest, closest_ahead
from skysieve_ml.orbits.dynamics.kepler import to_states
from skysieve_ml.orbits.dynamics.planets import BULK, EPOCH, PRECISE
from skysieve_ml.orbits.dynamics.stepper import fly
from skysieve_ml.orbits.elements import AU_KM, YEAR, Orbits, calendar_date
from skysieve_ml.orbits.ensemble import CLOSE_AU, HORIZON_YEARS, STARTER, THRESHOLD, VERY_CLOSE_AU, Ensemble
from skysieve_ml.orbits.labelled import LabelledOrbits
from skysieve_ml.orbits.moid import is_pha, moid
from skysieve_ml.orbits.simulate import Family, family_of, shipped_impactors
from skysieve_ml.splits import split_of

NEAS = "mpc_NEA_2019-07.txt.gz"
CATALOGUES = NEAS, "MPCORB_subset_2026.dat.gz", "sbdb_first60000_numbered.csv.gz", "sbdb_comets_2026.csv.gz"
IMPACTORS, PHAS, OTHERS = "Held-out impactors", "PHAs", "Other observed objects"
CENTURY = 36_524  # days, a whole number of steps
PAPER_S_PER_OBJECT = 0.25e-3
PAGES = {
    "Sets page": "/projects/orbits/sets",
    "Sets page, comparing the catalogue with its PHOs": "/projects/orbits/sets?first=MPCORB&second=PHOs",
    "Follow-up page, with the widest limits": "/projects/orbits/follow-up?distance_au=0.05&h=99&arc_days=1e6",
}


def measure(bench: Bench) -> Iterator[Figure]:
    start_compiling()[0].wait()
    yield from _commands(bench)  # before Keras is loaded: a child's peak memory starts at its parent's
    if bench.data:
        real = bench.data / "orbits"
        data = piece_together([real / name for name in CATALOGUES], np.random.default_rng(0))
        yield from _rates(data, bench.size(3))
        yield from _ranking(data, real)
        yield from _against_jpl(real, bench.scratch)
        yield _stepper_error(_read(real / NEAS)[1], bench.size(100, least=10))
    yield from _known_encounters(bench.scratch)
    yield _stepper_speed(bench)
    yield from _pages(bench)


def _read(path: Path) -> tuple[list[str], Orbits]:
    with path.open("rb") as file:
        blocks = list(read_catalogue(file))
    return [name for block in blocks for name in block.names], np.concatenate([b.orbits for b in blocks])


def _rates(data: LabelledOrbits, seeds: int) -> Iterator[Figure]:
    from skysieve_ml.orbits import hoi, report

    test = data.within("test")

    def percent(recipe: str, flagged: np.ndarray) -> dict[str, float]:
        return {group: 100 * share for group, share in report.rates(recipe, test, flagged).items()}

    fits = (hoi.fit("paper", data, 1.0, np.random.default_rng(seed), quietly) for seed in range(seeds))
    runs = [percent("paper", Ensemble("paper", f.weights, []).hoi_of(test.orbits) >= THRESHOLD) for f in fits]
    for group, published in ((IMPACTORS, 95.25), (PHAS, 90.99)):
        least = min(run[group] for run in runs)
        yield Figure(f"{group} that `paper` flags", least, "%", published, "the paper, quoted", published)
    most = max(run[OTHERS] for run in runs)
    yield Figure(f"{OTHERS} that `paper` flags", most, "%", 1.94, "the paper, quoted", at_most=2.2)

    starter = percent("risk", Ensemble.read(STARTER).assess(test.orbits).flagged)
    rule = percent("risk", test.orbits["q"] < 1.05)
    for group, target in {IMPACTORS: {}, PHAS: {"at_least": 99.5}, OTHERS: {"at_most": 2.3}}.items():
        yield Figure(
            f"{group} that the starter flags", starter[group], "%", rule[group], "q < 1.05 au", **target
        )


def _ranking(data: LabelledOrbits, real: Path) -> Iterator[Figure]:
    # Every PHA is held out, so only a tenth of them keeps the test split in the catalogue's proportions.
    test = data.within("test")
    in_proportion = ~test.pha | np.array([split_of(str(row)) == "test" for row in range(len(test))])
    held_out = test.orbits[test.stored & in_proportion & (family_of(test.orbits) == Family.NEAR_EARTH)]
    names, orbits = _read(real / "sbdb_neo_4digit_2024-10.csv.gz")
    later = orbits[["2020" <= keys_of(name)[-1][:4] <= "2024" and " " in keys_of(name)[-1] for name in names]]
    later = np.random.default_rng(0).choice(later[~later["comet"]], 4000, replace=False)
    for title, chosen in {"held out of training": held_out, "designated from 2020 to 2024": later}.items():
        closest_au, found = (
            closest_ahead(chosen, HORIZON_YEARS, quietly),
            Ensemble.read(STARTER).assess(chosen),
        )
        on, close, very = f"on {len(chosen):,} {title}", closest_au < CLOSE_AU, closest_au < VERY_CLOSE_AU
        of_risk, of_moid = (area_under_roc(s[close], s[~close]) for s in (found.risk, -found.moid_au))
        yield Figure(f"AUC of `risk`, {on}", of_risk, "", of_moid, "MOID alone", 0.975)
        clones = chosen.copy()
        clones["q"] *= 1 + LONG_RUN_DOUBT
        cloned_au = np.nan_to_num(closest_ahead(clones, HORIZON_YEARS, quietly), nan=100)
        ours, of_moid, of_clone = (
            area_under_roc(-au[very], -au[~very]) for au in (found.expected_au, found.moid_au, cloned_au)
        )
        name = f"AUC of the ranking for 0.01 au, {on}"
        yield Figure(name, ours, "", of_moid, "MOID alone", at_least=1 - (1 - of_moid) / 2)
        yield Figure("The same of integrating a clone, which is about what chaos allows", of_clone)


def _against_jpl(real: Path, scratch: Path) -> Iterator[Figure]:
    listed = json.loads(gzip.decompress((real / "jpl_pha_fullprec_2026-07-04.json.gz").read_bytes()))[
        "objects"
    ]
    (scratch / "jpl.json").write_text(json.dumps(listed))
    names, orbits = _read(scratch / "jpl.json")
    starter = Ensemble.read(STARTER)
    found, fallen = starter.assess(orbits), starter.assess(_read(real / "real_impactors_sbdb_4digit.csv")[1])
    flagged = int(fallen.flagged.sum() + found.flagged[names.index("101955")])
    yield Figure("Of nine real impactors and Bennu, those that the starter flags", flagged, at_least=10)
    phas = found.flagged[orbits["listed_pha"]]
    yield Figure(f"JPL's {len(phas):,} PHAs of 2026 that it flags", 100 * phas.mean(), "%", at_least=99.5)
    gaps = [
        abs(ours - each["moid"]) for ours, each in zip(found.moid_au, listed, strict=True) if each["moid"]
    ]
    yield Figure("Median error of a MOID, against JPL's", statistics.median(gaps), "au", at_most=2e-4)

    errors_km = []
    for true in json.loads((real / "cneos_approaches_2026-2033.json").read_text())["approaches"]:
        if true["des"] in names:
            ours = closest(
                PRECISE, orbits[[names.index(true["des"])]], true["jd"] - 5, true["jd"] + 5, quietly
            )
            errors_km.append(abs(ours.distance_au[0] - true["dist"]) * AU_KM)
    name = f"Median error of {len(errors_km)} approaches, against CNEOS's"
    yield Figure(name, statistics.median(errors_km), "km", at_most=100)


def _known_encounters(scratch: Path) -> Iterator[Figure]:
    def approach(row: str, year: int) -> tuple[float, float]:
        (scratch / "one.csv").write_text(HEADER + row)
        days = "--from", f"{year}-01-01", "--until", f"{year}-12-31"
        run = command(scratch / "home", "orbits", "approach", scratch / "one.csv", *days, "--out", "-")
        (found,) = csv.DictReader(run.output.splitlines())
        return float(found["jd"]), float(found["distance_au"]) * AU_KM

    km = approach(APOPHIS, 2029)[1]
    yield Figure("Apophis's distance in 2029", km, "km", 38_011, "CNEOS, quoted", 37_811, 38_211)
    jd, km = approach(TC3, 2008)
    on_the_day_km = km if calendar_date(jd) == "2008-10-07" else np.inf
    yield Figure("2008 TC3 from the Earth's centre on 2008-10-07", on_the_day_km, "km", at_most=6378)


def _stepper_error(orbits: Orbits, count: int) -> Figure:
    phas = np.random.default_rng(0).choice(orbits[is_pha(orbits, moid(orbits))], count, replace=False)
    start = fly(BULK, to_states(phas), np.array(phas["epoch"]), EPOCH, quietly).states
    truth = with_rebound("ias15", start, CENTURY)
    ours, trace = (
        float(np.percentile(np.linalg.norm(positions - truth, axis=1), 90) * AU_KM)
        for positions in (with_stepper(start, CENTURY), with_rebound("trace", start, CENTURY))
    )
    name = f"The stepper's error against IAS15, on {count} real PHAs after 100 years: 90th percentile"
    return Figure(name, ours, "km", trace, "TRACE", at_most=1, relative=True)


def _stepper_speed(bench: Bench) -> Figure:
    states, rates = to_states(np.random.default_rng(0).permutation(shipped_impactors())), []
    with_stepper(states[:1], CENTURY)  # loads the kernels
    for count, integrate in (
        (len(states), with_stepper),
        (bench.size(1000, 100), partial(with_rebound, "trace")),
    ):
        began = time.process_time()
        integrate(states[:count], CENTURY)
        rates.append(count * CENTURY / YEAR / (time.process_time() - began))
    name = "The stepper's particle-years a core-second, on impactors"
    return Figure(name, rates[0], "", rates[1], "TRACE", at_least=30, relative=True)


def _commands(bench: Bench) -> Iterator[Figure]:
    home, count, rows = bench.scratch / "home", bench.size(10_000), bench.size(1_500_000)
    run = command(home, "orbits", "impactors", "--count", count, "--floor", 15, "--dataset", "paper")
    yield Figure(
        f"330,000 impactors, scaled from {count:,}", run.seconds * 330_000 / count / 60, "min", at_most=45
    )
    yield Figure("Peak memory of that sample", run.peak_gb, "GB", at_most=2)

    run = command(home, "orbits", "score", mpcorb(bench, rows), "--out", bench.scratch / "scores.csv")
    assert (bench.scratch / "scores.csv").read_bytes().count(b"\n") == 1 + rows
    paper = rows * PAPER_S_PER_OBJECT, "the paper's network alone, quoted"
    yield Figure(f"Reading and scoring {rows:,} orbits", run.seconds, "s", *paper, at_most=30)
    yield Figure("Its peak memory", run.peak_gb, "GB", at_most=2)


def _pages(bench: Bench) -> Iterator[Figure]:
    rows = bench.size(1_000_000, least=10_000)
    client = logged_in(create_app(orbit_home(bench, rows)), "lead")

    def milliseconds(address: str) -> float:
        began = time.perf_counter()
        assert client.get(address).status_code == 200
        return 1000 * (time.perf_counter() - began)

    for title, address in PAGES.items():
        median = statistics.median(milliseconds(address) for _ in range(5))
        yield Figure(f"{title}, at {rows:,} orbits", median, "ms", at_most=200)
    listed = client.get("/api/v1/projects/orbits/datasets/PHOs/items?limit=5").json["results"]
    cards = [milliseconds(f"/api/v1/projects/orbits/items/{item['id']}/picture") for item in listed]
    yield Figure("A PHA's card, with its approaches", statistics.median(cards), "ms", at_most=200)
