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
    # As one long row, in which the pixel below is a whole width further on, NumPy is several times as fast.
    width, pixels = image.shape[1], image.ravel()
    in_row = pixels[:-1] == pixels[1:]
    in_row[width - 1 :: width] = False
    flat = in_row[:-width] & in_row[width:] & (pixels[: -width - 1] == pixels[width:-1])
    mask = np.zeros(image.size, bool)
    for offset in (0, 1, width, width + 1) if flat.any() else ():
        mask[offset : offset + len(flat)] |= flat
    return mask.reshape(image.shape)
