import gzip
import io
import json
import tracemalloc
from contextlib import suppress

import fastavro
import imagecodecs
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.frames import as_fits

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import avro_files, deep, facts, files, unpacking

RNG = np.random.default_rng(0)
SKY = RNG.integers(900, 1100, (40, 50)).astype(np.float32)
STACK = RNG.normal(size=(4, 40, 50)).astype(np.float32)


def written(write, *arguments, **options):
    content = io.BytesIO()
    write(content, *arguments, **options)
    return content.getvalue()


def tiff(pixels, **options):
    return written(tifffile.imwrite, pixels, **options)


def primary(pixels, **cards):
    return as_fits(fits.PrimaryHDU(pixels, fits.Header(cards)))


def extensions(*named):
    return as_fits(fits.PrimaryHDU(), *(fits.ImageHDU(pixels, name=name) for name, pixels in named))


def alert(science, reference, difference, count=1, **options):
    stamp = {"type": "record", "name": "stamp", "fields": [{"name": "stampData", "type": "bytes"}]}
    numbers = [
        {"name": "jd", "type": "double"},
        {"name": "fid", "type": "int"},
        {"name": "pid", "type": "long"},
    ]
    fields = {"candidate": {"type": "record", "name": "candidate", "fields": numbers}}
    fields |= {"cutoutScience": stamp, "cutoutTemplate": "stamp", "cutoutDifference": "stamp"}
    schema = {
        "type": "record",
        "name": "alert",
        "fields": [{"name": k, "type": v} for k, v in fields.items()],
    }
    stamps = [
        {"stampData": gzip.compress(primary(each[::-1]), mtime=0)}
        for each in (science, reference, difference)
    ]
    packet = dict(zip(fields, [{"jd": 2458312.75, "fid": 2, "pid": 558190680215}, *stamps], strict=True))
    return written(fastavro.writer, schema, [packet] * count, sync_marker=bytes(16), **options)


ONE_SKY = {
    "fits": primary(SKY[::-1]),
    "top-down fits": primary(SKY, ROWORDER="TOP-DOWN"),
    "unsigned fits": primary(SKY[::-1].astype(np.uint32)),
    "radio fits": primary(SKY[None, None, ::-1]),
    "compressed fits": as_fits(fits.PrimaryHDU(), fits.CompImageHDU(SKY[::-1].astype(np.int16))),
    "big-endian tiff": tiff(SKY, byteorder=">", compression="zlib"),
    "lzw tiff": tiff(SKY, compression="lzw", predictor=True),
    "signed tiff": tiff(SKY.astype(np.int16), byteorder=">", tile=(16, 16)),
    "double tiff": tiff(SKY.astype(np.float64)),
    "white-is-zero tiff": tiff(65535 - SKY.astype(np.uint16), photometric="miniswhite"),
    "colour png": imagecodecs.png_encode(np.dstack([SKY - 5, SKY, SKY + 5]).astype(np.uint16)),
    "npy": written(np.save, SKY),
    "npy by columns": written(np.save, np.asfortranarray(SKY.astype(">i8"))),
    "npz": written(np.savez_compressed, image=SKY, labels=np.arange(3), names=np.array(["a"])),
    "triplet": extensions(("TEMPLATE", SKY * 0), ("SCIENCE", SKY * 2), ("DIFFERENCE", SKY[::-1])),
    "npz triplet": written(np.savez, diff=SKY, sci=SKY * 2, ref=SKY * 0),
    "alert": alert(SKY * 2, SKY * 0, SKY),
}


@pytest.mark.parametrize("form", ONE_SKY)
def test_every_form_of_one_image_gives_its_pixels_and_so_does_its_own_file(form):
    (image,) = files.images_in(ONE_SKY[form])
    again = files.first_image(files.standalone(image))
    assert np.array_equal(image.grey(), SKY) and np.array_equal(again.pixels(), image.pixels())
    assert (image.part, image.is_triplet, again.is_triplet) == (
        "",
        *[form.endswith(("triplet", "alert"))] * 2,
    )


@pytest.mark.parametrize(
    ("file", "parts"),
    [
        (written(np.save, STACK), "0 1 2 3"),
        (written(np.save, STACK[..., None]), "0 1 2 3"),
        (written(np.savez, a=STACK[0], b=STACK[1:]), "a b,0 b,1 b,2"),
        (primary(STACK[:, ::-1]), "0 1 2 3"),
        (extensions(*(("CUTOUT", each[::-1]) for each in STACK)), "1 2 3 4"),
        (tiff(STACK, photometric="minisblack"), "0 1 2 3"),
    ],
    ids=range(6),
)
def test_a_stack_is_several_images_in_order(file, parts):
    images = files.images_in(file)
    assert " ".join(image.part for image in images) == parts
    assert np.array_equal([image.grey() for image in images], STACK)


def test_three_planes_are_told_apart_as_bands_a_triplet_or_a_stack():
    spots = np.zeros((3, 40, 50), np.float32)
    for place, spot in enumerate(spots):
        spot[10 * place + 5 : 10 * place + 9, 20:24] = 30
    noise, subtracted = STACK[:3], [STACK[0] + spots[0] + spots[1], STACK[1] + spots[0]]
    for planes, expected in [
        (noise + spots[0], (1, 3, False)),
        (noise + spots, (3, 1, False)),
        (np.array([*subtracted, subtracted[0] - subtracted[1]]), (1, 3, True)),
    ]:
        for file in (primary(planes), written(np.save, planes)):
            images = files.images_in(file)
            assert (len(images), images[0].bands, images[0].is_triplet) == expected


def test_masks_and_weights_blank_their_own_images_pixels():
    flags, weights = np.zeros((40, 50), np.int16), np.ones((40, 50), np.float32)
    flags[3, 4], weights[5, 6] = 8, 0
    mosaic = extensions(("SCI", SKY), ("DQ", flags), ("SCI", SKY), ("ERR", SKY), ("WHT", weights))
    blanks = [np.argwhere(np.isnan(image.judged())).tolist() for image in files.images_in(mosaic)]
    assert blanks == [[[3, 4]], [[5, 6]]]
    flags[7, 8] = 32
    mask = fits.ImageHDU(flags, fits.Header({"MP_CR": 3}), name="MASK")
    rubin = files.first_image(as_fits(fits.PrimaryHDU(SKY), mask))
    assert np.argwhere(np.isnan(rubin.judged())).tolist() == [[3, 4]]


def test_an_eight_bit_tiff_is_shown_as_it_is_and_deep_colour_in_colour():
    colour = RNG.integers(0, 255, (300, 400, 3), np.uint8)
    assert np.array_equal(deep.shown(files.first_image(tiff(colour))), colour)
    red = colour.astype(np.uint16)
    red[100:200, :, 0] += 3000
    shown = deep.shown(files.first_image(tiff(red, photometric="rgb")))
    assert shown[150, :, 0].min() > 200 > 100 > shown[150, :, 1].max()


def test_an_alert_keeps_its_time_filter_and_station():
    first, second = files.images_in(alert(SKY, SKY, SKY, count=2))
    meta = facts.metadata_of(files.first_image(files.standalone(second)).header)
    assert (first.part, meta["start_mjd"], meta["filter"], meta["station"]) == ("0", 58312.25, "zr", "I41")
    assert "end_mjd" not in meta


def test_astropy_reads_what_is_written():
    image = files.first_image(primary(SKY, OBSERVER="O'Neil", CRPIX1=1.5e-7, BUNIT="e-/s"))
    with fits.open(io.BytesIO(files.standalone(image))) as units:
        units.verify("exception")
        assert np.array_equal(units[0].data, SKY)
        assert [units[0].header[card] for card in ("OBSERVER", "CRPIX1", "BUNIT")] == [
            "O'Neil",
            1.5e-7,
            "e-/s",
        ]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (written(np.save, np.array([{}, {}])), "array of object is not an image"),
        (written(np.save, np.arange(9)), "neither an image nor a stack"),
        (written(np.save, SKY)[:-9], "damaged or truncated"),
        (written(np.savez, labels=np.arange(9)), "holds no image"),
        (written(fastavro.writer, {"type": "int"}, [1]), "does not hold ZTF's alerts"),
        (gzip.compress(ONE_SKY["fits"] + bytes(70 << 20), 9), "unpacks to over the limit"),
    ],
    ids=range(6),
)
def test_a_file_with_no_usable_image_is_refused_with_its_cause(file, cause):
    with pytest.raises(Unreadable, match=cause):
        files.images_in(file)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=400)
@given(st.sampled_from(sorted(ONE_SKY)), st.integers(0, 700), st.binary(min_size=1, max_size=3))
def test_a_damaged_file_gives_pixels_or_a_refusal(form, place, damage):
    file = ONE_SKY[form]
    with suppress(Unreadable):
        image = files.first_image(file[:place] + damage + file[place + len(damage) :])
        facts.metadata_of(image.header)
        assert image.pixels().shape == (image.bands, *image.shape)


def test_a_files_alerts_share_one_limit_on_what_they_unpack_to():
    blank = np.zeros((1000, 1000), np.float32)
    with pytest.raises(Unreadable, match="unpacks to over the limit"):
        files.images_in(alert(blank, blank, blank, count=7))


@pytest.mark.parametrize("codec", ["deflate", "bzip2", "xz"])
def test_compressed_alerts_are_read_from_every_block(codec):
    images = files.images_in(alert(SKY * 2, SKY * 0, SKY, count=3, codec=codec, sync_interval=1))
    plain = files.first_image(ONE_SKY["alert"])
    assert [np.array_equal(image.pixels(), plain.pixels()) for image in images] == [True] * 3


@pytest.mark.parametrize("codec", ["deflate", "bzip2", "xz"])
def test_an_avro_block_is_unpacked_no_further_than_the_limit(codec, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 1 << 20)
    file = written(fastavro.writer, "bytes", [bytes(16 << 20)], codec=codec)
    tracemalloc.start()
    try:
        with pytest.raises(Unreadable, match="unpacks to over the limit"):
            files.images_in(file)
        assert tracemalloc.get_traced_memory()[1] < 14 << 20  # xz's own dictionary takes 8 MiB
    finally:
        tracemalloc.stop()


def test_an_avro_files_blocks_share_one_limit(monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 1 << 20)
    file = written(fastavro.writer, "bytes", [bytes(400_000)] * 3, codec="deflate")
    with pytest.raises(Unreadable, match="unpacks to over the limit"):
        list(avro_files.records_in(file))


def test_an_avro_codec_that_cannot_be_read_is_named():
    with pytest.raises(Unreadable, match="compressed with lz4"):
        files.images_in(ONE_SKY["alert"].replace(b"\x08null", b"\x06lz4", 1))


def avro(schema, count, block):
    """A file whose one block is written by hand, since no writer would make it."""
    header = {"avro.schema": schema.encode() if isinstance(schema, str) else json.dumps(schema).encode()}
    meta = written(fastavro.schemaless_writer, {"type": "map", "values": "bytes"}, header)
    return b"Obj\x01" + meta + bytes(16) + avro_long(count) + avro_long(len(block)) + block + bytes(16)


def avro_long(number):
    return written(fastavro.schemaless_writer, "long", number)


def record_of(name, *types):
    fields = [{"name": f"field{place}", "type": each} for place, each in enumerate(types)]
    return {"type": "record", "name": name, "fields": fields}


def multiplying(times):
    inner = [multiplying(times - 1), *[f"level{times - 1}"] * 9] if times else ["null"]
    return record_of(f"level{times}", *inner)


ODD_SCHEMAS = {
    "nulls": ({"type": "array", "items": "null"}, "take no room"),
    "empty records": ({"type": "array", "items": record_of("a", record_of("b"))}, "take no room"),
    "recursion": (record_of("a", "a"), "contains itself"),
    "deep nesting": ('{"type": "array", "items": ' * 5000 + '"int"' + "}" * 5000, "nests more than"),
    "names that multiply": (multiplying(6), "over 10,000 types"),
    "a decimal": ({"type": "bytes", "logicalType": "decimal", "precision": 9}, "has a decimal"),
    "a long list": ({"type": "array", "items": "int"}, "far more values"),
    "records of nothing": ('"null"', "far more values"),
}


@pytest.mark.parametrize(("schema", "reason"), ODD_SCHEMAS.values(), ids=ODD_SCHEMAS)
def test_an_avro_file_that_would_never_end_is_refused_with_its_reason(schema, reason, monkeypatch):
    monkeypatch.setattr(avro_files, "_MAX_READS_FOR_A_RECORD", 1000)
    with pytest.raises(Unreadable, match=reason):
        list(avro_files.records_in(avro(schema, 1 << 60, avro_long(1 << 60) + bytes(2000))))
