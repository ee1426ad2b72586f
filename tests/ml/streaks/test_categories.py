import numpy as np
import pytest

from skysieve_ml.streaks.categories import allowed, question_logits
from skysieve_ml.streaks.ensemble import sigmoid
from skysieve_ml.streaks.fitting import label_loss

SHARES = np.array([[0.1, 0.2, 0.3, 0.4]], np.float32)


@pytest.mark.parametrize(
    ("words", "share"),
    [("real short keep", 0.1), ("real short", 0.3), ("real", 0.6), ("ditch", 0.9), ("bogus ditch", 0.4)],
)
def test_a_partial_label_trains_the_sum_of_the_categories_it_allows(words, share, monkeypatch):
    monkeypatch.setattr("skysieve_ml.streaks.fitting._SMOOTHING", 0)
    categories = allowed(frozenset(words.split()))[None].astype(np.float32)
    assert float(label_loss(categories, np.log(SHARES))[0]) == pytest.approx(-np.log(share), abs=1e-3)


def test_the_questions_are_real_short_given_real_and_keep():
    assert sigmoid(question_logits(np.log(SHARES)))[0] == pytest.approx([0.6, 0.5, 0.1])
