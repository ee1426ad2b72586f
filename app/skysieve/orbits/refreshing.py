"""What newer elements keep from those that they replace."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from skysieve.kinds.contract import Record
from skysieve.orbits.designations import aliases_of
from skysieve_ml.orbits.elements import is_oriented, stored_name, stored_orbits, to_store
from skysieve_ml.orbits.moid import is_pha

# These describe the object and its observations. Elements from two solutions must never be mixed.
_KEPT = ("H", "arc_days")


def completed(records: Sequence[Record], earlier: Sequence[bytes]) -> Iterator[Record]:
    orbits, known = stored_orbits(record.content for record in records).copy(), stored_orbits(earlier)
    # A source that gives no H has not judged whether the object is hazardous.
    orbits["listed_pha"] |= known["listed_pha"] & np.isnan(orbits["H"])
    for field in _KEPT:
        orbits[field] = np.where(np.isnan(orbits[field]), known[field], orbits[field])
    hazardous = is_pha(orbits, np.array([record.meta["moid_au"] for record in records], float)).tolist()
    would_lose_angles = (is_oriented(known) & ~is_oriented(orbits)).tolist()
    for place, record in enumerate(records):
        name = _fuller(stored_name(record.content), stored_name(earlier[place]))
        content, meta = to_store(orbits[place], name), {"designation": name, "pha": hazardous[place]}
        # Elements without om and w rank below all others, so they count only once those are withdrawn.
        edition = -1.0 if would_lose_angles[place] else record.edition
        yield replace(record, content=content, decoded=content, meta=record.meta | meta, edition=edition)


def _fuller(name: str, earlier: str) -> str:
    """A table that calls (433) Eros only 433 has not renamed it."""
    return earlier if set(aliases_of(name)) < set(aliases_of(earlier)) else name
