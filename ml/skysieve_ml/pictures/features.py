"""Fixed descriptions of frames, which need no training: edges, spots and brightness at four scales."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.pictures.framing import Frames, Framing, Pixels, resample

Features = NDArray[np.float32]

_SCALES = 4
_CELLS = 4
# The widths of nested windows about the middle, as shares of the side.
_WINDOWS = (0.05, 0.1, 0.2, 0.5)
_BATCH = 32
_LOOKS = Framing(stretch="noise")


def describe(frames: Frames) -> tuple[Features, Features]:
    """What each frame holds, which no flip or quarter turn changes, and how that is laid out."""
    parts = [_describe(frames[start : start + _BATCH]) for start in range(0, len(frames), _BATCH)]
    contents, layout = (_compressed(np.concatenate(each)) for each in zip(*parts, strict=True))
    return contents, layout


def first_looks(pictures: Sequence[Pixels]) -> Features:
    """What tells pictures apart before any label. Standardise the columns before comparing rows."""
    contents, layout = describe(_LOOKS.frames(pictures))
    # Each map's mean over the cells, which keeps the direction of edges and drops their place.
    directions = layout.reshape(len(pictures), -1, _CELLS**2).mean(axis=2)
    colours = np.array([resample(pixels, 1.0, (3, 3, 3)) for pixels in pictures])
    tints = (colours - colours.mean(axis=3, keepdims=True)) / (
        np.abs(colours).sum(axis=3, keepdims=True) + 1e-30
    )
    return np.hstack([contents, directions, tints[:, 1, 1], tints.mean(axis=(1, 2))], dtype=np.float32)


def _describe(frames: Frames) -> tuple[Features, Features]:
    contents, layout = [], []
    for maps in _maps_by_scale(np.ascontiguousarray(np.moveaxis(frames, 3, 1))):
        windows, cells = _pools(maps.shape[-1])
        flat = maps.reshape(*maps.shape[:3], -1)
        pooled = flat @ windows
        # The last two maps are an edge's direction as a vector. Its length says how well the edges line up.
        contents += [pooled[:, :4], np.hypot(pooled[:, 4], pooled[:, 5]), flat[:, :4].max(axis=3)]
        layout.append(flat @ cells)
    return _joined(contents), _joined(layout)


def _maps_by_scale(planes: Frames) -> Iterator[NDArray[np.float32]]:
    """At each scale, maps of brightness, bright spots, dark spots, edges, and the two of their direction."""
    for _ in range(_SCALES):
        middle, up, down = planes[..., 1:-1, 1:-1], planes[..., :-2, 1:-1], planes[..., 2:, 1:-1]
        left, right = planes[..., 1:-1, :-2], planes[..., 1:-1, 2:]
        across, along, spots = right - left, down - up, 4 * middle - up - down - left - right
        edges = np.sqrt(across * across + along * along) + 1e-6
        direction = (across - along) * (across + along) / edges, 2 * across * along / edges
        yield np.stack([middle, np.maximum(spots, 0), np.maximum(-spots, 0), edges, *direction], axis=1)
        planes = planes[..., ::2, :] + planes[..., 1::2, :]
        planes = (planes[..., ::2] + planes[..., 1::2]) / 4


@lru_cache
def _pools(side: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Gaussian weights over a map's pixels, a column for each window and for each cell of a grid."""
    y, x = ((np.indices((side, side)) + 0.5) / side).reshape(2, -1, 1)
    cell_y, cell_x = ((np.indices((_CELLS, _CELLS)) + 0.5) / _CELLS).reshape(2, -1)
    windows = np.exp(-((x - 0.5) ** 2 + (y - 0.5) ** 2) / (2 * np.square(_WINDOWS)))
    cells = np.exp(-((x - cell_x) ** 2 + (y - cell_y) ** 2) * 2 * _CELLS**2)
    return (windows / windows.sum(axis=0)).astype(np.float32), (cells / cells.sum(axis=0)).astype(np.float32)


def _joined(parts: Sequence[NDArray[np.float32]]) -> Features:
    return np.hstack([part.reshape(len(part), -1) for part in parts])


def _compressed(features: Features) -> Features:
    return np.copysign(np.sqrt(np.abs(features)), features)
