"""Tables as people save them, and as spreadsheets can safely open them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, NamedTuple

from skysieve.core.batching import chunked
from skysieve.core.errors import Refused

_SEPARATORS = ",;\t|"
_HEADER_SEARCH_LINES = 50
# A spreadsheet runs a cell that starts with one of these. An apostrophe in front makes it text.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class Row(NamedTuple):
    line: int
    # Lower-case column name -> trimmed text; empty cells are left out.
    cells: dict[str, str]
    # The row has more cells than the header, so its values may have slipped into the wrong columns.
    overflows: bool


class Table(NamedTuple):
    columns: list[str]
    rows: Iterator[Row]


def read_table(file: IO[bytes], key_columns: Sequence[str]) -> Table:
    """Read delimited UTF-8 text, whose header is the first line that has one of `key_columns`."""
    lines = _lines(file)
    top = list(islice(lines, _HEADER_SEARCH_LINES))
    headers = [
        (len(columns) > 1, -number, separator, columns)
        for number, line in enumerate(top, 1)
        for separator in _SEPARATORS
        if (columns := _header(line, separator, key_columns))
    ]
    if not headers:
        raise Refused(f"The table has no header with a column called {' or '.join(key_columns)}.")
    _, minus_line, separator, columns = max(headers)
    if repeated := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise Refused(f"The table has more than one column called {repeated[0]}.")
    return Table(columns, _rows(chain(top[-minus_line:], lines), separator, columns, -minus_line))


def write_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """CSV text, a chunk at a time."""
    for chunk in chunked(chain([header], rows)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(
            [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
            for row in chunk
        )
        yield text.getvalue()


def _lines(file: IO[bytes]) -> Iterator[str]:
    try:
        for line in io.TextIOWrapper(file, encoding="utf-8-sig", newline=""):
            if "\0" in line:
                raise UnicodeError
            yield line
    except UnicodeError:
        raise Refused(
            "The table is not UTF-8 text, but a workbook or another encoding. Save it as CSV UTF-8."
        ) from None


def _header(line: str, separator: str, key_columns: Collection[str]) -> list[str]:
    columns = [cell.strip().strip('"').lower() for cell in line.removeprefix("#").split(separator)]
    if not any(column in key_columns for column in columns):
        return []
    try:
        cells = next(csv.reader([line.removeprefix("#")], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise Refused(f"The table's header cannot be read: {error}.") from None
    return [cell.strip().lower() for cell in cells]


def _rows(lines: Iterable[str], separator: str, columns: list[str], above: int) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for values in reader:
            cells = {
                column: text[1:] if text[0] == "'" and _FORMULA.match(text) else text
                for column, value in zip(columns, values, strict=False)
                if column and (text := value.strip())
            }
            if cells:
                yield Row(above + reader.line_num, cells, any(map(str.strip, values[len(columns) :])))
    except csv.Error as error:
        raise Refused(f"Line {above + reader.line_num} of the table cannot be read: {error}.") from None
