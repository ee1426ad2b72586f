"""Conditions on metadata, such as `filter=zr, length>20`. Each is read exactly, or refused."""

import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

import sqlalchemy as sa

from skysieve.core.errors import Refused
from skysieve.items.models import Item

_MAX_CLAUSES = 10
_KEYS_SUGGESTED = 12
_NUMBER = r"^[-+]?([0-9]{1,30}(\.[0-9]{0,30})?|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?$"
_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?", re.ASCII)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# SQLite reads a stored flag as 1 or 0, and PostgreSQL as a word.
_FLAGS = ("true", "True", "1"), ("false", "False", "0")
_PIECE = re.compile(r"""\s*(?:"[^"]*"|(?<!\w)'[^']*'|(?P<separator>[,;]|(?<=\s)and(?=\s))|\S)""", re.I)
_CLAUSE = re.compile(
    r"""(?P<key>\w[\w .-]*?) \s* (?P<sign><=|>=|!=|=|<|>) \s*
    (?: "(?P<double>[^"]*)" | '(?P<single>[^']*)' | (?P<bare>[^<>="'\s][^<>="]*) )""",
    re.VERBOSE,
)


class Clause(NamedTuple):
    key: str
    sign: str
    value: str

    def condition(self, is_sqlite: bool) -> sa.ColumnElement[bool]:
        """On `Item`. An item that lacks the key meets no condition on it, not even `!=`."""
        key, sign, value = self
        text = sa.cast(Item.meta[key].as_string(), sa.Text)
        # A table's cells are stored as text, so a number may be either; other text compares as unknown.
        cast = sa.cast(text, sa.Double)
        number = sa.case((cast == text if is_sqlite else text.regexp_match(_NUMBER), cast))
        is_number = re.fullmatch(_NUMBER, value)
        if compare := _ORDERINGS.get(sign):
            if is_number:
                return sa.and_(compare(number, float(value)))
            # Dates are compared as far as the filter gives them, so that a day includes all its hours.
            when = sa.func.replace(sa.func.substr(text, 1, len(value)), " ", "T")
            return sa.and_(text.like("____-__-__%"), compare(when, value.replace(" ", "T")))
        equal: sa.ColumnElement[bool] = text.in_(next((flag for flag in _FLAGS if value in flag), [value]))
        # A float cannot tell long ids apart, so they match as text only.
        if is_number and not (value.isdigit() and len(value) > 15):
            equal = sa.func.coalesce(number == float(value), equal, type_=sa.Boolean)
        return equal if sign == "=" else ~equal


def read_clauses(text: str, example: str) -> list[Clause]:
    """Conditions are joined by a comma, a semicolon or "and". Quotes keep a value whole."""
    parts = [""]
    for piece in _PIECE.finditer(text):
        if piece["separator"]:
            parts.append("")
        else:
            parts[-1] += piece[0]
    clauses = [_read_clause(part.strip(), example) for part in parts if part]
    if len(clauses) > _MAX_CLAUSES:
        raise Refused(f"A filter can have at most {_MAX_CLAUSES} conditions on metadata.")
    return clauses


def find_slip(clauses: Iterable[Clause], sample: Sequence[Mapping[str, Any]]) -> str | None:
    """Why a search found nothing, if some items' metadata suggests a slip in a key or a value."""
    keys = sorted({key for meta in sample for key in meta})
    for key, sign, value in clauses:
        if key not in keys:
            alike = [each for each in keys if each.lower() == key.lower()] or get_close_matches(key, keys)
            known = ", ".join((alike or keys)[:_KEYS_SUGGESTED])
            return f"No item was found with the key {key!r}." + (f" Try one of: {known}" if known else "")
        values = {str(meta[key]) for meta in sample if meta.get(key) is not None}
        if sign in _ORDERINGS and _DATE.fullmatch(value) and values and not any(map(_DATE.match, values)):
            return f"The values of {key} are not written as {value} is. Try the form of: {key}={min(values)}"
        if sign != "=" or value in values:
            continue
        if alike := sorted(each for each in values if each.lower() == value.lower()):
            return f"No item was found with {key}={value}. Capitals matter, so try: {key}={alike[0]}"
        if values and not re.fullmatch(_NUMBER, value) and all(re.fullmatch(_NUMBER, v) for v in values):
            return f"The values of {key} are numbers. Leave out any unit, as in: {key}={min(values)}"
    return None


def _read_clause(text: str, example: str) -> Clause:
    if not (match := _CLAUSE.fullmatch(text)):
        raise Refused(f"Cannot read {text!r}. Write conditions such as: {example}")
    key, sign, *spellings = match.groups()
    value = next(each for each in spellings if each is not None)
    if sign in _ORDERINGS and not (re.fullmatch(_NUMBER, value) or _DATE.fullmatch(value)):
        raise Refused(
            f"Cannot read {text!r}: {sign} takes a number with no unit, or a date. "
            f"Write conditions such as: {key}{sign}20 or {key}{sign}2019-07-01"
        )
    return Clause(key, sign, value)
