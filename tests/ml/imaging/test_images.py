import io
import struct
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging.images import decode
from skysieve_ml.imaging.rendering import SKY, render, sky_level


def encode(pixels, form="PNG", **options) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, form, **options)
    return file.getvalue()


def sky(height=157, width=157):
    return render(np.random.default_rng(0).standard_normal((height, width)))


def with_size(data: bytes, offset: int, layout: str, side: int) -> bytes:
    size = struct.pack(layout, side, side)
    return data[:offset] + size + data[offset + len(size) :]


JPEG = encode(sky(), "JPEG", quality=100)
PNG = encode(sky())


@pytest.mark.parametrize("shape", [(157, 157), (81, 157), (157, 120), (100, 100), (8, 8), (1, 1)])
def test_an_original_keeps_its_pixels(shape):
    assert np.array_equal(decode(encode(sky(*shape))), sky(*shape))


def test_a_jpeg_is_read_to_within_a_grey_level():
    assert np.abs(decode(JPEG).astype(int) - sky()).max() <= 1


@pytest.mark.parametrize("marker", [b"\xff\xdb", b"\xff\xd9"], ids=["in the header", "at the end"])
def test_stray_bytes_in_a_jpeg_are_passed_over_unless_it_is_also_cut_short(marker):
    untidy = JPEG.replace(marker, bytes(range(1, 30)) + marker, 1)
    assert np.array_equal(decode(untidy), decode(JPEG))
    with pytest.raises(Unreadable, match="truncated"):
        decode(untidy[:-2000])


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "LA"])
def test_any_png_mode_gives_the_same_grey(mode):
    file = io.BytesIO()
    Image.fromarray(sky()).convert(mode).save(file, "PNG")
    assert np.array_equal(decode(file.getvalue()), sky())


@pytest.mark.parametrize(
    ("form", "options"),
    [("PNG", {}), ("JPEG", {"quality": 100, "subsampling": 0}), ("JPEG", {"quality": 95})],
)
def test_red_marks_leave_no_trace(form, options):
    marked = np.stack([sky()] * 3, axis=-1)
    marks = ([0, 70, 90], [0, 60, 100])
    marked[marks] = (255, 0, 0)
    image = decode(encode(marked, form, **options))
    assert image[marks].min() > SKY - 40
    assert np.abs(image.astype(int) - sky()).mean() < 2


def test_real_marked_cutouts_are_grey_streaks(ztf, starter):
    cutouts = [decode(path.read_bytes()) for path in (ztf / "marked").glob("*.jpg")]
    assert starter.score(cutouts).passed.tolist() == [True, True]


@pytest.mark.parametrize("side", [128, 144, 224, 368])
def test_a_resampled_copy_returns_to_native_scale(side):
    copy = Image.fromarray(sky()).resize((side, side), Image.Resampling.BILINEAR)
    image = decode(encode(np.asarray(copy)))
    assert image.shape == (157, 157)
    assert np.corrcoef(image.ravel(), sky().ravel())[0, 1] > 0.7


@pytest.mark.parametrize("stretch", [lambda grey: 255 - grey, lambda grey: (255 - grey) // 3 + 10])
def test_bright_on_dark_is_restretched(stretch):
    original = sky()
    original[78, 60:90] = 20
    image = decode(encode(stretch(original)))
    assert sky_level(image) == pytest.approx((SKY, 20.4), abs=1.5)
    assert image[78, 60:90].max() < 45


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"name,label\n", "not a JPEG or PNG"),
        (encode(sky(), "GIF"), "not a JPEG or PNG"),
        (JPEG[:10], "header"),
        (JPEG[: len(JPEG) // 2], "truncated"),
        (PNG[:12], "header"),
        (PNG[: len(PNG) // 2], "truncated"),
        (with_size(JPEG, JPEG.index(b"\xff\xc0") + 5, ">HH", 60_000), "too large"),
        (with_size(PNG, 16, ">II", 100_000), "too large"),
        (encode(sky().astype(np.uint16) * 256), "16-bit"),
        (encode(sky(512, 512)), "wider field"),
        (encode(sky(40, 600)), "too narrow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_reason(data, reason):
    with pytest.raises(Unreadable, match=reason):
        decode(data)


@pytest.mark.parametrize("data", [JPEG, PNG], ids=["jpeg", "png"])
def test_damage_gives_pixels_or_a_refusal(data):
    rng = np.random.default_rng(1)
    refused = 0
    for _ in range(300):
        damaged = bytearray(data)
        damaged[rng.integers(min(len(data), 400))] = rng.integers(256)
        try:
            assert max(decode(bytes(damaged)).shape) <= 157
        except Unreadable:
            refused += 1
    assert refused > 0


def test_reading_and_simulating_load_no_network_library():
    script = (
        "import sys; from skysieve_ml.imaging import images;"
        "from skysieve_ml.streaks import ensemble, simulate;"
        "print(sorted({'keras', 'tensorflow', 'onnxruntime'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
