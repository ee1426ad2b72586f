import io
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysieve.core.errors import Refused
from skysieve.labels.tables import read_labels
from skysieve.projects.vocabulary import Vocabulary, shortest
from skysieve.streaks.questions import STREAKS

LONG_ID = "5581902133150150021"


def read(text, mapping=None):
    content = text if isinstance(text, bytes) else text.encode()
    return read_labels(io.BytesIO(content), STREAKS, mapping)


@pytest.mark.parametrize(
    "text",
    [
        f"name,label,id\na.jpg,keep,{LONG_ID}\n",
        f"\ufeffsep=;\r\nMy labels\r\n\r\nFILENAME;Class;Id\r\n;;\r\na.jpg;KEEP;{LONG_ID}\r\n\r\n",
        f"file\tkd\tid\na.jpg\t Keep \t{LONG_ID}",
        f'\ufeff[{{"Name": "a.jpg", "label": "keep", "id": {LONG_ID}, "note": null}}]',
        f'{{"name": "a.jpg", "labels": ["keep"], "id": {LONG_ID}}}\r\n\r\n',
        f'{{"a.jpg": {{"kd": "keep", "id": "{LONG_ID}"}}}}',
    ],
)
def test_a_table_reads_alike_in_every_form_and_long_ids_stay_whole(text):
    (row,) = read(text)
    assert (row.name, row.words, row.meta, row.fault) == ("a.jpg", ("keep",), {"id": LONG_ID}, None)


def test_json_lines_are_told_by_their_line():
    first, second = read('{"name": "a.jpg", "label": "long"}\n\n{"name": "b.jpg", "label": "what"}\n')
    assert first.words == ("long",)
    assert second.rejected(second.fault).reason.startswith("line 3: unknown label word 'what'")


def test_of_everyones_votes_in_one_list_the_commonest_counts():
    won, tied = read(json.dumps({"a.jpg": ["bogus", "real", "real"], "b.jpg": ["real", "bogus"]}))
    assert (won.words, str(tied.fault)) == (("real",), "bogus contradicts real")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a.jpg": ["keep"],\n', "not valid JSON"),
        ('{"name": "a.jpg", "label": "keep"}\n{"name": \n', "Line 2"),
        ('["a.jpg", "b.jpg"]', "must be an object"),
        ('[{"picture": "a.jpg", "label": "keep"}]', "needs a column called one of: path"),
        ("name,score\na.jpg,1\n", "needs a column called rb, sl, kd or label"),
        ("name,voter,rb\na.jpg,ann,real\n", "every person's vote"),
        (b"PK\x03\x04\x14\x00\x06\x00", "Save it as CSV UTF-8"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(text, cause):
    with pytest.raises(Refused, match=cause):
        read(text)


def test_no_word_is_guessed_and_a_mapping_can_differ_by_column():
    table = "name,rb,sl\na.jpg,1,0\n"
    assert read(table)[0].fault.word == "rb:1"
    assert read(table, {"1": "real", "0": "bogus"})[0].fault.word == "sl:0"
    assert read(table, {"1": "real", "SL:0": "long"})[0].words == ("real", "long")


def test_a_mapping_takes_phrases_and_can_ignore_a_word():
    mapping = {"Cosmic rays, faint": "short ditch", "Not sure": ""}
    rows = read('name,label\na.jpg,"cosmic rays, faint"\nb.jpg,Not sure\n', mapping)
    assert [(row.words, row.fault) for row in rows] == [(("ditch", "short"), None), ((), None)]
    with pytest.raises(Refused, match="mapping for 'x' cannot be used: bogus contradicts keep"):
        read("name,label\n", {"x": ["keep", "bogus"]})


@given(st.sets(st.sampled_from(sorted(STREAKS.question_of))).filter(lambda words: STREAKS.consistent(words)))
def test_a_class_folders_name_reads_back_as_its_label(words):
    folder = "+".join(shortest(STREAKS, STREAKS.closure(words)))
    assert STREAKS.closure(Vocabulary(STREAKS).label([folder])) == STREAKS.closure(words)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["keep", "a.jpg", "", "a+b"]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["name", "label", "rb", "a.jpg"]), inner),
    max_leaves=8,
)


@given(JSON.map(json.dumps) | st.text('name,lb;"\n\r{[kep'))
def test_any_text_is_refused_or_gives_rows_that_are_usable_or_say_why_not(text):
    with suppress(Refused):
        assert all(row.fault or (row.name and STREAKS.consistent(row.words)) for row in read(text))
