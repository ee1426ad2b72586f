"""What the ZTF streak pipeline's file names and metadata files say."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal

from skysieve.errors import Rejection
from skysieve.kinds.contract import File, Metadata, name_of

# pid = night since 2017-01-01 (3 digits or more), day fraction (5), readout channel (2), product code (2).
_CUTOUT = re.compile(r"strkid\d+_pid(?P<exposure>\d{8,})\d{4}_", re.IGNORECASE)
_QUADRANT = re.compile(
    r"ztf_\d{14}_(?P<field>\d{6})_(?P<filter>z[gri])_c(?P<ccd>\d\d)_o_q(?P<quadrant>[1-4])", re.IGNORECASE
)
_FIRST_NIGHT_MJD = 57754
_PRODUCT_CODE = "15"


def exposure_of(name: str) -> str | None:
    """The exposure that a cutout's name gives, which all 64 quadrants share."""
    match = _CUTOUT.search(name)
    return match["exposure"] if match else None


def is_metadata(name: str) -> bool:
    return name.lower().endswith("_streaksqa.txt")


def read_metadata(file: File) -> Iterator[Metadata | Rejection]:
    """The rows of a quadrant's `_streaksqa.txt`, each under the name of its cutout."""
    base = _QUADRANT.match(name_of(file.path))
    if not base:
        yield Rejection(file.path, "its name does not say which quadrant it describes")
        return
    channel = 4 * (int(base["ccd"]) - 1) + int(base["quadrant"]) - 1
    columns: list[str] = []
    for number, line in enumerate(file.content.decode("utf-8-sig", "replace").splitlines(), 1):
        cells = [cell.strip() for cell in line.lstrip("\\").split(",")]
        if cells[0].lower() == "strid":
            columns = [cell.lower() for cell in cells]
        elif any(cells) and not line.startswith("\\"):
            try:
                row = {column: float(cell) for column, cell in zip(columns, cells, strict=True)}
                row["strid"] = int(cells[0])
                exposures = _exposures(row["start_mjd"])
            except (ValueError, KeyError, OverflowError):
                yield Rejection(file.path, f"line {number} does not have a number for each of the 29 columns")
                continue
            for exposure in exposures:
                pid = f"{exposure:08d}{channel:02d}{_PRODUCT_CODE}"
                meta = {"field": base["field"], "filter": base["filter"].lower(), **row}
                yield Metadata(f"strkid{pid}{row['strid']:04d}_pid{pid}_scimref.jpg", meta)


def _exposures(start_mjd: float) -> set[int]:
    """The pid's first digits. The file name's day fraction is up to a second early, so it cannot give them.

    The pipeline truncates in floating point: a start that falls exactly on a step may be either side of it.
    """
    steps = (Decimal(str(start_mjd)) - _FIRST_NIGHT_MJD) * 100_000
    return {math.floor(steps), math.ceil(steps) - 1}
