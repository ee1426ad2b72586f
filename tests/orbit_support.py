"""Orbits with known answers, and simulated catalogues, as the files that users bring."""

import numpy as np

from skysieve.orbits.writing import write_catalogue
from skysieve_ml.orbits import simulate

ORBITS_API = "/api/v1/projects/orbits"
HEADER = "designation,a,e,i,om,w,ma,epoch,H\n"
# JPL's solution of 2026, which passes 38,011 km from the Earth's centre at this Julian date.
APOPHIS = (
    "99942 Apophis (2004 MN4),0.9223592206975018,0.1911492279663492,3.340996879880978,"
    "203.8936514240762,126.6795706895841,175.3304026592739,2461200.5,19.09\n"
)
APOPHIS_JD = 2462240.407091969
TC3 = "2008 TC3,1.3082282,0.3120822,2.54233,194.10114,234.44887,330.75536,2454746.5,30.7\n"
CERES = "(1) Ceres,2.7655526,0.0796923,10.58803,80.24863,73.29420,274.41935,2461200.5,3.34\n"


def catalogue(near_earth, belt, seed=0):
    rng = np.random.default_rng(seed)
    families = {simulate.Family.NEAR_EARTH: near_earth, simulate.Family.BELT: belt}
    orbits = np.concatenate([simulate.observed(family, count, rng) for family, count in families.items()])
    return write_catalogue([f"SIM-{seed}-{number}" for number in range(len(orbits))], orbits)


def mpc_line(packed="00433", epoch="K1972", e=0.2227385, arc="1893-2019", flags="1804", name="(433) Eros"):
    """A row of MPCORB.DAT."""
    return (
        f"{packed:7} 11.16  0.46 {epoch}  84.17190  178.83549  304.30424   10.82858  {e:9.7f}  0.55973997 "
        f"  1.4581823  0 MPO467611  8406  52 {arc:>9} 0.69 M-v 38h MPCLINUX   {flags} {name:28}20190509\n"
    )


def quietly(*_progress):
    pass
