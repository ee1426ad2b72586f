import io

import numpy as np
import pytest
from PIL import Image

from skysieve_ml.contract import Unreadable
from skysieve_ml.pictures import reading

RAMP = np.tile(np.linspace(0, 255, 80).astype(np.uint8), (48, 1))
TURNED = Image.Exif()
TURNED[274] = 6


def saved(pixels, mode, format, **options):
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("mode", "format"), [("L", "JPEG"), ("RGB", "JPEG"), ("CMYK", "JPEG"), ("LA", "PNG"), ("P", "PNG")]
)
def test_a_picture_has_the_same_levels_however_it_was_saved(mode, format):
    pixels = reading.decode(saved(RAMP, mode, format))
    assert pixels.dtype == np.uint8 and pixels.shape == (48, 80, 1 if "L" in mode else 3)
    assert np.abs(pixels.astype(int) - RAMP[..., None]).max() < 6


def test_a_jpeg_is_turned_as_its_exif_says():
    pixels = reading.decode(saved(RAMP, "L", "JPEG", exif=TURNED))
    assert np.abs(pixels[..., 0].astype(int) - np.rot90(RAMP, -1)).max() < 6


@pytest.mark.parametrize(("format", "options"), [("JPEG", {}), ("JPEG", {"exif": TURNED}), ("PNG", {})])
def test_a_picture_that_is_too_large_or_cut_short_is_refused(format, options):
    with pytest.raises(Unreadable, match="over the limit of 4096 px"):
        reading.decode(saved(np.zeros((8, 5000), np.uint8), "L", format, **options))
    with pytest.raises(Unreadable, match="damaged"):
        reading.decode(saved(RAMP, "L", format, **options)[:-60])
