"""Which streaks are artificial satellites', by their two-line elements and SGP4."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import erfa
import numpy as np
from sgp4.api import Satrec, SatrecArray
from sgp4.io import verify_checksum

from skysieve_ml.orbits.elements import AU_KM
from skysieve_ml.tracks import sky, stations
from skysieve_ml.tracks.sky import ARCSEC, Floats, Streaks
from skysieve_ml.tracks.stations import MJD_ZERO, Station

# Elements say little about where a satellite is further than this from their epoch.
MAX_AGE_DAYS = 14.0
# How far off its path a satellite may be: a distance, and an angle for high orbits, which are known worse.
_ASIDE_KM, _ASIDE = 4.0, 200 * ARCSEC
# It may be this many times further ahead or behind, and more again for each day of its elements' age.
_AHEAD = 3.0
_LINE = 69
_STEPS = 4


class Satellite(NamedTuple):
    name: str
    first_line: str
    second_line: str

    @property
    def number(self) -> str:
        return self.first_line[2:7]

    @property
    def record(self) -> Satrec:
        return Satrec.twoline2rv(self.first_line, self.second_line)

    @property
    def epoch_mjd(self) -> float:
        record = self.record
        return float(record.jdsatepoch - MJD_ZERO + record.jdsatepochF)


def read_elements(text: str) -> Iterator[Satellite]:
    """The satellites in a file of two-line elements, with or without a line for each name."""
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    name, at = "", 0
    while at < len(lines):
        (number, first), second = lines[at], lines[at + 1][1] if at + 1 < len(lines) else ""
        if not (first.startswith(("1 ", "2 ")) and len(first) > _LINE // 2):
            if name or not second.startswith("1 ") or not first.isprintable():
                raise ValueError(f"line {number} is neither a satellite's name nor its elements")
            name, at = first.removeprefix("0 ")[:60], at + 1
            continue
        paired = first[0] + second[:1] == "12" and first[2:7] == second[2:7]
        if not (paired and min(len(first), len(second)) >= _LINE and (first + second).isascii()):
            raise ValueError(f"line {number} does not start a whole pair of lines for one satellite")
        try:
            verify_checksum(first, second)
        except ValueError as error:
            raise ValueError(f"the checksum of line {number} or the next is wrong") from error
        catalogued = f"NORAD {first[2:7].strip().lstrip('0')}"
        yield Satellite(f"{name} ({catalogued})" if name else catalogued, first[:_LINE], second[:_LINE])
        name, at = "", at + 2


def seen_from(records: Sequence[Satrec], station: Station, mjd: Floats) -> Floats:
    """From the station to each satellite at each time, in km and ICRS axes, or NaN once it has fallen."""
    failed, places, _ = SatrecArray(records).sgp4(np.full(len(mjd), MJD_ZERO), mjd)
    # SGP4's axes turn into the Earth's by mean sidereal time (Vallado et al. 2006).
    rotation = stations.to_earth_fixed(mjd).mT @ erfa.rz(erfa.gmst82(MJD_ZERO, mjd), np.eye(3))
    away = np.einsum("tij,stj->sti", rotation, places) - station.position(mjd) * AU_KM
    return np.where(failed[..., None] == 0, away, np.nan)


def identify(satellites: Sequence[Satellite], streaks: Streaks, station: Station) -> dict[int, str]:
    """The satellite that made each of some streaks.

    A streak that shows both its ends must be as long as the satellite's trail. Among thousands of satellites,
    one often crosses an asteroid's streak at the right angle, and that must not set the asteroid aside.
    """
    records, epochs = [each.record for each in satellites], np.array([each.epoch_mjd for each in satellites])
    found = {}
    for members in sky.grouped(sky.exposures(streaks)[1]):
        mjd, days = streaks["mjd"][members[0]], streaks["days"][members[0]]
        fresh = np.flatnonzero(np.abs(epochs - mjd) < MAX_AGE_DAYS)
        if not len(fresh):
            continue
        away = seen_from(
            [records[index] for index in fresh], station, mjd + days * np.linspace(-0.5, 0.5, _STEPS + 1)
        )
        risen = away[:, _STEPS // 2] @ station.position(mjd) > 0
        away, fresh = away[risen], fresh[risen]
        if not len(fresh):
            continue
        path, allowed = sky.unit(away), _ASIDE + _ASIDE_KM / sky.norm(away[:, :-1])
        steps, centres = np.diff(path, axis=1), sky.unit(path[:, 1:] + path[:, :-1])
        forward, lengths = sky.unit(steps), sky.norm(steps)
        ahead = allowed * _AHEAD * (1 + np.abs(epochs[fresh, None] - mjd))
        for index in members.tolist():
            streak, middle = streaks[index : index + 1], sky.middles(streaks[index])
            aside = np.abs(np.cross(centres, forward) @ middle) / allowed
            ratio = sky.lengths(streak) / lengths.sum(1, keepdims=True)
            fits = (aside < 1) & (sky.separation(centres, middle) < lengths / 2 + ahead)
            fits &= (
                sky.points_along(streak, forward, 0.02)
                & (ratio < 1.25)
                & ((ratio > 0.75) | streak["partial"])
            )
            if fits.any():
                found[index] = satellites[fresh[np.where(fits, aside, np.inf).min(1).argmin()]].name
    return found
