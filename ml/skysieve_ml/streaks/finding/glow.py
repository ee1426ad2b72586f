"""The light that flattening leaves, since it changes within a box: haloes, nebulae and trails' wings."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skysieve_ml.imaging.planes import Pixels
from skysieve_ml.streaks.finding.sky import apply_mesh

# A glow is measured over this many blocks a side.
_BLOCKS = 5
# Where less than this share of the surroundings is sky, the glow is drawn towards zero.
_LEAST_SHARE = 0.1


def rough(image: Pixels, block_px: int) -> Pixels:
    """The median around each pixel, which needs no knowledge of where the sources are."""
    blocks = _in_blocks(image, block_px, "symmetric").swapaxes(1, 2)
    medians = np.sort(blocks.reshape(*blocks.shape[:2], -1))[..., block_px**2 // 2]
    return _spread(ndimage.median_filter(medians, _BLOCKS), image.shape)


def of_sky(image: Pixels, is_sky: NDArray[np.bool_], block_px: int) -> Pixels:
    """The mean of the sky around each pixel."""
    light, share = (
        ndimage.uniform_filter(_in_blocks(each, block_px, "constant").sum(axis=1).sum(axis=2), _BLOCKS)
        for each in (np.where(is_sky, image, 0), is_sky.astype(np.float32))
    )
    return _spread(light / np.maximum(share, _LEAST_SHARE * block_px**2), image.shape)


def _in_blocks(image: Pixels, block_px: int, beyond: Literal["symmetric", "constant"]) -> Pixels:
    whole = np.pad(image, [(0, -side % block_px) for side in image.shape], beyond)
    return whole.reshape(len(whole) // block_px, block_px, -1, block_px)


def _spread(mesh: Pixels, shape: tuple[int, ...]) -> Pixels:
    image = np.zeros(shape, np.float32)
    apply_mesh(np.add, image, mesh)
    return image
