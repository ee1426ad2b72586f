"""Flattening a frame: its sky and its noise are measured in a mesh of boxes, and taken out."""

import math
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
# A box is measured if this share of it is not blank.
_LEAST_SHARE = 0.25
# In sigmas. Nothing real is so bright, and the limit keeps sums of squares within single precision.
_BRIGHTEST = 1e8
_ROWS_AT_ONCE = 256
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
    level, _ = _measure(frame, _BOX_PX)
    if np.isnan(level).all():
        raise Unreadable(_NO_NOISE)
    _apply(np.subtract, frame, _smoothed(level))
    # A glow within a box would count as noise, but cancels between pixels that are close.
    sample = frame[::2, ::2]
    noise = _smoothed(_measure(sample[:, 1:] - sample[:, :-1], _BOX_PX // 2)[1]) / np.float32(math.sqrt(2))
    if np.isnan(noise).any():
        raise Unreadable(_NO_NOISE)
    _apply(np.divide, frame, noise)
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


def _measure(frame: Pixels, box_px: int) -> tuple[Pixels, Pixels]:
    """Each box's median and sigma, or NaN where it is blank or has no noise."""
    rows, columns = (max(round(side / box_px), 1) for side in frame.shape)
    height, width = frame.shape[0] // rows, frame.shape[1] // columns
    lefts = np.arange(columns) * frame.shape[1] // columns
    measured = np.empty((rows, columns, 3), np.float32)
    for row in range(rows):
        top = row * frame.shape[0] // rows
        boxes = sliding_window_view(frame[top : top + height], width, axis=1)[:, lefts]
        ordered = np.sort(boxes.swapaxes(0, 1).reshape(columns, -1))  # NaN sorts last
        counts = np.isfinite(ordered).sum(axis=1, keepdims=True)
        measured[row] = np.take_along_axis(ordered, (counts * _QUANTILES).astype(int), axis=1)
        # A median of whole numbers is up to half a count out, which the mean of the middle half is not.
        whole = counts[:, 0] == ordered.shape[1]
        measured[row, whole, 1] = ordered[whole, ordered.shape[1] // 4 : 1 + 3 * ordered.shape[1] // 4].mean(
            axis=1
        )
        measured[row, counts[:, 0] < _LEAST_SHARE * ordered.shape[1]] = np.nan
    low, median, high = np.moveaxis(measured, -1, 0)
    noisy = high > low
    return np.where(noisy, median, np.nan), np.where(noisy, (high - low) / 2, np.nan)


def _smoothed(mesh: Pixels) -> Pixels:
    """The median of each box and its neighbours, which a bright star does not lift, with the gaps filled."""
    # Mirroring about the edge's value continues a gradient, where repeating the value would flatten it.
    around = sliding_window_view(np.pad(mesh, 1, "reflect", reflect_type="odd"), (3, 3))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of a blank neighbourhood
        smooth = np.nanmedian(around, axis=(2, 3))
        return np.asarray(np.where(np.isnan(smooth), np.nanmedian(mesh), smooth), np.float32)


def _apply(operation: np.ufunc, frame: Pixels, mesh: Pixels) -> None:
    """Combine the frame with the mesh, interpolated a few rows at a time to spare the memory."""
    extend = operation is np.subtract  # a noise that is extended to the edge could fall below zero
    across = _interpolated(mesh.T, np.arange(frame.shape[1]), frame.shape[1], extend).T.copy()
    for top in range(0, len(frame), _ROWS_AT_ONCE):
        rows = frame[top : top + _ROWS_AT_ONCE]
        operation(rows, _interpolated(across, top + np.arange(len(rows)), len(frame), extend), out=rows)


def _interpolated(mesh: Pixels, rows: NDArray[np.int_], height: int, extend: bool) -> Pixels:
    places = (rows + 0.5) * len(mesh) / height - 0.5
    below = places.astype(int).clip(0, max(len(mesh) - 2, 0))
    shares = (places - below if extend else (places - below).clip(0, 1)).astype(np.float32)
    steps = np.diff(mesh, axis=0, append=mesh[-1:])
    values: Pixels = mesh[below] + shares[:, None] * steps[below]
    return values
