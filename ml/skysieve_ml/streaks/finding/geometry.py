"""Where trails lie in a frame, and in relation to each other."""

import math
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.streaks.trails import Floats, Point, Trail

# The longest dark gap between the flashes of a satellite, in lengths of a flash.
_FLASH_GAP = 5


def as_ends(points: Floats) -> tuple[Point, Point]:
    (x1, y1), (x2, y2) = points.tolist()
    return (x1, y1), (x2, y2)


def offsets(points: Floats, ends: tuple[Point, Point]) -> tuple[Floats, Floats]:
    """How far points lie along a line from its first end, and how far to its side."""
    first, last = np.array(ends)
    (cos, sin), (x, y) = (last - first) / math.dist(*ends), np.moveaxis(points - first, -1, 0)
    return x * cos + y * sin, y * cos - x * sin


def distances(points: Floats, trail: Trail) -> Floats:
    along, across = offsets(points, trail.ends)
    away: Floats = np.hypot(along - along.clip(0, trail.length_px), across)
    return away


def rescaled(trail: Trail, factor: float) -> Trail:
    """The same trail in an image with `factor` times as many pixels a side, and the same noise in each."""
    return replace(
        trail,
        ends=as_ends((np.array(trail.ends) + 0.5) * factor - 0.5),
        along_errors_px=(trail.along_errors_px[0] * factor, trail.along_errors_px[1] * factor),
        across_errors_px=(trail.across_errors_px[0] * factor, trail.across_errors_px[1] * factor),
        flux=trail.flux * factor,
        flux_error=trail.flux_error * factor,
        width_px=trail.width_px * factor,
    )


def lie_on(lines: Floats, trail: Trail) -> NDArray[np.bool_]:
    """Which lines, given by their ends, are a part of the trail. One that crosses it is not."""
    along, across = offsets(lines, trail.ends)
    lengths, reach = np.hypot(*(lines[:, 1] - lines[:, 0]).T), _reach_px(trail)
    beyond = np.abs(along.mean(axis=1) - trail.length_px / 2) - trail.length_px / 2
    near: NDArray[np.bool_] = (beyond < reach) & (np.abs(across).max(axis=1) < reach + 0.1 * lengths)
    return near


def paint(image: NDArray[Any], trail: Trail, value: float, corner: Point = (0, 0)) -> None:
    """Fill the pixels that the trail lights, in an image whose first pixel is at `corner`."""
    reach, (first, last) = _reach_px(trail), np.array(trail.ends) - corner
    direction = (last - first) / trail.length_px
    along = np.arange(-reach, trail.length_px + reach, 0.6)[:, None, None]
    across = np.arange(-reach, reach + 0.3, 0.6)[:, None]
    x, y = (
        np.rint(first + along * direction + across * direction[::-1] * [-1, 1]).astype(int).reshape(-1, 2).T
    )
    inside = (x >= 0) & (y >= 0) & (x < image.shape[1]) & (y < image.shape[0])
    image[y[inside], x[inside]] = value


def joined(trails: list[Trail], long_px: float) -> list[Trail]:
    """Make one trail of the pieces that a mask, a gap or a satellite's flashing leaves along one line.

    Short pieces must be near each other, and two alone nearer still: asteroids may line up by chance.
    """
    whole, left = [], sorted(trails, key=lambda trail: -trail.length_px)
    while left:
        longest, *left = left
        in_line = [trail for trail in left if _continues(trail, longest)]
        if longest.length_px < long_px:
            flashes = _chain(longest, in_line, _FLASH_GAP * longest.length_px)
            in_line = flashes if len(flashes) > 1 else _chain(longest, in_line, longest.length_px)
        left = [trail for trail in left if trail not in in_line]
        whole.append(_span([longest, *in_line]) if in_line else longest)
    return whole


def _chain(first: Trail, others: list[Trail], widest_gap_px: float) -> list[Trail]:
    """Those of the others that can be reached from the first, from piece to piece."""
    chain = [first]
    for other in sorted(others, key=lambda other: gap_px(first, other)):
        if min(gap_px(other, link) for link in chain) < widest_gap_px:
            chain.append(other)
    return chain[1:]


def _reach_px(trail: Trail) -> float:
    """How far from its spine a trail shows. A bright one's wings reach further than a faint one's."""
    return trail.width_px * (1 + 0.6 * math.log10(max(trail.flux / trail.length_px / trail.width_px, 1)))


def gap_px(first: Trail, second: Trail) -> float:
    return max(math.dist(first.middle, second.middle) - (first.length_px + second.length_px) / 2, 0)


def _continues(piece: Trail, longer: Trail) -> bool:
    if not 0.6 < piece.width_px / longer.width_px < 1.7:
        return False
    _, across = offsets(np.array(piece.ends), longer.ends)
    # The further the line is drawn beyond its ends, the less sure its place is.
    drift = (3 * max(longer.across_errors_px) / longer.length_px + 0.002) * gap_px(piece, longer)
    is_parallel = abs(across[0] - across[1]) < 0.4 * longer.width_px + 0.02 * piece.length_px
    return bool(is_parallel and np.abs(across).max() < longer.width_px + min(drift, 2 * longer.width_px))


def _span(pieces: list[Trail]) -> Trail:
    ends = [(piece, end) for piece in pieces for end in (0, 1)]
    outer = max(combinations(ends, 2), key=lambda pair: math.dist(*(piece.ends[end] for piece, end in pair)))
    (first, a), (last, b) = outer
    return replace(
        pieces[0],
        ends=(first.ends[a], last.ends[b]),
        along_errors_px=(first.along_errors_px[a], last.along_errors_px[b]),
        across_errors_px=(first.across_errors_px[a], last.across_errors_px[b]),
        ends_seen=(first.ends_seen[a], last.ends_seen[b]),
        flux=sum(piece.flux for piece in pieces),
        flux_error=math.hypot(*(piece.flux_error for piece in pieces)),
        snr=math.hypot(*(piece.snr for piece in pieces)),
    )
