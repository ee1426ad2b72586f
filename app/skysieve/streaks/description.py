"""What an item's page says of a streak: its measurements with their units, its ends, and its raw fields."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC
from typing import Any

from skysieve.kinds.contract import Observation
from skysieve_ml.imaging import alerts, files
from skysieve_ml.streaks import deep_images
from skysieve_ml.streaks.optics import Optics

_FWHM_PER_SIGMA, _ARCSEC_PER_DEGREE, _SECONDS_PER_DAY = 2.3548, 3600, 86_400


@dataclass(frozen=True)
class Description:
    measurements: list[tuple[str, str]]
    # As shares of the picture's width and height, from its top left corner.
    ends: list[tuple[float, float]]
    is_triplet: bool
    # The file's own header, or its alert's fields.
    raw: dict[str, object]


def describe(
    content: bytes | None, meta: Mapping[str, Any], observed: Observation, optics: Optics
) -> Description:
    measurements = list(_measurements(meta, observed))
    if content is None:
        return Description(measurements, [], False, {})
    image = files.first_image(content)
    raw: dict[str, object] = dict(image.header)
    if files.format_of(content) == "Avro":
        fields = next(alerts.alerts_in(content))
        raw = {name: value for name, value in fields.items() if isinstance(value, str | int | float)}
    return Description(measurements, deep_images.ends_in_picture(image, optics), image.is_triplet, raw)


def _measurements(meta: Mapping[str, Any], observed: Observation) -> Iterator[tuple[str, str]]:
    # A table of labels can bring text under any name, and a pipeline's fit can end in NaN.
    number = {
        key: value for key, value in meta.items() if type(value) in (int, float) and math.isfinite(value)
    }
    start, end = observed
    seconds = (end - start).total_seconds() if start and end else 0
    if start:
        began = start.replace(tzinfo=UTC).isoformat(" ", "milliseconds").removesuffix("+00:00")
        yield "Start", f"{began} UTC" + (f", for {seconds:.4g} s" if seconds else "")
    yield from _places(number)
    if "length" in number:
        yield "Length", _in_pixels(abs(number["length"]), number)
    if seconds > 0 and (arcsec := _length_arcsec(number)):
        yield "Rate", f"{arcsec / _ARCSEC_PER_DEGREE / seconds * _SECONDS_PER_DAY:.3g}° a day"
    if "sigma" in number:
        yield "Width at half maximum", _in_pixels(abs(number["sigma"]) * _FWHM_PER_SIGMA, number)
    if "seeing" in number:
        yield "Seeing", _in_pixels(number["seeing"], number)
    if snr := number.get("snr", number.get("ap_snr")):
        yield "Signal-to-noise", f"{snr:.1f}"
    if "mag" in number:
        yield (
            "Magnitude",
            f"{number['mag']:.2f}" + (f" ± {number['mag_err']:.2f}" if "mag_err" in number else ""),
        )
    if "flux" in number:
        yield "Flux", f"{number['flux']:.4g} counts"
    if "pixel_scale" in number:
        yield "Pixel scale", f"{number['pixel_scale']:.3g} arcsec"
    yield from ((key.capitalize(), str(meta[key])) for key in ("filter", "station") if key in meta)


def _places(number: Mapping[str, float]) -> Iterator[tuple[str, str]]:
    for name, end in (("Position", ""), ("First end", "1"), ("Second end", "2")):
        said = []
        if f"ra{end}" in number and f"dec{end}" in number:
            error = (
                math.hypot(number.get(f"ra{end}_err", 0), number.get(f"dec{end}_err", 0)) * _ARCSEC_PER_DEGREE
            )
            place = f"RA {number[f'ra{end}']:.6f}°, Dec {number[f'dec{end}']:+.6f}°"
            said.append(f"{place} ± {error:.2f} arcsec" if error else place)
        if end and f"x{end}" in number and f"y{end}" in number:
            said.append(f"pixel ({number[f'x{end}']:.1f}, {number[f'y{end}']:.1f})")
        if said:
            yield name, "; ".join(said)
    if number.get("ends_seen", 2) < 2:
        yield "Hidden ends", f"{2 - number['ends_seen']:g}, under a mask or a star, or off the frame"


def _in_pixels(pixels: float, number: Mapping[str, float]) -> str:
    on_the_sky = f", or {pixels * number['pixel_scale']:.1f} arcsec" if "pixel_scale" in number else ""
    return f"{pixels:.1f} px{on_the_sky}"


def _length_arcsec(number: Mapping[str, float]) -> float | None:
    if not {"ra1", "dec1", "ra2", "dec2"} <= number.keys():
        return None
    east = ((number["ra2"] - number["ra1"] + 180) % 360 - 180) * math.cos(math.radians(number["dec1"]))
    return math.hypot(east, number["dec2"] - number["dec1"]) * _ARCSEC_PER_DEGREE
