import gzip
import io
import sys
from contextlib import suppress

import numpy as np
import pytest
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tests.app.uploading import ON_SQLITE_ALONE, counts, upload
from tests.support import STREAKS_API, read_rows

from skysieve.kinds.registry import kind_named
from skysieve_ml.contract import Example, TrainingRun, Unreadable
from skysieve_ml.imaging import images
from skysieve_ml.streaks import ensemble

CUTOUTS = kind_named("cutout")


def counts_of(jpeg):
    """The sky that a cutout was rendered from: bright sources, on a level and scale of its own."""
    return (204 - images.decode(jpeg).astype(np.float32)) * 3 + 1000


def as_fits(*units):
    content = io.BytesIO()
    fits.HDUList(list(units)).writeto(content)
    return content.getvalue()


def as_picture(pixels, form):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, form)
    return content.getvalue()


def plain_fits(sky):
    return as_fits(fits.PrimaryHDU(sky[::-1]))


FORMS = {
    "plain.fits": plain_fits,
    "a.fits.gz": lambda sky: gzip.compress(plain_fits(sky), 1),
    "tiled.fits.fz": lambda sky: as_fits(fits.PrimaryHDU(), fits.CompImageHDU(sky[::-1].astype(np.int16))),
    "extension.fits": lambda sky: as_fits(
        fits.PrimaryHDU(), fits.BinTableHDU(), fits.ImageHDU(sky[None, ::-1])
    ),
    "unsigned.fits": lambda sky: plain_fits((sky + 50_000).astype(np.uint16)),
    "masked.fits": lambda sky: as_fits(
        fits.PrimaryHDU(), fits.ImageHDU(np.zeros_like(sky), name="MASK"), fits.ImageHDU(sky[::-1])
    ),
    "counts.png": lambda sky: as_picture(sky.astype(np.uint16), "PNG"),
    "counts.tif": lambda sky: as_picture(sky.astype(np.uint16), "TIFF"),
    "float.tif": lambda sky: as_picture(sky, "TIFF"),
    "widened.png": lambda sky: as_picture((204 - (sky - 1000) / 3).astype(np.uint16) * 257, "PNG"),
    "rendering.tif": lambda sky: as_picture((204 - (sky - 1000) / 3).astype(np.uint8), "TIFF"),
}


@pytest.fixture(scope="module")
def jpeg(cutouts):
    return next(c.jpeg for c in cutouts if "keep" in c.words and images.decode(c.jpeg).shape == (157, 157))


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_one_sky_is_rendered_as_its_jpeg(jpeg, name):
    decoded = CUTOUTS.decode(FORMS[name](counts_of(jpeg)))
    assert np.abs(decoded.astype(int) - images.decode(jpeg)).mean() < 1.5


def wide_fits(jpeg, *corners):
    field = np.random.default_rng(0).normal(1000, 61, (400, 500)).astype(np.float32)
    for top, left in corners:
        field[top : top + 157, left : left + 157] = counts_of(jpeg)
    return plain_fits(field)


def test_a_wide_image_that_was_stored_whole_is_still_judged_by_its_streak(jpeg):
    places = [(121, 171)], [(0, 0)], [(240, 300)], []
    decoded = [CUTOUTS.decode(wide_fits(jpeg, *corners)) for corners in places]
    assert ensemble.load(ensemble.STARTER).score(decoded).passed.tolist() == [True, True, True, False]


def agreement(jpegs):
    scorer = ensemble.load(ensemble.STARTER)
    verdicts = scorer.score([CUTOUTS.decode(each) for each in jpegs]).passed
    as_deep = scorer.score([CUTOUTS.decode(plain_fits(counts_of(each))) for each in jpegs]).passed
    assert 0 < verdicts.sum() < len(jpegs)
    return (verdicts == as_deep).mean()


def test_a_cutout_in_finer_pixels_is_still_one_stamp_and_is_found(cli, cutouts, tmp_path):
    cli("project", "create", "fine", "--kind", "streaks", "--pixel-scale", 0.35, "--seeing", 2.5)
    streaks = [images.decode(each.jpeg) for each in cutouts if "keep" in each.words]
    for number, grey in enumerate([each for each in streaks if each.shape == (157, 157)][:10]):
        enlarged = Image.fromarray(1000 - grey.astype(np.float32)).resize(
            (454, 454), Image.Resampling.BICUBIC
        )
        fits.writeto(tmp_path / f"{number}.fits", np.asarray(enlarged))
    result = cli("score", *tmp_path.glob("*.fits"), "--project", "fine", "--out", "-")
    assert "whole frame" not in result.stderr
    assert sum(row["plausible"] == "1" for row in read_rows(result.stdout)) >= 9


def test_the_same_sky_gets_the_same_verdict_as_fits_and_as_jpeg(cutouts):
    assert agreement([cutout.jpeg for cutout in cutouts]) >= 0.99


def test_so_does_real_sky(shared_data):
    paths = sorted(shared_data.glob("ztf/test/**/*.jpg"))[::3]
    assert agreement([path.read_bytes() for path in paths]) >= 0.99


@ON_SQLITE_ALONE
def test_the_original_is_kept_and_the_viewer_gets_its_depth_and_blanks(api, jpeg):
    sky = counts_of(jpeg)
    sky[:20], sky[50, 60] = np.nan, 1e6
    lead = api()
    assert counts(upload(lead, {"é.fits": plain_fits(sky), "b.jpg": jpeg})) == (2, 0, 0)
    assert lead.get(f"{STREAKS_API}/items/1/original").data == plain_fits(sky)
    picture = np.array(Image.open(io.BytesIO(lead.get(f"{STREAKS_API}/items/1/picture").data)))
    assert (picture[0, 0], picture[50, 60]) == (204, 0)
    pixels = lead.get(f"{STREAKS_API}/items/1/pixels")
    sigmas = np.frombuffer(pixels.data, "<f4").reshape(-1, int(pixels.headers["X-Width"]))
    assert np.isnan(sigmas[:20]).all() and sigmas[50, 60] > 10_000
    assert lead.get(f"{STREAKS_API}/items/2/pixels").status_code == 404


def test_training_reads_a_fits_item_as_scoring_does(monkeypatch, jpeg, tmp_path):
    content = plain_fits(counts_of(jpeg))
    stand_in = type("Training", (), {"train": lambda run, _: run.decode(run.labelled[0].read())})
    monkeypatch.setitem(sys.modules, "skysieve_ml.streaks.training", stand_in)
    run = TrainingRun("fast", tmp_path, tmp_path, [Example(1, lambda: content, "train")], [], 0)
    assert np.array_equal(CUTOUTS.train(run, print), CUTOUTS.decode(content))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: plain_fits(np.ones((90, 90)))[:9000], "damaged or truncated"),
        (lambda: gzip.compress(plain_fits(np.ones((90, 90))))[:-9], "cut short"),
        (lambda: gzip.compress(b"name,label"), "does not hold a FITS image"),
        (lambda: as_fits(fits.PrimaryHDU(np.ones(9))), "no two-dimensional image"),
        (lambda: plain_fits(np.full((40, 40), np.nan)), "blank"),
        (lambda: plain_fits(np.ones((2, 30000), np.uint8)), "30000x2 px is over the limit"),
        (lambda: as_picture(np.ones((2, 30000), np.uint16), "PNG"), "30000x2 px is over the limit"),
        (lambda: b"<svg/>", "not a JPEG, PNG, TIFF or FITS image"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(make, cause):
    with pytest.raises(Unreadable, match=cause):
        CUTOUTS.decode(make())


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(sorted(FORMS)), st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_a_damaged_header_gives_pixels_or_a_refusal(name, place, damage):
    content = FORMS[name](np.random.default_rng(0).normal(1000, 60, (40, 40)).astype(np.float32))
    with suppress(Unreadable):
        assert CUTOUTS.decode(content[:place] + damage + content[place + len(damage) :]).ndim == 2


@ON_SQLITE_ALONE
def test_real_fits_files_import_and_none_is_an_asteroid(cli, shared_data):
    output = cli("import", *shared_data.glob("fits/*.gz"), "--dataset", "d").output
    assert "10 new, 0 known, 0 rejected" in output
    scores = read_rows(cli("export", "scores", "--dataset", "d", "--out", "-").stdout)
    assert [row["plausible"] for row in scores] == ["0"] * 10
