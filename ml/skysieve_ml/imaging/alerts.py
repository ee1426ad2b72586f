"""ZTF's alert packets: Avro files in which each alert has a science, a reference and a difference stamp."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import avro_files, fits_files, planes, unpacking
from skysieve_ml.imaging.headers import Header
from skysieve_ml.imaging.planes import Image

_STAMPS = ("cutoutScience", "cutoutTemplate", "cutoutDifference")
_FILTERS = {1: "zg", 2: "zr", 3: "zi"}
_PALOMAR, _PIXEL_SCALE_ARCSEC = "I41", 1.012
# The cards that keep an alert's own fields, and the metadata that each becomes.
CARDS = {
    "AL_OBJ": ("objectId", "object_id"),
    "AL_CAND": ("candid", "candid"),
    "AL_PID": ("pid", "pid"),
    "AL_FIELD": ("field", "field"),
    "AL_RA": ("ra", "ra"),
    "AL_DEC": ("dec", "dec"),
    "AL_MAG": ("magpsf", "mag"),
    "AL_MAGER": ("sigmapsf", "mag_err"),
}
# Some of these exceed the whole numbers that JSON's readers keep exactly.
_IDENTIFIERS = ("candid", "pid", "field")


def read(file: bytes) -> list[Image]:
    images, unpacked_bytes = [], 0
    for alert in alerts_in(file):
        stamps = _stamps_of(alert)
        unpacking.refuse_expansion(len(file), unpacked_bytes := unpacked_bytes + sum(map(len, stamps)))
        images.append(_triplet(alert, stamps))
    return planes.named_parts([(str(index), [image]) for index, image in enumerate(images)])


def alerts_in(file: bytes) -> Iterator[dict[str, Any]]:
    """Each alert's fields, with those of its candidate among them."""
    for packet in avro_files.records_in(file):
        if not isinstance(packet, dict) or not isinstance(packet.get("candidate"), dict):
            raise Unreadable("the Avro file does not hold ZTF's alerts")
        yield packet | packet["candidate"]


def _stamps_of(alert: Mapping[str, Any]) -> list[bytes]:
    """The FITS files that the alert has, of which the difference is the last."""
    stamps = [
        stamp.get("stampData") if isinstance(stamp := alert.get(name), dict) else None for name in _STAMPS
    ]
    if not isinstance(stamps[-1], bytes):
        raise Unreadable("the alert has no difference stamp")
    return [unpacking.gunzipped(stamp) for stamp in stamps if isinstance(stamp, bytes)]


def _triplet(alert: Mapping[str, Any], stamps: list[bytes]) -> Image:
    images = [fits_files.read(stamp)[0] for stamp in stamps]
    image = planes.triplet(*images) if len(images) == 3 else images[-1]
    own = {
        card: str(alert[name]) if name in _IDENTIFIERS else alert[name]
        for card, (name, _) in CARDS.items()
        if alert.get(name) is not None
    }
    facts = {
        "OBSJD": alert.get("jd"),  # the start of the exposure
        "EXPTIME": alert.get("exptime"),
        "FILTER": _FILTERS.get(alert.get("fid", 0)),
        "MAGZP": alert.get("magzpsci"),
        "MPCCODE": _PALOMAR,
        "PIXSCALE": _PIXEL_SCALE_ARCSEC,
    }
    return replace(image, header=Header().changed(facts | own))
