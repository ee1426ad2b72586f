"""What the starter and the `paper` recipe flag, and how well `risk` ranks, on orbits that they never saw.

    python -m benchmarks.orbit_rates CATALOGUE...

Give the catalogues that the starter was made from, the near-Earth asteroids first.
"""

import argparse
from pathlib import Path

import numpy as np

from skysieve.kinds.orbit_starter import piece_together
from skysieve_ml.metrics import area_under_roc
from skysieve_ml.orbits import hoi, report
from skysieve_ml.orbits.dynamics.approaches import closest_ahead
from skysieve_ml.orbits.ensemble import CLOSE_AU, HORIZON_YEARS, STARTER, THRESHOLD, Ensemble
from skysieve_ml.orbits.simulate import Family, family_of
from skysieve_ml.splits import split_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogues", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=5, help="how many times to train the paper's network")
    arguments = parser.parse_args()
    data, starter = piece_together(arguments.catalogues, np.random.default_rng(0)), Ensemble.read(STARTER)
    test = data.within("test")

    def show(title: str, recipe: str, flagged: np.ndarray) -> None:
        print(
            f"{title}: " + ", ".join(f"{k} {v:.2%}" for k, v in report.rates(recipe, test, flagged).items())
        )

    found = starter.assess(test.orbits)
    show("starter", "risk", found.flagged)
    show("q < 1.05 au", "risk", test.orbits["q"] < 1.05)
    show("MOID < 0.05 au", "risk", test.moid_au < CLOSE_AU)
    for seed in range(arguments.seeds):
        fitted = hoi.fit("paper", data, 1.0, np.random.default_rng(seed), lambda *_: None)
        show(
            f"paper, seed {seed}",
            "paper",
            Ensemble("paper", fitted.weights, []).hoi_of(test.orbits) >= THRESHOLD,
        )

    # Every PHA is held out, so only a tenth of them keeps the test split in the catalogue's proportions.
    in_proportion = ~test.pha | np.array([split_of(str(row)) == "test" for row in range(len(test))])
    near = test.own & in_proportion & (family_of(test.orbits) == Family.NEAR_EARTH)
    close = closest_ahead(test.orbits[near], HORIZON_YEARS, lambda *_: None) < CLOSE_AU
    print(f"Of {near.sum():,} near-Earth asteroids, {close.mean():.0%} come within {CLOSE_AU} au")
    for name, scores in {"risk": found.risk, "MOID alone": -test.moid_au, "hoi": found.hoi}.items():
        print(f"  AUC of {name}: {area_under_roc(scores[near][close], scores[near][~close]):.3f}")
    for count, risk, share in report.calibration(found.risk[near], close):
        print(f"  {count:,} with a mean risk of {risk:.2f}: {share:.0%} came close")


if __name__ == "__main__":
    main()
