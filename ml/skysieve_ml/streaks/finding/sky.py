"""Flattening a frame: its sky and its noise are measured in a mesh of boxes, and taken out."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging.planes import Pixels

_BOX_PX = 64
# The shares of a normal distribution below its mean less one sigma, its mean, and its mean plus one sigma.
_QUANTILES = np.array([0.1587, 0.5, 0.8413])
_KEPT_QUANTILES = 255
# A box's level is the mean of its pixels within this many sigmas of the last estimate.
_CLIP, _CLIPPING_ROUNDS = 2.5, 5
# A box is measured if this share of it is not blank.
_LEAST_SHARE = 0.25
# In sigmas. Nothing real is so bright, and the limit keeps sums of squares within single precision.
_BRIGHTEST = 1e8
_ROWS_AT_ONCE = 64
_NO_NOISE = "the image has no sky noise to measure a streak against; is it a mask?"


@dataclass(frozen=True)
class Noise:
    """The sky's noise across a frame, in the frame's own units."""

    mesh: Pixels
    shape: tuple[int, ...]

    def at(self, x: float, y: float) -> float:
        row, column = (
            min(max(int(place * boxes / side), 0), boxes - 1)
            for place, boxes, side in zip((y, x), self.mesh.shape, self.shape, strict=True)
        )
        return float(self.mesh[row, column])


def flatten(frame: Pixels) -> Noise:
    """Turn the frame, in place, into brightness above the sky in sky sigmas. Its padding becomes NaN."""
    if not np.isfinite(frame[::4, ::4]).any():
        raise Unreadable("every pixel of the image is blank")
    _blank_padding(frame)
    noise = _noise_mesh(frame)
    level = _levels(frame, noise) if np.isfinite(noise).all() else noise
    if np.isnan(level).all():
        raise Unreadable(_NO_NOISE)
    apply_mesh(np.subtract, frame, _without_outliers(level))
    apply_mesh(np.divide, frame, noise)
    np.clip(frame, -_BRIGHTEST, _BRIGHTEST, out=frame)
    return Noise(noise, frame.shape)


def binned(sigmas: Pixels, factor: int) -> Pixels:
    """Blocks of pixels added up, and scaled so that white noise stays at one sigma."""
    if factor == 1:
        return sigmas
    height, width = (side // factor * factor for side in sigmas.shape)
    rows = sum(sigmas[offset:height:factor, :width] for offset in range(factor))
    return np.asarray(
        sum(np.asarray(rows)[:, offset::factor] for offset in range(factor)) / np.float32(factor)
    )


def _blank_padding(frame: Pixels) -> None:
    """Blank the patches of 4 x 4 equal pixels, which noise never makes, unless they are saturated light."""
    sample = frame[::16, ::16]
    low, median, high = np.nanquantile(sample, _QUANTILES) if np.isfinite(sample).any() else (0, 0, 0)
    ceiling = median + 3 * (high - low)
    for top in range(0, len(frame), _ROWS_AT_ONCE):
        rows = frame[top : top + _ROWS_AT_ONCE + 3]
        equal = rows[:, 1:] == rows[:, :-1]
        runs = equal[:, 2:] & equal[:, 1:-1] & equal[:, :-2]
        if not runs.any():
            continue
        joined = runs[1:] & runs[:-1] & (rows[1:, 3:] == rows[:-1, 3:])
        patches = joined[2:] & joined[1:-1] & joined[:-2] & (rows[3:, 3:] <= ceiling)
        for down, along in np.ndindex(4, 4) if patches.any() else ():
            rows[down : down + patches.shape[0], along : along + patches.shape[1]][patches] = np.nan


def _noise_mesh(frame: Pixels) -> Pixels:
    """From the corners of small squares, between which a slope, a bad row and a bad column all cancel."""
    sample = frame[::2, ::2]
    if min(sample.shape) < 2:
        raise Unreadable(_NO_NOISE)
    boxes = _quantiles(np.diff(np.diff(sample, axis=0), axis=1), _mesh_shape(frame))
    low, high = (boxes[..., int(share * _KEPT_QUANTILES)] for share in _QUANTILES[::2])
    # Four pixels have twice the noise of one.
    return _median_around(np.pad(np.where(high > low, (high - low) / 4, np.nan), 1, constant_values=np.nan))


def _levels(frame: Pixels, noise: Pixels) -> Pixels:
    """The mean of each box's pixels near their commonest value, which its sources do not lift."""
    boxes = _quantiles(frame, noise.shape)
    level = boxes[..., _KEPT_QUANTILES // 2]
    for _ in range(_CLIPPING_ROUNDS):
        offsets = boxes - level[..., None]
        near = np.abs(offsets) <= _CLIP * noise[..., None]
        level = level + np.where(near, offsets, 0).sum(axis=-1) / near.sum(axis=-1, dtype=np.float32).clip(1)
    return level


def _mesh_shape(frame: Pixels) -> tuple[int, ...]:
    return tuple(max(round(side / _BOX_PX), 1) for side in frame.shape)


def _quantiles(frame: Pixels, mesh_shape: tuple[int, ...]) -> Pixels:
    """Evenly spaced quantiles of each box's pixels, or NaN where it is blank."""
    rows, columns = mesh_shape
    height, width = frame.shape[0] // rows, frame.shape[1] // columns
    lefts = np.arange(columns) * frame.shape[1] // columns
    shares = (np.arange(_KEPT_QUANTILES) + 0.5) / _KEPT_QUANTILES
    measured = np.empty((rows, columns, _KEPT_QUANTILES), np.float32)
    for row in range(rows):
        top = row * frame.shape[0] // rows
        boxes = sliding_window_view(frame[top : top + height], width, axis=1)[:, lefts]
        ordered = np.sort(boxes.swapaxes(0, 1).reshape(columns, -1))  # NaN sorts last
        counts = np.isfinite(ordered).sum(axis=1, keepdims=True)
        measured[row] = np.take_along_axis(ordered, (counts * shares).astype(int), axis=1)
        measured[row, counts[:, 0] < _LEAST_SHARE * ordered.shape[1]] = np.nan
    return measured


def _without_outliers(level: Pixels) -> Pixels:
    """The median of each box and its neighbours, which a bright star does not lift.

    On a slope, a bright box would still move the median uphill. So a second is taken with the slope removed.
    """
    slope = _around(_continued(_median_around(_continued(level)))).mean(axis=(2, 3))
    smooth: Pixels = slope + _median_around(np.pad(level - slope, 1, constant_values=np.nan))
    return smooth


def _continued(mesh: Pixels) -> Pixels:
    """With a rim that continues a gradient, where repeating the edge's value would flatten it."""
    return np.pad(mesh, 1, "reflect", reflect_type="odd")


def _around(rimmed: Pixels) -> Pixels:
    return sliding_window_view(rimmed, (3, 3))


def _median_around(rimmed: Pixels) -> Pixels:
    """For each box within the rim. Where all around it are blank, it is the median of the whole mesh."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of a blank neighbourhood
        medians = np.nanmedian(_around(rimmed), axis=(2, 3))
        return np.asarray(np.where(np.isnan(medians), np.nanmedian(rimmed), medians), np.float32)


def apply_mesh(operation: np.ufunc, frame: Pixels, mesh: Pixels) -> None:
    """Combine the frame with the mesh, interpolated a few rows at a time to spare the memory."""
    extend = operation is not np.divide  # a noise that is extended to the edge could fall below zero
    across = _interpolated(mesh.T, np.arange(frame.shape[1]), frame.shape[1], extend).T.copy()
    for top in range(0, len(frame), _ROWS_AT_ONCE):
        rows = frame[top : top + _ROWS_AT_ONCE]
        operation(rows, _interpolated(across, top + np.arange(len(rows)), len(frame), extend), out=rows)


def _interpolated(mesh: Pixels, rows: NDArray[np.int_], height: int, extend: bool) -> Pixels:
    places = (rows + 0.5) * len(mesh) / height - 0.5
    below = places.astype(int).clip(0, max(len(mesh) - 2, 0))
    shares = (places - below if extend else (places - below).clip(0, 1)).astype(np.float32)
    values: Pixels = mesh[np.minimum(below + 1, len(mesh) - 1)] - (first := mesh[below])
    values *= shares[:, None]
    values += first
    return values
