"""What a header says about its telescope and its place on the sky."""

import math
import re
import threading
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skysieve_ml.imaging import alerts, times
from skysieve_ml.imaging.headers import Header

_SCALES = ("PIXSCALE", "PIXSCAL1", "SECPIX", "SECPIX1", "PIXSCL", "SCALE")
_SCALE_RANGE_ARCSEC = (0.01, 300)
# The keywords for a star's full width at half maximum, and whether each is in pixels unless it says.
_SEEINGS = {"SEEING": False, "L1FWHM": False, "FWHM": True, "FWHMPIX": True, "PSF_FWHM": True}
_SEEING_RANGE_PX = (0.8, 40)
_FILTERS = ("FILTER", "FILTNAME", "FILTER1", "FILTER01", "BAND")
_STATIONS = ("MPCCODE", "MPC-CODE", "MPC_CODE", "OBSCODE", "OBS-CODE", "OBS_CODE", "STATION")
_ZERO_POINTS = ("MAGZP", "MAGZERO", "MAGZPT", "ZEROPT", "ZEROPNT", "PHOTZP", "ZPMAG", "ZP")
_PER_SECOND = re.compile(r"/ ?s(ec)?\b|per sec|\b1 ?s(ec)?\b", re.IGNORECASE)
_ARCSEC_PER_RADIAN = 206_264.8
# WCSLIB's parser of headers keeps its state in globals.
_WCS_PARSER = threading.Lock()


def metadata_of(header: Header) -> dict[str, Any]:
    """The facts that are kept with an item, under the names that ZTF's tables use where they have one."""
    if not header:
        return {}
    start_mjd, end_mjd, _ = times.times_of(header)
    filters = (text for keyword in _FILTERS if (text := header.text(keyword)))
    codes = (header.text(keyword).upper().zfill(3) for keyword in _STATIONS if header.text(keyword))
    known = {
        "start_mjd": start_mjd,
        "end_mjd": end_mjd,
        "filter": next(filters, None),
        "station": next((code for code in codes if re.fullmatch(r"[0-9A-Z]\d\d", code)), None),
        "pixel_scale": pixel_scale_of(header),
        **{key: header[card] for card, (_, key) in alerts.CARDS.items() if card in header},
    }
    return {key: value for key, value in known.items() if value is not None}


def has_wcs(header: Header) -> bool:
    return "CRVAL1" in header and header.text("CTYPE1").startswith(("RA--", "DEC-", "GLON", "ELON"))


def pixel_scale_of(header: Header) -> float | None:
    """Arcseconds a pixel: from the WCS, a card of its own, or the pixel's size and the focal length."""
    scales = [_wcs_scale(header) if has_wcs(header) else None, *map(header.number, _SCALES)]
    if (size_um := header.number("XPIXSZ")) and (focal_mm := header.number("FOCALLEN")):
        scales.append(_ARCSEC_PER_RADIAN * size_um / 1000 / focal_mm)
    lowest, highest = _SCALE_RANGE_ARCSEC
    return next((scale for scale in scales if scale and lowest <= scale <= highest), None)


def seeing_px_of(header: Header, pixel_scale: float | None) -> float | None:
    for keyword, in_pixels in _SEEINGS.items():
        if width := header.number(keyword):
            remarks = header.remarks(keyword)
            in_pixels = "arcs" not in remarks and '"' not in remarks and (in_pixels or "pix" in remarks)
            width_px = width if in_pixels else width / (pixel_scale or math.inf)
            if _SEEING_RANGE_PX[0] <= width_px <= _SEEING_RANGE_PX[1]:
                return width_px
    return None


def zero_point_of(header: Header) -> float | None:
    """The magnitude of a source whose pixels add up to 1."""
    for keyword in _ZERO_POINTS:
        if (magnitude := header.number(keyword)) and 0 < magnitude < 40:
            if not _PER_SECOND.search(header.remarks(keyword)) or _PER_SECOND.search(header.text("BUNIT")):
                return magnitude
            length_s = times.exposure_s(header)
            return magnitude + 2.5 * math.log10(length_s) if length_s else None
    return None


def on_the_sky(header: Header, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64] | None:
    """Right ascensions and declinations in degrees (ICRS) of pixels that count from 0, given a sound WCS."""
    if not has_wcs(header) or not _wcs_scale(header):
        return None
    # These take most of a second to import.
    from astropy.io import fits
    from astropy.utils.exceptions import AstropyWarning
    from astropy.wcs import WCS

    warnings.simplefilter("ignore", AstropyWarning)  # many real headers are not quite standard
    # WCSLIB refuses "degree", which some telescopes write, and degrees are its default.
    header = header.without(
        [unit for unit in ("CUNIT1", "CUNIT2") if header.text(unit).lower().startswith("deg")]
    )
    try:
        with _WCS_PARSER:
            wcs = WCS(fits.Header.fromstring(header.to_bytes()), naxis=2)
        places = wcs.pixel_to_world(x, y).icrs
    except Exception:  # astropy has no one error for a WCS that it cannot use
        return None
    degrees = np.array([places.ra.deg, places.dec.deg])
    return degrees if np.isfinite(degrees).all() else None


def _wcs_scale(header: Header) -> float:
    def determinant(prefix: str, diagonal: float) -> float:
        a, b, c, d = (header.number(f"{prefix}{place}") for place in ("1_1", "1_2", "2_1", "2_2"))
        return (diagonal if a is None else a) * (diagonal if d is None else d) - (b or 0) * (c or 0)

    steps = (header.number("CDELT1"), header.number("CDELT2"))
    has_matrix = "PC1_1" in header or "PC1_2" in header
    area = determinant("CD", 0) or determinant("PC", 1) * math.prod(step or has_matrix for step in steps)
    return math.sqrt(abs(area)) * {"arcsec": 1, "arcmin": 60}.get(header.text("CUNIT1").lower(), 3600)
