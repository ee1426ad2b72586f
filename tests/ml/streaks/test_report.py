import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysieve_ml.metrics import Paired, area_under_roc, roc_curve
from skysieve_ml.streaks import report
from skysieve_ml.streaks.calibration import calibrate

SCORES = st.lists(st.integers(0, 9), min_size=1, max_size=20).map(np.float32)


@given(SCORES, SCORES)
def test_a_roc_curve_encloses_the_area_under_it(positives, negatives):
    x, y = np.transpose(roc_curve(positives, negatives))
    assert (x[0], y[0], x[-1], y[-1]) == (0, 0, 1, 1)
    wins = np.mean(0.5 + 0.5 * np.sign(positives[:, None] - negatives))
    assert [np.trapezoid(y, x), area_under_roc(positives, negatives)] == pytest.approx([wins] * 2, abs=1e-4)


def test_the_overlap_counts_each_cutout_once():
    scores = {"rb": np.float32([0.9, 0.9, 0.1, 0.9]), "sl": np.float32([0.9, 0.1, 0.1, 0.5])}
    rows = report.overlap("", scores, {"rb": 0.5, "sl": 0.5})["rows"]
    assert [row[:2] for row in rows] == [["rb + sl", 2], ["rb", 1], ["sl", 0], ["none", 1]]


def test_changes_are_sorted_by_label_and_direction():
    passed = Paired(np.bool_([0, 1, 0, 1, 1]), np.bool_([1, 0, 1, 0, 1]))
    galleries = report.changes(
        [5, 6, 7, 8, 9], np.bool_([1, 1, 0, 0, 1]), passed, np.float32(passed.challenger)
    )
    shown = {each["title"].partition(":")[0]: [item["id"] for item in each["items"]] for each in galleries}
    assert shown == {"Newly found": [5], "Newly missed": [6], "Newly passed": [7], "Newly stopped": [8]}


@pytest.mark.parametrize(("previous", "expected"), [(0.1, 0.21), (0.25, 0.25), (0.8, 0.285)])
def test_a_threshold_falls_only_for_more_than_sampling_noise(previous, expected):
    scores = np.minimum(np.arange(10_000, dtype=np.float32) / 400, 1)
    questions, members = dict.fromkeys(("rb", "sl", "kd"), scores), dict.fromkeys(("screen", "judge"), scores)
    assert calibrate(questions, members, 0.99, previous).thresholds["kd"] == pytest.approx(expected, abs=0.01)


def test_a_target_of_nearly_all_streaks_keeps_the_threshold_at_even_odds_or_below():
    scores = np.full(1000, 0.8, np.float32)
    questions, members = dict.fromkeys(("rb", "sl", "kd"), scores), dict.fromkeys(("screen", "judge"), scores)
    thresholds = [calibrate(questions, members, keep).thresholds["kd"] for keep in (0.99, 0.9)]
    assert thresholds == pytest.approx([0.5, 0.8])
