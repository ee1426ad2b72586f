"""FITS headers, which are also how the facts of an alert or a candidate travel with its pixels.

Astropy takes over a millisecond to open a file, which is longer than scoring a stamp takes. So a card is
parsed here, and only when it is asked for.
"""

import math
import re
import struct
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache

CARD_BYTES, BLOCK_BYTES = 80, 2880

Value = str | int | float | bool

_PARTS, _EQUALS = struct.Struct("9s71s"), ord("=")
_CARD = re.compile(r"\s*(?:'(?P<text>(?:[^']|'')*)'|(?P<plain>[^/]*))[^/]*/?(?P<comment>.*)", re.DOTALL)
_NUMBER = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?)\s*([a-zA-Z\"]*)\s*")


class Header(Mapping[str, Value]):
    """Each keyword's value. Comments, history and cards with no value are left out."""

    def __init__(self, cards: Mapping[bytes, bytes] | None = None) -> None:
        # Each card's keyword with its equals sign, and the rest of it, as they are in a file.
        self._cards = dict(cards or {})

    @classmethod
    def parse(cls, cards: bytes) -> "Header":
        return cls({start: rest for start, rest in _PARTS.iter_unpack(cards) if start[8] == _EQUALS})

    def __getitem__(self, keyword: str) -> Value:
        card = self._match(keyword)
        if card["text"] is not None:
            return card["text"].replace("''", "'").strip()
        plain = card["plain"].strip()
        if plain.isdecimal():
            return int(plain)
        if plain in ("T", "F"):
            return plain == "T"
        if (number := _NUMBER.fullmatch(plain)) and not number[2]:
            return int(plain) if plain.lstrip("+-").isdigit() else _to_float(number[1])
        return plain

    def __contains__(self, keyword: object) -> bool:
        return isinstance(keyword, str) and _start_of(keyword) in self._cards

    def __iter__(self) -> Iterator[str]:
        return (start[:8].decode("latin-1").rstrip() for start in self._cards)

    def __len__(self) -> int:
        return len(self._cards)

    def text(self, keyword: str) -> str:
        """The value as printable text, which is empty if there is none."""
        return "".join(filter(str.isprintable, str(self[keyword]))) if keyword in self else ""

    def number(self, keyword: str) -> float | None:
        """The value if it is a finite number, even one written as text with a unit, like '30 s'."""
        found = keyword in self and _NUMBER.fullmatch(str(self[keyword]))
        return number if found and math.isfinite(number := _to_float(found[1])) else None

    def remarks(self, keyword: str) -> str:
        """In lower case, the unit after a card's number and its comment, which often say what it means."""
        number = _NUMBER.fullmatch(str(self[keyword]))
        return f"{number[2] if number else ''} {self._match(keyword)['comment']}".lower().strip()

    def over(self, other: "Header") -> "Header":
        """This header, with the other's cards where it has none."""
        return Header(other._cards | self._cards)

    def changed(self, values: Mapping[str, Value | None]) -> "Header":
        """With these values set. Those that are None are passed over."""
        given = {
            _start_of(keyword): _written(value).encode("ascii", "replace")
            for keyword, value in values.items()
            if value is not None
        }
        return Header(self._cards | given)

    def without(self, keywords: Collection[str]) -> "Header":
        unwanted = set(map(_start_of, keywords))
        return Header({start: rest for start, rest in self._cards.items() if start not in unwanted})

    def to_bytes(self) -> bytes:
        cards = [*(start + rest for start, rest in self._cards.items()), b"END"]
        text = b"".join(card[:CARD_BYTES].ljust(CARD_BYTES) for card in cards)
        return re.sub(b"[^ -~]", b"?", text).ljust(padded(len(text)))

    def _match(self, keyword: str) -> re.Match[str]:
        card = _CARD.match(self._cards[_start_of(keyword)].decode("latin-1"))
        assert card  # every part of the pattern is optional
        return card


def padded(size: int) -> int:
    """A size in bytes, rounded up to FITS's whole blocks."""
    return -(-size // BLOCK_BYTES) * BLOCK_BYTES


@lru_cache(maxsize=4096)
def _start_of(keyword: str) -> bytes:
    return f"{keyword:8}=".encode("latin-1", "replace")


def _to_float(text: str) -> float:
    return float(text.lower().replace("d", "e"))  # Fortran writes a double's exponent with D


def _written(value: Value) -> str:
    if isinstance(value, str):
        return " '{:8}'".format(value[:33].replace("'", "''"))
    return f" {'FT'[value] if isinstance(value, bool) else str(value).upper():>20}"
