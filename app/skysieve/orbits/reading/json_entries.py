"""The entries of a JSON catalogue, one at a time, because the whole can be over a gigabyte."""

import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import IO, Any

from skysieve.core.errors import Refused

# At least this many characters are held, so it is also the most that one entry may have.
_PIECE = 4 << 20
_BETWEEN_VALUES = re.compile(r"[\s,:]*")
# Numbers stay text, since their digits say how precise they are.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str)
_MJD_ZERO = Decimal("2400000.5")


class _Values:
    """Steps into the outer lists and objects of a JSON text, and decodes what they hold."""

    def __init__(self, text: IO[str]) -> None:
        self._text, self._held, self._at, self._ended = text, "", 0, False

    def takes(self, bracket: str) -> bool:
        """Step over this bracket, if it comes next."""
        self._skip()
        found = self._held.startswith(bracket, self._at)
        self._at += found
        return found

    def until(self, bracket: str) -> Iterator[Any]:
        while not self.takes(bracket):
            yield self.next()

    def next(self) -> Any:
        self._skip()
        try:
            value, self._at = _DECODER.raw_decode(self._held, self._at)
        except json.JSONDecodeError as error:
            limit = "" if self._ended else f", or one entry is over {_PIECE >> 20} MB"
            raise Refused(f"The JSON cannot be read: {error.msg}{limit}.") from None
        return value

    def _skip(self) -> None:
        if len(self._held) - self._at < _PIECE and not self._ended:
            more = self._text.read(2 * _PIECE)
            self._held, self._at, self._ended = self._held[self._at :] + more, 0, len(more) < 2 * _PIECE
        self._at = gap.end() if (gap := _BETWEEN_VALUES.match(self._held, self._at)) else self._at


def json_entries(text: IO[str]) -> Iterator[Any]:
    """Each object as a flat mapping, from a list of objects, a table of JPL's, or a single object."""
    values = _Values(text)
    try:
        for entry in values.until("]") if values.takes("[") else _in_object(values):
            yield from _flattened(entry)
    except UnicodeError:
        raise Refused("The JSON cannot be read: it is not UTF-8 text.") from None
    except RecursionError:
        raise Refused("The JSON cannot be read: it is nested too deeply.") from None
    except (AttributeError, KeyError, TypeError, ValueError, ArithmeticError):
        raise Refused("The JSON is not laid out as JPL's replies or the Minor Planet Center's are.") from None


def _in_object(values: _Values) -> Iterator[Any]:
    """The rows under `data`, named by `fields`, which may come after them. Or else the object itself."""
    values.takes("{")
    reply: dict[str, Any] = {}
    with tempfile.TemporaryFile("w+") as early_rows:
        for name in values.until("}"):
            if name != "data" or not values.takes("["):
                reply[name] = values.next()
            elif "fields" in reply:
                yield from (dict(zip(reply["fields"], row, strict=True)) for row in values.until("]"))
            else:
                early_rows.writelines(f"{json.dumps(row)}\n" for row in values.until("]"))
        early_rows.seek(0)
        yield from (dict(zip(reply["fields"], json.loads(row), strict=True)) for row in early_rows)
    if "fields" not in reply:
        yield reply


def _flattened(entry: Any) -> Iterator[Any]:
    if not isinstance(entry, dict):
        if entry != "200":  # the Minor Planet Center's service ends its list with the HTTP status
            yield entry
    elif "mpc_orb" in entry:
        orbits = entry["mpc_orb"]
        yield from map(_from_mpc_orb, orbits if isinstance(orbits, list) else [orbits])
    elif "COM" in entry:
        yield _from_mpc_orb(entry)
    else:
        yield _from_jpl_look_up(entry) if "orbit" in entry else entry


def _from_jpl_look_up(reply: Mapping[str, Any]) -> dict[str, Any]:
    listed = (*reply["orbit"]["elements"], *reply.get("phys_par", ()))
    body = reply["object"]
    names = {"full_name": body["fullname"], "pha": body.get("pha")}
    names["other_desigs"] = [name for other in body.get("des_alt", ()) for name in other.values()]
    return {**reply["orbit"], **{each["name"]: each["value"] for each in listed}, **names}


def _from_mpc_orb(orbit: Mapping[str, Any]) -> dict[str, Any]:
    """The Minor Planet Center's `mpc_orb` format, by its cometary elements. Its dates are usually MJD."""
    cometary, when, called = orbit["COM"], orbit["epoch_data"], orbit.get("designation_data", {})
    elements = dict(zip(cometary["coefficient_names"], cometary["coefficient_values"], strict=False))
    zero = 0 if when.get("timeform") == "JD" else _MJD_ZERO
    arc = str(orbit.get("orbit_fit_statistics", {}).get("arc_length_total") or "")
    return {name: elements[name] for name in ("q", "e", "i", "node", "argperi")} | {
        "tp": Decimal(elements["peri_time"]) + zero,
        "epoch": Decimal(when["epoch"]) + zero,
        "h": orbit.get("magnitude_data", {}).get("H"),
        "arc_days" if arc.isdigit() else "arc_years": arc,
        "number": called.get("permid"),
        "principal_desig": called.get("unpacked_primary_provisional_designation"),
        "name": called.get("name") or called.get("iau_name"),
        "other_desigs": called.get("unpacked_secondary_provisional_designations"),
    }
