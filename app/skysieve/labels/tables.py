"""Reading a table of labels: CSV, TSV, JSON or JSON Lines."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from typing import IO, Any, NamedTuple

import orjson

from skysieve.core.errors import Refused, Rejection
from skysieve.core.spreadsheets import read_table
from skysieve.projects.taxonomy import Taxonomy
from skysieve.projects.vocabulary import Vocabulary, WordMapping

MAX_TABLE_BYTES = 128 << 20
MAX_TABLE_ROWS = 2_000_000
MAX_TABLE_COLUMNS = 500
TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
# The key that marks an export's manifest, which holds no labels.
MANIFEST_MARK = "skysieve_export"

# The first of these that a table has says which item a row is about.
NAME_COLUMNS = ("path", "designation", "name", "filename", "file_name", "file", "image")
_LABEL_COLUMNS = ("label", "labels", "class", "classes")
_RESERVED_COLUMNS = (*NAME_COLUMNS, *_LABEL_COLUMNS, "voter")
# In front of a class's column, where its name alone would mean something else.
_CLASS_PREFIX = "class:"
_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[{\]"])')

# Where a row is, its cells by lower-case column, and whether it has more cells than columns.
_RawRow = tuple[int, dict[str, Any], bool]


class Origin(NamedTuple):
    """Where some rows came from."""

    # How to point at one, such as "labels.csv, line". Empty for labels that folder names gave.
    place: str
    # The table's own folder in the upload, where its names are looked for first.
    folder: str = ""


FOLDER_NAMES = Origin("")


class LabelRow(NamedTuple):
    origin: Origin
    line: int
    name: str
    # In the order that the row gives them.
    words: tuple[str, ...]
    # Its other cells as JSON, which takes a tenth of a dictionary's memory, or nothing if it has none.
    other_cells: str = ""
    # Why the row cannot be used, if so.
    fault: Refused | None = None

    @property
    def meta(self) -> dict[str, str]:
        return orjson.loads(self.other_cells) if self.other_cells else {}

    def rejected(self, reason: object) -> Rejection:
        place = f"{self.origin.place} {self.line}" if self.origin.place else "its folder's label"
        return Rejection(self.name, f"{place}: {reason}")


def question_columns(taxonomy: Taxonomy, beside: Collection[str] = ()) -> list[str]:
    """Each question's column, in a table that has these other columns."""
    taken = {*_RESERVED_COLUMNS, *beside} if taxonomy.multiple else set()
    return [_CLASS_PREFIX + each if each.lower() in taken else each for each in taxonomy.questions]


def read_labels(
    file: IO[bytes], taxonomy: Taxonomy, mapping: WordMapping | None = None, path: str = ""
) -> list[LabelRow]:
    """Read and check a whole table, so that an unusable one is refused before anything is stored."""
    vocabulary = Vocabulary(taxonomy, mapping)
    content = file.read(MAX_TABLE_BYTES + 1).removeprefix(codecs.BOM_UTF8)
    if len(content) > MAX_TABLE_BYTES:
        raise Refused(f"The table is over the limit of {MAX_TABLE_BYTES >> 20} MiB. Send it in parts.")
    rows: Iterable[_RawRow]
    if _JSON_START.match(content):
        unit, rows = _json_rows(content)
        if not rows:
            return []
        columns = list({column: None for _, cells, _ in rows for column in cells})
    else:
        unit, (columns, rows) = "line", read_table(io.BytesIO(content), NAME_COLUMNS)
    if len(columns) > MAX_TABLE_COLUMNS:
        raise Refused(f"The table has {len(columns):,} columns, and the limit is {MAX_TABLE_COLUMNS}.")
    origin = Origin(f"{path}, {unit}" if path else unit, re.sub(r"[^/\\]*$", "", path))
    name_column = next((column for column in NAME_COLUMNS if column in columns), None)
    if not name_column:
        raise Refused(f"The table needs a column called one of: {', '.join(NAME_COLUMNS)}.")
    if "voter" in columns:
        raise Refused("This table lists every person's vote, but an import votes as its uploader alone.")
    answer_columns, words_of = _answer_reader(columns, vocabulary)

    table: list[LabelRow] = []
    for line, cells, overflows in rows:
        if len(table) == MAX_TABLE_ROWS:
            raise Refused(f"The table is over the limit of {MAX_TABLE_ROWS:,} rows. Send it in parts.")
        words, fault = words_of(tuple([cells.pop(column, "") for column in answer_columns]))
        if not (name := cells.pop(name_column, "")):
            fault = Refused(f"the {name_column} is empty")
        elif overflows:
            fault = Refused("there are more cells than columns")
        table.append(
            LabelRow(origin, line, name, words, orjson.dumps(cells).decode() if cells else "", fault)
        )
    return table


def _answer_reader(
    columns: list[str], vocabulary: Vocabulary
) -> tuple[list[str], Callable[[tuple[Any, ...]], tuple[tuple[str, ...], Refused | None]]]:
    """The columns that hold answers, and a function from their cells to words or a fault."""
    taxonomy = vocabulary.taxonomy
    usual = dict(zip(map(str.lower, question_columns(taxonomy)), taxonomy.questions, strict=True))
    questions = {_CLASS_PREFIX + each.lower(): each for each in taxonomy.questions} | usual
    answer_columns = [column for column in questions if column in columns]
    answer_columns += [column for column in _LABEL_COLUMNS if column in columns and column not in questions][
        :1
    ]
    if not answer_columns:
        raise Refused(f"The table needs a column called {', '.join(usual)} or label.")

    @cache
    def words_of(cells: tuple[Any, ...]) -> tuple[tuple[str, ...], Refused | None]:
        words: list[str] = []
        try:
            for column, cell in zip(answer_columns, cells, strict=True):
                texts = cell if isinstance(cell, tuple) else (cell,) if cell else ()
                if column in questions:
                    words += [w for text in texts for w in sorted(vocabulary.answer(questions[column], text))]
                else:
                    words += vocabulary.in_order(texts)
            taxonomy.check(words)
        except Refused as error:
            return (), error
        return tuple(dict.fromkeys(words)), None

    return answer_columns, words_of


def _json_rows(content: bytes) -> tuple[str, list[_RawRow]]:
    """A list of objects, an object to a line, or one object from each name to its label."""
    if b"\\u0000" in content:
        raise Refused("The table holds a NUL character, which text cannot.")
    try:
        whole = orjson.loads(content)
    except orjson.JSONDecodeError as error:
        if not content.lstrip().partition(b"\n")[0].rstrip().endswith(b"}"):
            raise Refused(f"The table is not valid JSON in UTF-8: {error}.") from None
        return "line", [(line, _cells(value), False) for line, value in _json_lines(content)]
    if isinstance(whole, dict):
        if MANIFEST_MARK in whole:
            whole = []
        elif any(key.lower() in NAME_COLUMNS for key in whole):
            whole = [whole]
        else:
            whole = [
                {**value, "path": name} if isinstance(value, dict) else {"path": name, "label": value}
                for name, value in whole.items()
            ]
    return "entry", [(number, _cells(value), False) for number, value in enumerate(whole, 1)]


def _json_lines(content: bytes) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(io.BytesIO(content), 1):
        try:
            if line.strip():
                yield number, orjson.loads(line)
        except orjson.JSONDecodeError as error:
            raise Refused(f"Line {number} of the table is not valid JSON in UTF-8: {error.msg}.") from None


def _cells(record: object) -> dict[str, Any]:
    """A JSON object as a spreadsheet's row: all text, so that long ids stay whole in a browser too."""
    if not isinstance(record, dict):
        raise Refused("Each row of a JSON table must be an object, with a name and a label.")
    cells: dict[str, Any] = {}
    for key, value in record.items():
        column = key.strip().lower()
        if isinstance(value, list) and column in _LABEL_COLUMNS:
            # Zwickyverse joins everyone's votes into one list, so the commonest words are the label.
            tally = Counter(map(_text, value))
            most = max(tally.values(), default=0)
            cells[column] = tuple(text for text, count in tally.items() if count == most)
        elif text := _text(value):
            cells[column] = text
    return cells


def _text(value: object) -> str:
    return "" if value is None else value.strip() if isinstance(value, str) else orjson.dumps(value).decode()
