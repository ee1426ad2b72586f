"""What the kinds whose items are images share."""

import hashlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from skysieve.core.errors import Rejection
from skysieve.kinds import exposures
from skysieve.kinds.contract import Content, File, Kind, Note, Observation, Picture, Record, name_of
from skysieve_ml.contract import Unreadable
from skysieve_ml.imaging import companions, deep, facts, files, times
from skysieve_ml.imaging.planes import Image

# From these sizes on, most of the time goes into long calls, such as the decoding of a JPEG.
LARGE_BYTES, _LARGE_PICTURE_BYTES = 1 << 20, 8 << 10


@dataclass(frozen=True)
class Arrival:
    """One image on its way in."""

    path: str
    # None for a JPEG or an 8-bit PNG, which has no header and is decoded in one step.
    image: Image | None
    # None if the file holds other images too, or other files were joined to it.
    file: bytes | None
    # False if it is only to be scored, which needs neither a key nor metadata.
    is_kept: bool

    @cached_property
    def content(self) -> bytes:
        """What is stored: the file as it came, or else this image as a file of its own."""
        if self.file is not None:
            return self.file
        assert self.image
        return files.standalone(self.image)


def read_images(
    file: File, read_image: Callable[[Arrival], Iterator[Record | Note]], *, is_kept: bool = True
) -> Iterator[Record | Note | Rejection]:
    """Read each image of a file. One that cannot be read is rejected, and the others are kept."""
    images: Sequence[Image | None] = [None]
    used: list[str] = []
    try:
        if files.format_of(file.content) not in files.MEDIA_TYPES:
            beside = [(each.path, each.content) for each in file.companions]
            images, used = companions.join(files.images_in(file.content), beside)
    except Unreadable as error:
        images = []
        yield Rejection(file.path, str(error))
    for image in images:
        part = image.part if image else ""
        path = f"{file.path}[{part}]" if part else file.path
        try:
            yield from read_image(Arrival(path, image, None if part or used else file.content, is_kept))
        except Unreadable as error:
            yield Rejection(path, str(error))
    for other in file.companions:
        if other.path in used:
            yield Note(other.path, "It belongs to the image of the same name, and is read as a part of that.")
        else:
            yield from read_images(other, read_image, is_kept=is_kept)


class ImageKind(Kind):
    """An image is known by its content. A file of several gives an item for each, named like `a.npy[3]`."""

    holds_images = True
    time_and_place_keys = ("start_mjd", "end_mjd", "ra1", "dec1", "ra2", "dec2")
    large_suffixes = (".fits", ".fit", ".fts", ".fz", ".gz", ".tif", ".tiff", ".npy", ".npz", ".avro")

    def read(self, file: File) -> Iterator[Content]:
        return self._read(file, is_kept=True)

    def read_to_score(self, file: File) -> Iterator[Content]:
        return self._read(file, is_kept=False)

    def gains_from_threads(self, file: File) -> bool:
        is_picture = file.content.startswith(files.PICTURE_STARTS)
        return len(file.content) > (_LARGE_PICTURE_BYTES if is_picture else LARGE_BYTES)

    def _read(self, file: File, *, is_kept: bool) -> Iterator[Content]:
        if self.survey and self.survey.is_metadata(name_of(file.path)):
            return self.survey.read_metadata(file)
        return read_images(file, self.read_image, is_kept=is_kept)

    def read_image(self, arrival: Arrival) -> Iterator[Record | Note]:
        yield self.record_of(arrival, self.decode(arrival.content))

    def record_of(self, arrival: Arrival, decoded: Any) -> Record:
        if not arrival.is_kept:
            return Record(arrival.path, "", "", b"", decoded)
        key, meta = hashlib.sha256(arrival.content).hexdigest()[:32], {}
        if image := arrival.image:
            meta = facts.metadata_of(image.header)
            if self.has_sigmas(image):
                meta["depth"] = files.format_of(arrival.content)
        return Record(
            arrival.path, key, self._exposure_of(arrival.path, meta) or key, arrival.content, decoded, meta
        )

    def _exposure_of(self, path: str, meta: Mapping[str, Any]) -> str | None:
        by_name = self.survey.exposure_of(name_of(path)) if self.survey else None
        return by_name or (exposures.named_by_start(meta["start_mjd"]) if "start_mjd" in meta else None)

    @abstractmethod
    def decode(self, content: bytes) -> Any:
        """A stored image, as the scorer takes it. It raises `Unreadable` for one that cannot be an item."""

    def picture(self, content: bytes) -> Picture:
        if media_type := files.MEDIA_TYPES.get(files.format_of(content)):
            return Picture(content, media_type)
        return Picture(files.to_png(deep.shown(files.first_image(content))), "image/png")

    def has_sigmas(self, image: Image) -> bool:
        return deep.is_stretched_grey(image)

    def sigmas(self, content: bytes) -> deep.Sigmas | None:
        image = files.first_image(content)
        return deep.sigmas(image) if self.has_sigmas(image) else None

    def observation_of(self, meta: Mapping[str, Any], exposure: str | None) -> Observation:
        by_name = exposure and (
            exposures.start_of(exposure) or (self.survey and self.survey.time_of(exposure))
        )
        start = _time_of_mjd(meta.get("start_mjd")) or by_name or None
        return Observation(start, _time_of_mjd(meta.get("end_mjd")))


def _time_of_mjd(mjd: object) -> datetime | None:
    try:
        return times.to_datetime(float(str(mjd)))
    except (ValueError, OverflowError):
        return None
