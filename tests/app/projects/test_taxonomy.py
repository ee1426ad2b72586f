import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysieve.core.errors import Refused
from skysieve.streaks.questions import STREAKS

ROWS = [frozenset(choice.words) for choice in STREAKS.choices]
votes = st.sampled_from(ROWS).flatmap(lambda row: st.frozensets(st.sampled_from(sorted(row)), min_size=1))


def words(text):
    return frozenset(text.split())


def possible(said):
    return any(said <= row for row in ROWS)


@given(st.frozensets(st.sampled_from(list(STREAKS.question_of))))
def test_words_are_accepted_exactly_when_some_cutout_could_have_them(said):
    if possible(said):
        assert STREAKS.check(said) == said
    else:
        with pytest.raises(Refused, match="contradicts"):
            STREAKS.check(said)


@given(votes)
def test_a_vote_implies_what_every_row_that_fits_it_shares(vote):
    assert STREAKS.closure(vote) == frozenset.intersection(*(row for row in ROWS if vote <= row))


@given(votes, votes)
def test_the_newest_answer_stands_and_the_result_is_possible(old, new):
    revised = STREAKS.revise(old, new)
    assert new <= revised <= old | new
    assert possible(revised)
    assert revised == old | new or not possible(old | new)


@pytest.mark.parametrize(
    ("old", "new", "revised"),
    [
        ("real short keep", "ditch", "real short ditch"),
        ("real short keep", "bogus", "bogus"),
        ("keep", "ditch", "ditch"),
        ("bogus ditch", "keep", "keep"),
    ],
)
def test_a_correction_removes_only_what_it_contradicts(old, new, revised):
    assert STREAKS.revise(words(old), words(new)) == words(revised)


@given(st.lists(votes, min_size=1, max_size=6))
def test_agreement_is_possible_whatever_the_order_and_says_nothing_new(cast):
    agreement = STREAKS.agree(cast)
    assert agreement == STREAKS.agree(cast[::-1])
    assert possible(agreement.words)
    assert agreement.words <= STREAKS.closure(frozenset().union(*cast))
    assert agreement.words or agreement.disputed


@pytest.mark.parametrize(
    ("cast", "agreed", "disputed"),
    [
        (["keep", "bogus"], "", True),
        (["keep", "bogus", "bogus"], "bogus ditch", False),
        (["keep", "short ditch"], "real short", True),
        (["bogus", "long"], "ditch", True),
        (["real", "ditch"], "real ditch", False),
    ],
)
def test_the_majority_wins_and_a_tie_is_a_dispute(cast, agreed, disputed):
    assert STREAKS.agree([words(vote) for vote in cast]) == (words(agreed), disputed)
