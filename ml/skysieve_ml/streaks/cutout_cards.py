"""The cards in which a candidate's cutout keeps its measurements, so that they survive an export."""

from collections.abc import Mapping

from skysieve_ml.imaging.headers import Header

# Where the cutout's first pixel lies in its frame, and a mark that the frame's candidates share.
LEFT, TOP, FRAME = "SS_LEFT", "SS_TOP", "SS_FRAME"

_PLAIN = (
    "x1",
    "y1",
    "x2",
    "y2",
    "ra1",
    "dec1",
    "ra2",
    "dec2",
    "corr1",
    "corr2",
    "sigma",
    "snr",
    "flux",
    "mag",
)
_CARDS = {key: f"SS_{key.upper()}" for key in _PLAIN}
_CARDS |= {f"{key}_err": f"SS_{key.upper()}E" for key in ("ra1", "dec1", "ra2", "dec2", "mag")}
_CARDS |= {"length": "SS_LEN", "ends_seen": "SS_ENDS"}


def with_measurements(header: Header, measurements: Mapping[str, float]) -> Header:
    return header.without(_CARDS.values()).changed(
        {_CARDS[key]: value for key, value in measurements.items()}
    )


def measurements_in(header: Header) -> dict[str, float]:
    return {key: value for key, card in _CARDS.items() if (value := header.number(card)) is not None}


def ends_in(header: Header) -> list[tuple[float, float]]:
    """The streak's ends in the cutout's own pixels, or none if the header is not a cutout's."""
    measured, left, top = measurements_in(header), header.number(LEFT) or 0, header.number(TOP) or 0
    if not {"x1", "y1", "x2", "y2"} <= measured.keys():
        return []
    return [(measured[f"x{end}"] - left, measured[f"y{end}"] - top) for end in (1, 2)]
