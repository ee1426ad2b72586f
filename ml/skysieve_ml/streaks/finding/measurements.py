"""A fitted streak in the terms that an observer reports, under the names that ZTF's tables use."""

import math
from collections.abc import Sequence

import numpy as np

from skysieve_ml.imaging import facts
from skysieve_ml.imaging.headers import Header
from skysieve_ml.streaks.trails import FWHM_PER_SIGMA, Floats, Trail

_MAGNITUDES_PER_SHARE = 2.5 / math.log(10)


def measure(trails: Sequence[Trail], noises: Sequence[float], header: Header) -> list[dict[str, float]]:
    """Each trail's place, size and brightness. `noises` is the sky's at each, in the image's own units."""
    if not trails:
        return []
    points = np.array([_ends_with_errors(trail) for trail in trails])
    sky, zero_point = facts.on_the_sky(header, points[..., 0], points[..., 1]), facts.zero_point_of(header)
    measured = []
    for index, (trail, noise) in enumerate(zip(trails, noises, strict=True)):
        values = dict(zip(("x1", "y1", "x2", "y2"), (*trail.ends[0], *trail.ends[1]), strict=True))
        values |= {"length": trail.length_px, "sigma": trail.width_px / FWHM_PER_SIGMA, "snr": trail.snr}
        values |= {"flux": trail.flux * noise, "ends_seen": sum(trail.ends_seen)}
        if zero_point:
            values["mag"] = zero_point - 2.5 * math.log10(values["flux"])
            values["mag_err"] = _MAGNITUDES_PER_SHARE * trail.flux_error / trail.flux
        values = {
            key: value if key == "ends_seen" else float(f"{value:.6g}") for key, value in values.items()
        }
        for end in (0, 1) if sky is not None else ():
            values |= _on_the_sky(np.asarray(sky)[:, index, end], end + 1)
        measured.append(values)
    return measured


def _ends_with_errors(trail: Trail) -> Floats:
    """For each end: its place, and that place moved by its error along the trail and across it."""
    ends = np.array(trail.ends)
    direction = (ends[1] - ends[0]) / trail.length_px
    # An end that is hidden, by a mask or the frame's edge, may lie far beyond the last of the trail.
    along = np.where(trail.ends_seen, np.minimum(trail.along_errors_px, trail.length_px), trail.length_px)
    across = np.minimum(trail.across_errors_px, trail.length_px)
    return np.stack(
        [ends, ends + along[:, None] * direction, ends + across[:, None] * direction[::-1] * [-1, 1]], 1
    )


def _on_the_sky(degrees: Floats, end: int) -> dict[str, float]:
    (ra, *moved_ra), (dec, *moved_dec) = degrees.tolist()
    east = ((np.array(moved_ra) - ra + 180) % 360 - 180) * math.cos(math.radians(dec))
    north = np.array(moved_dec) - dec
    ra_error, dec_error = math.hypot(*east), math.hypot(*north)
    return {
        f"ra{end}": round(ra, 8),
        f"dec{end}": round(dec, 8),
        f"ra{end}_err": float(f"{ra_error:.3g}"),
        f"dec{end}_err": float(f"{dec_error:.3g}"),
        f"corr{end}": round(float(east @ north) / (ra_error * dec_error or 1), 4),
    }
