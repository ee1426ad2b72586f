import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysieve.core.errors import Refused
from skysieve.core.spreadsheets import read_table, write_table


def cells(content):
    return [row.cells for row in read_table(io.BytesIO(content), ["name"]).rows]


@pytest.mark.parametrize(
    "text",
    [
        "name,label\n007.jpg,keep\n",
        "\ufeffName;Label\r\n007.jpg;keep\r\n",
        "name\tlabel\r007.jpg\tkeep",
        "Labels, by name\n\nname , label\n,\n 007.jpg , keep \n\n",
        '"name","label",\n"007.jpg","keep",\n',
    ],
)
def test_tables_read_alike_however_they_were_saved(text):
    assert cells(text.encode()) == [{"name": "007.jpg", "label": "keep"}]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header"),
        (b"a.jpg,keep\n", "no header"),
        ("name,label\n".encode("utf-16"), "UTF-8"),
        (b"name,label,Label\n", "more than one column called label"),
        (b'name,label\n"a.jpg,keep\nb.jpg,keep\n', "Line 3"),
        pytest.param(b"name," + b"x" * 200_000, "header cannot be read", id="a huge heading"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(content, cause):
    with pytest.raises(Refused, match=cause):
        cells(content)


@given(st.lists(st.text("ab=+-@'\",;é \n", min_size=1).map(str.strip).filter(bool)))
def test_any_text_survives_a_round_trip_and_none_becomes_a_formula(names):
    text = "".join(write_table(["name", "n"], [(name, 1) for name in names]))
    assert [row["name"] for row in cells(text.encode())] == names
    assert not any(row[0][0] in "=+-@" for row in csv.reader(io.StringIO(text)))
