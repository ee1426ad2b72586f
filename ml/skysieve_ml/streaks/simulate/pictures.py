"""Images that are not of the sky, so that the networks have seen what to make of one."""

import string
from contextlib import suppress

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import images
from skysieve_ml.imaging.rendering import SIDE_PX, SKY, Grey, to_grey
from skysieve_ml.streaks.simulate import shapes


def picture(rng: Generator) -> Grey:
    """A flat frame, static, a drawing, text or something like a photograph, as `decode` would give it."""
    while True:
        with suppress(Unreadable):
            return images.restore(original(rng))


def original(rng: Generator) -> Grey:
    """Such a picture as its maker would save it."""
    level = rng.choice([0, SKY, 255]) if rng.random() < 0.4 else rng.uniform(0, 255)
    pixels = shapes.blank() + float(level)
    style = rng.random()
    if style < 0.15:
        pixels += rng.uniform(-1, 1, pixels.shape).astype(np.float32) * shapes.log_uniform(rng, 1, 200)
        return to_grey(pixels)
    if style > 0.45:
        roughness = rng.uniform(0.3, 1.2)
        for cells in (3, 7, 16, 40):
            pixels += rng.uniform(10, 50) * (3 / cells) ** roughness * shapes.cloud(rng, cells)
    drawn = _draw_on(to_grey(pixels), rng)
    pixels = shapes.blur(drawn.astype(np.float32), rng.uniform(0.1, 1.3))
    if rng.random() < 0.4:
        pixels += rng.uniform(0.5, 3) * rng.standard_normal(pixels.shape, np.float32)
    height = SIDE_PX if rng.random() < 0.6 else rng.integers(80, SIDE_PX)
    return to_grey(pixels[:height])


def _draw_on(image: Grey, rng: Generator) -> Grey:
    canvas = Image.fromarray(image)
    pen = ImageDraw.Draw(canvas)
    for _ in range(int(shapes.log_uniform(rng, 0.7, 30))):
        x, y = shapes.near(rng, (shapes.CENTRE, shapes.CENTRE), 35)
        size, shade, tool = shapes.log_uniform(rng, 8, 90), int(rng.integers(256)), rng.integers(5)
        box = (x, y, x + size, y + size * rng.uniform(0.1, 1.5))
        if tool == 0:
            pen.ellipse(box, fill=shade)
        elif tool == 1:
            pen.rectangle(box, fill=shade)
        elif tool == 2:
            pen.text((x - 30, y), "".join(rng.choice(list(string.ascii_letters + " -/"), 14)), fill=shade)
        else:
            end = shapes.step((x, y), shapes.any_angle(rng), size)
            pen.line([(x, y), end], fill=shade // 2, width=int(rng.integers(1, 5)))
    return np.asarray(canvas)
