"""The networks' input: cutouts brought to one size, by padding or, as in the paper, by resizing."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from skysieve_ml.imaging.rendering import Grey

FRAME_PX = 160
RESIZED_PX = 144
VIEWS = 8
# A frame is white beyond its cutout. Neither sky nor a mask is, so a trail that leaves the cutout can be
# told from a streak that ends.
BEYOND = 255

Fit = Callable[[Sequence[Grey]], Grey]


def pad(images: Sequence[Grey], beyond: int = BEYOND) -> Grey:
    """Centre each cutout in a frame that is otherwise of the grey level `beyond`."""
    frames = np.full((len(images), FRAME_PX, FRAME_PX), beyond, np.uint8)
    for frame, image in zip(frames, images, strict=True):
        height, width = image.shape
        top, left = (FRAME_PX - height) // 2, (FRAME_PX - width) // 2
        frame[top : top + height, left : left + width] = image
    return frames


def resize(images: Sequence[Grey]) -> Grey:
    """Shrink each cutout to a square, which stretches one that an edge has cropped."""
    frames = np.empty((len(images), RESIZED_PX, RESIZED_PX), np.uint8)
    for frame, image in zip(frames, images, strict=True):
        frame[:] = np.asarray(Image.fromarray(image).resize(frame.shape, Image.Resampling.BILINEAR))
    return frames


def turn(pixels: Grey, view: int) -> Grey:
    """One of the eight flips and transposes, of an image or a stack of them. View 0 changes nothing."""
    if view & 1:
        pixels = pixels[..., ::-1]
    if view & 2:
        pixels = pixels[..., ::-1, :]
    return pixels.swapaxes(-1, -2) if view & 4 else pixels
