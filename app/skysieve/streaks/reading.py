"""From an arriving image to its candidates: a stamp is one, and a whole frame is searched for them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from skysieve.kinds import exposures
from skysieve.kinds.contract import Note, Record, name_of
from skysieve.kinds.images import Arrival
from skysieve.streaks import ztf
from skysieve_ml.imaging import companions, deep, facts, files, times
from skysieve_ml.imaging.planes import Image
from skysieve_ml.imaging.rendering import SIDE_PX, Grey
from skysieve_ml.streaks import cutout_cards, deep_images, stamps
from skysieve_ml.streaks.optics import Optics

_BY_WIDTH = "The seeing is not given, so its streak's own width is used. Give the project its telescope."


class Reader:
    def __init__(self, optics: Optics, record_of: Callable[[Arrival, Grey], Record]) -> None:
        self._optics, self._record_of = optics, record_of

    def read(self, arrival: Arrival) -> Iterator[Record | Note]:
        image = arrival.image
        if not image or image.is_picture:
            return self._read_picture(arrival)
        if not deep_images.is_frame(image, self._optics):
            return self._read_stamp(arrival, image)
        return self.read_frame(arrival) if arrival.is_kept else self._frame_to_score(arrival)

    def _read_picture(self, arrival: Arrival) -> Iterator[Record | Note]:
        file = files.standalone(arrival.image) if arrival.image else arrival.content
        stamp = stamps.decode(file, self._optics.seeing_px)
        yield self._record_of(arrival, stamp)
        if self._optics.seeing_px:
            seeing = self._optics.seeing_without_header
            yield from (Note(arrival.path, text) for text in (seeing.scale_account, seeing.account))
        elif stamp.shape != (SIDE_PX, SIDE_PX) and not ztf.exposure_of(name_of(arrival.path)):
            yield Note(
                arrival.path, "It is taken for a ZTF cutout. If it is not, give the project its telescope."
            )

    def _read_stamp(self, arrival: Arrival, image: Image) -> Iterator[Record | Note]:
        yield from _doubts(arrival.path, image)
        seeing = self._optics.seeing_in(image.header)
        view = deep_images.view_of(image, seeing)
        yield self._record(arrival, view)
        said = [
            seeing.scale_account,
            _BY_WIDTH if view.is_own_width else seeing.account,
        ]
        if view.values.shape != image.shape:
            said.append(
                "It is wider than the networks' view, so only the part around its candidate is judged."
            )
        yield from (Note(arrival.path, text) for text in (*said, *_said_of(image, arrival.is_kept)))

    def _record(self, arrival: Arrival, view: deep_images.View) -> Record:
        record = self._record_of(arrival, view.stamp())
        return _described(record, view) if arrival.is_kept else record

    def read_frame(self, arrival: Arrival) -> Iterator[Record | Note]:
        # The search brings in SciPy, which a night of stamps should not wait for.
        from skysieve_ml.streaks.finding.cutouts import search_frame

        frame = arrival.image or files.first_image(arrival.content)
        yield from _doubts(arrival.path, frame)
        seeing = self._optics.seeing_in(frame.header)
        cutouts, measured_px = search_frame(frame, seeing)
        for (x, y), file in cutouts:
            path = f"{arrival.path}_x{x:.0f}_y{y:.0f}.fits"
            cutout = files.first_image(file)
            view = deep_images.view_of(cutout, self._optics.seeing_in(cutout.header))
            record = self._record(Arrival(path, cutout, file, arrival.is_kept), view)
            yield replace(record, is_one_of_many=True)
        outcome = "and each streak in it is a candidate" if cutouts else "and has no streak"
        by_stars = f"The seeing is about {round(2 * (measured_px or 0)) / 2:g} px, measured from its stars."
        said = [f"It was searched as a whole frame, {outcome}.", seeing.scale_account]
        said.append(by_stars if measured_px else seeing.account)
        if arrival.is_kept and facts.has_wcs(frame.header) and facts.on_the_sky(frame.header, 0, 0) is None:
            said.append("Its WCS cannot be used, so no streak in it has a place on the sky.")
        yield from (Note(arrival.path, text) for text in (*said, *_said_of(frame, arrival.is_kept)))

    def _frame_to_score(self, arrival: Arrival) -> Iterator[Record | Note]:
        yield from [*self.read_frame(arrival), Record(arrival.path, "", "", b"", None, is_one_of_many=True)]


def frame_of(candidate_path: str) -> str:
    return candidate_path.rpartition("_x")[0]


def _doubts(path: str, image: Image) -> Iterator[Note]:
    if doubt := companions.doubt_about(path, image):
        yield Note(path, doubt)


def _described(record: Record, view: deep_images.View) -> Record:
    """With its streak's measurements: those that its frame gave, or its own if it has a place on the sky."""
    header = view.image.header
    measured: dict[str, Any] = cutout_cards.measurements_in(header)
    if not measured and facts.has_wcs(header):
        measured = _measure(view)
    if measured:
        measured |= {"seeing": round(view.seeing_px, 2), "fitted_by": "skysieve"}
    group = record.group
    if exposure := ztf.exposure_of_product(record.meta.get("pid", "")):
        group = exposure
    elif group == record.key and (mark := header.text(cutout_cards.FRAME)):
        group = exposures.named_by_pixels(mark)
    return replace(record, group=group, meta=record.meta | measured)


def _measure(view: deep_images.View) -> dict[str, float]:
    from skysieve_ml.streaks.finding import geometry, measurements

    if not (trail := deep_images.central_streak(deep.above_sky(view.values), view.seeing_px)):
        return {}
    rows, columns = view.window
    trail = replace(trail, ends=geometry.as_ends(np.add(trail.ends, [columns.start, rows.start])))
    return measurements.measure([trail], [deep.sky_of(view.values)[1]], view.image.header)[0]


def _said_of(image: Image, is_kept: bool) -> Iterator[str]:
    if image.is_triplet:
        yield "It is a science, a reference and a difference image, and is judged by the difference."
    elif image.bands > 1:
        yield f"Its {image.bands} planes are taken for bands of one image, and their mean is judged."
    if not is_kept:
        return
    start_mjd, _, doubt = times.times_of(image.header)
    if doubt:
        yield f"The {'end of the exposure' if start_mjd else 'time'} is left empty: {doubt}."
    else:
        yield "The exposure's start and end are from the header."
    if not facts.has_wcs(image.header):
        yield "It has no WCS, so no streak in it has a place on the sky."
