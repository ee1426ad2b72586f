"""How ZTF turns a difference image into a cutout: linear, inverted, and stretched per cutout."""

import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]

SIDE_PX = 157
# The grey level of the median sky, and grey levels per sky sigma: -2.5 sigma is white, +10 black.
SKY = 204
GREY_PER_SIGMA = 20.4

_SIGMA_PER_QUARTILE_RANGE = 0.7413


def sky_level(pixels: NDArray[np.generic]) -> tuple[float, float]:
    """The median and the robust sigma of some pixels."""
    # NumPy sorts floats with vector instructions, ten times as fast as it sorts bytes.
    ordered = np.sort(pixels.astype(np.result_type(pixels, np.float32), copy=False), axis=None)
    low, median, high = (float(ordered[ordered.size * quarter // 4]) for quarter in (1, 2, 3))
    return median, (high - low) * _SIGMA_PER_QUARTILE_RANGE


def to_grey(levels: NDArray[np.floating]) -> Grey:
    return np.clip(levels + 0.5, 0, 255).astype(np.uint8)


def render(sigmas: NDArray[np.floating]) -> Grey:
    """A cutout from brightness above the sky, in sky sigmas."""
    return to_grey(SKY - GREY_PER_SIGMA * sigmas)


def masked(image: Grey) -> NDArray[np.bool_]:
    """Where the pipeline blanked the image: flat patches, which sky noise never makes."""
    corner = image[:-1, :-1]
    flat = (corner == image[1:, :-1]) & (corner == image[:-1, 1:]) & (corner == image[1:, 1:])
    mask = np.zeros(image.shape, bool)
    for rows in (slice(None, -1), slice(1, None)):
        for columns in (slice(None, -1), slice(1, None)):
            mask[rows, columns] |= flat
    return mask
