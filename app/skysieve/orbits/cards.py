"""An orbit's card, which is its picture: a plot beside the Earth's orbit, and what is known of it."""

import math
import subprocess
import sys
import time
from contextlib import suppress
from datetime import date
from functools import cache, lru_cache
from typing import Any

import jinja2
import numpy as np

from skysieve.core.resources import TEMPLATES
from skysieve.items.synthetic import NO_NAME
from skysieve.orbits.writing import places_for
from skysieve_ml.orbits import elements, moid
from skysieve_ml.orbits.elements import Floats, calendar_date, julian_date, stored_name, stored_orbits, trace
from skysieve_ml.orbits.ensemble import Ensemble

_TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True)
_EARTH = {"q": moid.EARTH_A * (1 - moid.EARTH_E), "e": moid.EARTH_E, "i": 0, "node": 0}
_EARTH["peri"] = moid.EARTH_PERIHELION_DEG
_PLOT_RADIUS_PX = 108
# The spans that a closest approach is given for, in years from this one.
_SPANS = ((0, 20), (20, 100))
# An orbit that keeps this far from the Earth's is not worth following.
_FOLLOWED_WITHIN_AU = 0.5
# Long enough to find that the stepper is compiled already, and far too short to compile it.
_PATIENCE_S = 3.0


@cache
def start_compiling() -> tuple["subprocess.Popen[bytes]", float]:
    """Have another process compile the stepper, which takes seconds, once per machine. Also say when."""
    return subprocess.Popen([sys.executable, "-P", "-m", "skysieve_ml.orbits.dynamics"]), time.monotonic()


def draw_card(content: bytes, ensemble: Ensemble | None) -> bytes:
    orbits = stored_orbits([content])
    orbit, moid_au = orbits[0], moid.moid(orbits)
    aphelion = orbit["q"] * (1 + orbit["e"]) / max(1 - orbit["e"], 1e-9)
    reach_au = np.clip(aphelion, 1.25, max(5.5, 2 * orbit["q"]))
    path, earth = (trace(each, 181, reach_au) * _PLOT_RADIUS_PX / reach_au for each in (orbit, _EARTH))
    # Edge-on, from along the line of nodes, where the tilt shows in full.
    node = np.radians(np.nan_to_num(orbit["node"]))
    across = path[1] * np.cos(node) - path[0] * np.sin(node)
    scores, simulated = ensemble and ensemble.assess(orbits), elements.is_simulated_impactor(orbits)[0]
    card = _TEMPLATES.get_template("orbits/card.svg").render(
        # A simulated impactor's name would give its answer away.
        name=NO_NAME if simulated and not ensemble else stored_name(content),
        north=_path(path[0], path[1], path[2] >= 0),
        south=_path(path[0], path[1], path[2] <= 0),
        earth=_path(earth[0], earth[1], True),
        edge_on=_path(across, path[2], True),
        au_px=round(_PLOT_RADIUS_PX / reach_au, 1),
        facts=_facts(orbits),
        moid=_shown(moid_au[0], ".4f", " au"),
        pha=moid.is_pha(orbits, moid_au)[0],
        scores=scores and {"hoi": _shown(scores.hoi[0], ".2f"), "risk": _shown(scores.risk[0], ".2f")},
        flagged=scores and scores.flagged[0],
        approaches=_approaches_or_why_not(content, moid_au[0]),
        # Where it came from is its answer, so that is hidden with its score.
        launch=ensemble and simulated and (orbit["launch_year"], orbit["launch_km_s"]),
    )
    return card.encode()


def _path(x: Floats, y: Floats, drawn: Any) -> str:
    """SVG path data, with y upward, for the pieces that have a drawn point at either end."""
    drawn = np.broadcast_to(drawn, x.shape)
    moves = ["M", *np.where(drawn[1:] | drawn[:-1], "L", "M")]
    return "".join(f"{move}{right:.1f} {-up:.1f}" for move, right, up in zip(moves, x, y, strict=True))


def _shown(value: float, form: str, unit: str = "") -> str:
    return "unknown" if math.isnan(value) else f"{value:{form}}{unit}"


def _size(h: float) -> str:
    metres = float(f"{elements.diameter_m(h):.2g}")
    return f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"


def _facts(orbits: elements.Orbits) -> dict[str, str]:
    orbit, arc_days = orbits[0], orbits[0]["arc_days"]
    return {
        "a": _shown(elements.semi_major_axis(orbits)[0], ".4g", " au") if orbit["e"] < 1 else "unbound",
        "q": _shown(orbit["q"], ".4g", " au"),
        "e": _shown(orbit["e"], ".4f"),
        "i": _shown(orbit["i"], ".2f", "°"),
        "node": _shown(orbit["node"], ".2f", "°"),
        "peri": _shown(orbit["peri"], ".2f", "°"),
        "M": _shown(elements.mean_anomaly(orbits)[0], ".2f", "°"),
        "epoch": "unknown" if math.isnan(orbit["epoch"]) else calendar_date(orbit["epoch"]),
        "H": _shown(orbit["H"], ".1f", f" ({_size(orbit['H'])})"),
        "arc": _shown(arc_days / elements.YEAR, ".0f", " years")
        if arc_days > 730
        else _shown(arc_days, ".0f", " day" if 0.5 < arc_days < 1.5 else " days"),
    }


def _approaches_or_why_not(content: bytes, moid_au: float) -> dict[str, str] | str:
    if moid_au >= _FOLLOWED_WITHIN_AU:
        return f"its orbit keeps beyond {_FOLLOWED_WITHIN_AU} au"
    if not elements.can_be_followed(stored_orbits([content]))[0]:
        return "needs node, peri, M and epoch"
    compiler, began = start_compiling()
    with suppress(subprocess.TimeoutExpired):
        compiler.wait(began + _PATIENCE_S - time.monotonic())
    if compiler.poll() is None:
        return "not ready yet: reload in a few seconds"
    return _approaches(content, date.today().year)


@lru_cache(maxsize=4096)
def _approaches(content: bytes, year: int) -> dict[str, str]:
    # Not at the top: the web process must start without numba.
    from skysieve_ml.orbits.dynamics.approaches import LONG_RUN_DOUBT, with_ranges
    from skysieve_ml.orbits.dynamics.planets import BULK, EARTH

    orbits, lines = stored_orbits([content]), {}
    for years in _SPANS:
        first, last = (year + each for each in years)
        begin, end = (julian_date(date(each, 1, 1)) for each in (first, last))
        found = with_ranges(
            BULK, orbits, begin, end, lambda *_: None, LONG_RUN_DOUBT
        ).with_what_lies_between()
        low, high, earliest, latest = (column[0] for column in found[1:])
        if math.isnan(found.nominal.distance_au[0]):
            lines[f"{first} to {last - 1}"] = "met the Sun or a planet before then"
            continue
        # Beyond the Earth's reach, the distance is only looked at once a step.
        places = min(places_for((high - low) / 2, 4) + 1, 4 if low < BULK.bodies[EARTH, -1] else 2)
        dates = calendar_date(earliest), calendar_date(latest)
        when = _between(*(day[: 7 if dates[0][:7] == dates[1][:7] else 4] for day in dates))
        lines[f"{first} to {last - 1}"] = (
            f"{_between(f'{low:.{places}f}', f'{high:.{places}f}')} au, in {when}"
        )
    return lines


def _between(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"
