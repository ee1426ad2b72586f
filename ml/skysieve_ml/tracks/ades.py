"""Tracks as a submission in the IAU's Astrometry Data Exchange Standard, version 2022, in XML or PSV."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

import numpy as np

from skysieve_ml.tracks import sky
from skysieve_ml.tracks.sky import ARCSEC, DAY_S, Streaks

_VERSION = "2022"
# The standard fixes this order.
_COLUMNS = (
    *("permID", "provID", "trkSub", "mode", "stn", "obsTime", "rmsTime", "ra", "dec", "rmsRA", "rmsDec"),
    *("rmsCorr", "astCat", "mag", "band", "logSNR", "exp", "remarks"),
)
_NUMBER = re.compile(r"[0-9]+([IPD](-[A-Z]{1,2})?)?")
_PROVISIONAL = re.compile(
    r"[0-9]{4} ([A-HJ-Y][A-HJ-Z][0-9]*|P-L|T-[123])|[ADCPX]/[0-9]{4} [A-Z]{1,2}[0-9]*(-[A-Z])?"
)


@dataclass(frozen=True)
class Context:
    station: str
    submitter: str
    measurers: Sequence[str]
    design: str
    aperture_m: float
    # "CCD", or "CMO" for a CMOS sensor.
    detector: str
    # The MPC's code for the star catalogue that the astrometry rests on.
    star_catalogue: str


@dataclass(frozen=True)
class Light:
    """What is known of one streak's brightness."""

    snr: float | None = None
    magnitude: float | None = None
    band: str | None = None


@dataclass(frozen=True)
class Tracklet:
    name: str
    # In order of time, each with its start as its first end.
    streaks: Streaks
    lights: Sequence[Light]
    # A known object's number or provisional designation.
    designation: str = ""
    remark: str = ""


def _rows(context: Context, tracklet: Tracklet) -> Iterator[dict[str, str]]:
    """Two rows for each streak: its start at the exposure's start, and its end at the exposure's end."""
    identity = {"trkSub": tracklet.name, "mode": context.detector, "stn": context.station}
    for column, pattern in (("permID", _NUMBER), ("provID", _PROVISIONAL)):
        identity |= {column: tracklet.designation} if pattern.fullmatch(tracklet.designation) else {}
    remark = {"remarks": tracklet.remark} if tracklet.remark else {}
    for streak, light in zip(tracklet.streaks, tracklet.lights, strict=True):
        shared = identity | _errors(streak) | {"astCat": context.star_catalogue}
        shared |= {"exp": f"{streak['days'] * DAY_S:.1f}", "rmsTime": str(sky.TIMING_S)}
        if light.snr and light.snr > 1:
            shared["logSNR"] = f"{math.log10(light.snr):.2f}"
        if light.magnitude is not None and light.band and -5 < light.magnitude < 35:
            shared |= {"mag": f"{light.magnitude:.1f}", "band": light.band}
        for (ra, dec), half in zip(sky.ra_dec(streak["ends"]).tolist(), (-0.5, 0.5), strict=True):
            time = sky.time_of(streak["mjd"] + half * streak["days"]).isoformat(timespec="milliseconds")
            # Rounding must not turn a right ascension just short of 0h into 360.
            yield (
                shared
                | remark
                | {"obsTime": f"{time}Z", "ra": f"{round(ra, 6) % 360:.6f}", "dec": f"{dec:+.6f}"}
            )
            remark = {}


def _errors(streak: np.void) -> dict[str, str]:
    """An end's error ellipse, which lies along the streak, in terms of east and north."""
    along, across = (
        math.hypot(streak[name], streak["place_error"]) / ARCSEC for name in ("along_error", "across_error")
    )
    angle = math.radians(sky.position_angle_deg(sky.middles(streak), sky.spans(streak)))
    sin, cos = math.sin(angle), math.cos(angle)
    east, north = math.hypot(along * sin, across * cos), math.hypot(along * cos, across * sin)
    correlation = min(max((along**2 - across**2) * sin * cos / (east * north), -0.999), 0.999)
    return {"rmsRA": f"{east:.2f}", "rmsDec": f"{north:.2f}", "rmsCorr": f"{correlation:.3f}"}


def _header(context: Context) -> dict[str, list[tuple[str, str]]]:
    aperture = f"{context.aperture_m:.3f}".rstrip("0").rstrip(".")
    return {
        "observatory": [("mpcCode", context.station)],
        "submitter": [("name", context.submitter)],
        "measurers": [("name", name) for name in context.measurers],
        "telescope": [("design", context.design), ("aperture", aperture), ("detector", context.detector)],
        "software": [("objectDetection", "SkySieve")],
    }


def to_xml(context: Context, tracklets: Sequence[Tracklet]) -> str:
    root = ElementTree.Element("ades", version=_VERSION)
    block = ElementTree.SubElement(root, "obsBlock")
    header, data = (ElementTree.SubElement(block, tag) for tag in ("obsContext", "obsData"))
    groups = [(header, group, fields) for group, fields in _header(context).items()]
    for tracklet in tracklets:
        for row in _rows(context, tracklet):
            groups.append((data, "optical", [(column, row[column]) for column in _COLUMNS if column in row]))
    for parent, tag, fields in groups:
        element = ElementTree.SubElement(parent, tag)
        for key, value in fields:
            ElementTree.SubElement(element, key).text = value
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def to_psv(context: Context, tracklets: Sequence[Tracklet]) -> str:
    lines = [f"# version={_VERSION}"]
    for group, fields in _header(context).items():
        lines += [f"# {group}", *(f"! {key} {value}" for key, value in fields)]
    rows = [row for tracklet in tracklets for row in _rows(context, tracklet)]
    columns = [column for column in _COLUMNS if any(column in row for row in rows)]
    lines += ["|".join(columns), *("|".join(row.get(column, "") for column in columns) for row in rows)]
    return "\n".join(lines) + "\n"
