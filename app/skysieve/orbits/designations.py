"""The names of small bodies, as the Minor Planet Center packs them and as catalogues print them."""

import re
import string
import unicodedata
from collections.abc import Iterable

_BASE_62 = string.digits + string.ascii_uppercase + string.ascii_lowercase
_SECOND_LETTERS = string.ascii_uppercase.replace("I", "")

_PACKED_NUMBER = re.compile(r"[0-9A-Za-z][0-9]{4}|~[0-9A-Za-z]{4}")
_PACKED_PROVISIONAL = re.compile(r"([IJK])([0-9]{2})([A-Y])([0-9A-Za-z])([0-9])([A-Z])")
_PACKED_EXTENDED = re.compile(r"_([0-9A-Za-z])([A-Y])([0-9A-Za-z]{4})")
_PACKED_COMET = re.compile(r"([ACDPX])([IJK])([0-9]{2})([A-Y])([0-9A-Za-z])([0-9])([0a-z])")
_PACKED_SURVEY = re.compile(r"(PL|T[123])S([0-9]{4})")

_PROVISIONAL = re.compile(r"([12A][0-9]{3}) ?([A-Z]{2}[0-9]*)|([0-9]{4}) (P-L|T-[123])")
_PROVISIONAL_BEGUN = re.compile(r"([12][0-9]{3}) *([A-Z]{1,2}[0-9]*)?")
_NUMBERED_COMET = re.compile(r"([0-9]+[PDI])(-[A-Z]{1,2})?(?:/.*?(-[A-Z]{1,2})?)?")
_COMET = re.compile(r"([ACDPX]/-?[0-9]+ [A-Z]+[0-9]*(?:-[A-Z]+[0-9]?)?)(?: \(.*\))?")
# "433", "(433) Eros", "433 Eros (A898 PA)" and "145656 (4788 P-L)".
_NUMBERED = re.compile(r"\(?([0-9]+)\)?(?: ([^()]+?))?(?: \((.+)\))?")


def base_62(digits: str) -> int:
    return sum(_BASE_62.index(digit) * 62**place for place, digit in enumerate(reversed(digits)))


def unpack(text: str) -> str:
    """The readable form of a packed designation; any other text is returned as it is."""
    if _PACKED_NUMBER.fullmatch(text):
        return str(
            620_000 + base_62(text[1:]) if text[0] == "~" else base_62(text[0]) * 10_000 + int(text[1:])
        )
    if found := _PACKED_PROVISIONAL.fullmatch(text):
        century, year, half_month, tens, units, letter = found.groups()
        return f"{base_62(century)}{year} {half_month}{letter}{base_62(tens) * 10 + int(units) or ''}"
    if found := _PACKED_EXTENDED.fullmatch(text):
        cycles, letter = divmod(base_62(found[3]), 25)
        return f"{2000 + base_62(found[1])} {found[2]}{_SECOND_LETTERS[letter]}{620 + cycles}"
    if found := _PACKED_COMET.fullmatch(text):
        kind, century, year, half_month, tens, units, piece = found.groups()
        order, fragment = base_62(tens) * 10 + int(units), f"-{piece.upper()}".removesuffix("-0")
        return f"{kind}/{base_62(century)}{year} {half_month}{order}{fragment}"
    if found := _PACKED_SURVEY.fullmatch(text):
        return f"{found[2]} {'-'.join(found[1])}"
    return text


def from_spk_id(text: str) -> str:
    """JPL gives a numbered asteroid 20,000,000 plus its number, and formerly gave it 2,000,000."""
    found = re.fullmatch(r"(?:2|20|21)([0-9]{6})", text)
    return str(int(text) % (10 ** (len(text) - 1))) if found else text and f"SPK {text}"


def is_comet(name: str) -> bool:
    return bool(_NUMBERED_COMET.fullmatch(name) or _COMET.fullmatch(name))


def keys_of(*names: str) -> tuple[str, ...]:
    """Every designation in an object's names, each in one standard form, the first name's main one first."""
    keys = [key for name in names if (text := " ".join(name.split())) for key in _keys_in(text)]
    # A comet's name is its discoverer's, which other comets, and often an asteroid, share.
    return tuple(keys[:1] if keys and is_comet(keys[0]) else dict.fromkeys(keys))


def aliases_of(*names: str) -> tuple[str, ...]:
    """`keys_of`, and a comet's names in full, such as 1P/Halley, which unlike Halley are its alone."""
    keys = keys_of(*names)
    in_full = (" ".join(name.split()) for name in names if is_comet(keys[0]) and keys_of(name) == keys)
    return tuple(dict.fromkeys([*keys, *in_full]))


def keys_as_typed(text: str) -> tuple[str, ...]:
    """The keys that someone may mean, who has not minded the case of a name. The likeliest comes first."""
    return tuple(
        dict.fromkeys([text, *(key for each in (text, text.upper(), text.title()) for key in keys_of(each))])
    )


def provisional_beginning(text: str) -> str | None:
    """The standard form of what may begin a provisional designation, such as "2004 M" for 2004m."""
    found = _PROVISIONAL_BEGUN.fullmatch(text.upper())
    return f"{found[1]} {found[2] or ''}" if found else None


def in_full(name: str, aliases: Iterable[str]) -> str:
    """A bare number, or a comet's designation, with the proper name that is among its aliases."""
    for alias in aliases:
        if alias.startswith((f"{name}/", f"{name} (")):
            return alias
        if name.isdigit() and _is_proper_name(alias):
            return f"{name} {alias}"
    return name


def folded(name: str) -> str:
    """Only the letters and digits, in lower case and without accents."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def search_terms(alias: str) -> set[str]:
    """The folded texts whose beginning finds a proper name, from any of its words on.

    A number or a provisional designation has none, since it is found among the keys and aliases.
    """
    if alias.isdigit() or _PROVISIONAL.fullmatch(alias):
        return set()
    starts = (word.start() for word in re.finditer(r"\b[^\W\d]{3}", alias))
    return {folded(alias[start:]) for start in (0, *starts)} - {""}


def _keys_in(name: str) -> list[str]:
    name = unpack(name)
    if found := _PROVISIONAL.fullmatch(name.removeprefix("(").removesuffix(")").upper()):
        year, rest = (part for part in found.groups() if part)
        return [f"{year.replace('A', '1')} {rest}"]  # A898 PA is 1898 PA
    if found := _NUMBERED_COMET.fullmatch(name):
        return [found[1].lstrip("0") + (found[2] or found[3] or "")]
    if found := _COMET.fullmatch(name):
        return [found[1]]
    found = _NUMBERED.fullmatch(name)
    # "2024 candidate 7" is someone's own name for an object, and not asteroid 2024.
    if found and (not found[2] or _PROVISIONAL.fullmatch(found[2]) or _is_proper_name(found[2])):
        return [
            found[1].lstrip("0") or "0",
            *(key for part in found.groups()[1:] if part for key in _keys_in(part)),
        ]
    return [name]


def _is_proper_name(text: str) -> bool:
    return text != text.lower() and not any(map(str.isdigit, text))
