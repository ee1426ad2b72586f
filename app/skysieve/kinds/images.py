"""What the kinds whose items are image files share."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

from skysieve.core.errors import Rejection
from skysieve.kinds.contract import File, Kind, Metadata, Observation, Picture, Record, name_of
from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import deep

_PLAIN_TYPES = {b"\xff\xd8\xff": "image/jpeg", b"\x89PN": "image/png"}
_MJD_ZERO = datetime(1858, 11, 17)


class ImageKind(Kind):
    """An image is known by its content. A deep one (FITS, TIFF or 16-bit PNG) is rendered to be shown."""

    holds_images = True
    time_and_place_keys = ("start_mjd", "end_mjd", "ra1", "dec1", "ra2", "dec2")

    def read(self, file: File) -> Iterator[Record | Metadata | Rejection]:
        name, survey = name_of(file.path), self.survey
        if survey and survey.is_metadata(name):
            yield from survey.read_metadata(file)
            return
        try:
            pixels = self.decode(file.content)
        except Unreadable as error:
            yield Rejection(file.path, str(error))
            return
        key = hashlib.sha256(file.content).hexdigest()[:32]
        meta = {"depth": depth} if (depth := deep.format_of(file.content)) else {}
        exposure = survey.exposure_of(name) if survey else None
        yield Record(file.path, key, exposure or key, file.content, pixels, meta)

    def decode(self, content: bytes) -> Any:
        if deep.format_of(content):
            return deep.rendered(self.read_deep(content))
        if content and content[:3] not in _PLAIN_TYPES:
            raise Unreadable("not a JPEG, PNG, TIFF or FITS image")
        return self.decode_plain(content)

    @abstractmethod
    def decode_plain(self, content: bytes) -> Any:
        """A JPEG or an 8-bit PNG, as the scorer takes it."""

    def read_deep(self, content: bytes) -> deep.Sigmas:
        return deep.sigmas(content)

    def picture(self, content: bytes) -> Picture:
        if deep.format_of(content):
            return Picture(deep.to_png(self.decode(content)), "image/png")
        return Picture(content, _PLAIN_TYPES[content[:3]])

    def sigmas(self, content: bytes) -> deep.Sigmas | None:
        return self.read_deep(content) if deep.format_of(content) else None

    def observation_of(self, meta: Mapping[str, Any], exposure: str | None) -> Observation:
        by_name = self.survey.time_of(exposure) if self.survey and exposure else None
        return Observation(_time_of_mjd(meta.get("start_mjd")) or by_name, _time_of_mjd(meta.get("end_mjd")))


def _time_of_mjd(mjd: object) -> datetime | None:
    try:
        return _MJD_ZERO + timedelta(days=float(str(mjd)))
    except (ValueError, OverflowError):
        return None
