"""From a picture of any size, depth and number of planes to the small square frame that a network sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

# Rows, columns and planes, in the file's own units.
Pixels = NDArray[Any]
# Pictures, rows, columns and planes.
Frames = NDArray[np.float32]
Stretch = Literal["linear", "square root", "noise"]

SIDE_PX = 64
MAX_PLANES = 8
# A frame's values have about this spread, and none is further from zero than `_LIMIT`.
_SPREAD, _LIMIT = 0.5, 12.0
# Resampling leaves a flat background uneven by less than this share of its level, which is not detail.
_ROUNDING = 3e-6
_STRETCH_NAMES = {
    "linear": "linear",
    "square root": "square root, from each picture's background",
    "noise": "asinh, in units of each picture's noise",
}


@dataclass(frozen=True)
class Framing:
    planes: int = 1
    # The share of the height and of the width that is kept, about the middle.
    crop: float = 1.0
    stretch: Stretch = "linear"
    # What is taken from each plane after the stretch, and what the rest is multiplied by.
    levels: tuple[float, ...] = (0.0,)
    gains: tuple[float, ...] = (1.0,)

    def frames(self, pictures: Sequence[Pixels]) -> Frames:
        return self.finish(self.cut(pictures))

    def cut(self, pictures: Sequence[Pixels]) -> Frames:
        """The crops at the frame's size, still in their own units."""
        cuts = np.empty((len(pictures), SIDE_PX, SIDE_PX, self.planes), np.float32)
        for cut, pixels in zip(cuts, pictures, strict=True):
            cut[:] = resample(pixels, self.crop, (SIDE_PX, SIDE_PX, self.planes))
        return cuts

    def finish(self, cuts: Frames) -> Frames:
        # Repeated for a whole row, since NumPy is slow to broadcast along an axis as short as the planes'.
        levels, gains = (
            np.tile(np.array(each, np.float32), (SIDE_PX, 1)) for each in (self.levels, self.gains)
        )
        frames = _stretched(cuts, self.stretch) - levels
        frames *= gains
        return frames.clip(-_LIMIT, _LIMIT, out=frames)

    def scaled_to(self, cuts: Frames) -> "Framing":
        """With the levels and gains that give these cuts' frames the usual spread about zero."""
        planes = _stretched(cuts, self.stretch).reshape(len(cuts), -1, self.planes)
        levels = np.median(planes[:, ::7], axis=(0, 1))
        # The median over pictures, so that a few with huge values do not flatten the rest.
        spreads = np.sqrt(np.square(planes - levels, dtype=np.float64).mean(axis=1))
        spreads[spreads < _ROUNDING * np.abs(levels)] = 0
        usual = np.array([np.median(each[each > 0]) if each.any() else 1.0 for each in spreads.T])
        return replace(self, levels=tuple(levels.tolist()), gains=tuple((_SPREAD / usual).tolist()))

    def describe(self) -> dict[str, str]:
        crop = "the whole picture" if self.crop == 1 else f"the middle {self.crop:.0%} of each side"
        return {"crop": crop, "stretch": _STRETCH_NAMES[self.stretch], "planes": str(self.planes)}


def usual_planes(counts: Sequence[int]) -> int:
    """How many planes to learn from. Grey pictures among colour ones are taken as colour."""
    return min(int(np.quantile(counts, 0.9, method="higher")), MAX_PLANES)


def resample(pixels: Pixels, crop: float, shape: tuple[int, int, int]) -> Pixels:
    """The middle of a picture at another shape. Planes are averaged or repeated to give the number asked."""
    height, width, planes = pixels.shape
    (rows, down), (columns, across) = _weights(height, crop, shape[0]), _weights(width, crop, shape[1])
    part = pixels[rows, columns].astype(np.float32, copy=False)
    if planes != shape[2]:
        part = part @ _weights(planes, 1.0, shape[2])[1].T
    if part.shape == shape:
        return part
    return np.asarray(down @ np.ascontiguousarray(part.transpose(2, 0, 1)) @ across.T).transpose(1, 2, 0)


@lru_cache(maxsize=256)
def _weights(length: int, crop: float, count: int) -> tuple[slice, NDArray[np.float32]]:
    """The pixels along one axis that a crop keeps, and the triangle filter that makes `count` of them."""
    margin = min(round(length * (1 - crop) / 2), (length - 1) // 2)
    kept = length - 2 * margin
    step = kept / count
    distance = np.abs(np.arange(kept) + 0.5 - (np.arange(count)[:, None] + 0.5) * step)
    weights = np.maximum(1 - distance / max(step, 1), 0)
    return slice(margin, length - margin), (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _stretched(cuts: Frames, stretch: Stretch) -> Frames:
    if stretch == "linear":
        return cuts
    # Plane by plane, since NumPy is slow along an axis as short as the planes'.
    planes = np.ascontiguousarray(np.moveaxis(cuts, 3, 1))
    return np.ascontiguousarray(np.moveaxis(_stretched_planes(planes, stretch), 1, 3))


def _stretched_planes(planes: NDArray[np.float32], stretch: Stretch) -> NDArray[np.float32]:
    sample = np.sort(planes[..., 1::4, 1::4].reshape(*planes.shape[:2], -1))
    low, background, high = (sample[..., sample.shape[2] * quarter // 4, None, None] for quarter in (1, 2, 3))
    rounding = _ROUNDING * np.abs(background)
    above = planes - background
    above[np.abs(above) < rounding] = 0
    if stretch == "square root":
        return np.asarray(np.copysign(np.sqrt(np.abs(above)), above))
    # A picture whose background was set to one value has no noise to measure, so its peak gives the unit.
    noise = np.where(
        high - low > 2 * rounding, high - low, np.abs(above).max(axis=(2, 3), keepdims=True) / 30
    )
    return np.asarray(np.arcsinh(above / np.maximum(2 * noise, 1e-30)))
