import numpy as np
import pytest

from skysieve_ml.metrics import Paired, area_under_roc
from skysieve_ml.promotion import Evidence, objection


def paired(size, *, both, lost=0, gained=0) -> Paired:
    counts = [both, lost, gained, size - both - lost - gained]
    return Paired(
        np.repeat([True, True, False, False], counts), np.repeat([True, False, True, False], counts)
    )


def evidence(**changes) -> Evidence:
    same = {
        "found": paired(3000, both=2970),
        "sample_passed": paired(3000, both=30),
        "validation_right": paired(0, both=0),
    }
    return Evidence(**same | changes)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"found": paired(400, both=392, lost=4, gained=1)},
        {"found": paired(3000, both=2850, lost=120), "conceded": 0.04},
        {"sample_passed": paired(400, both=0, gained=2)},
        {"sample_passed": paired(3000, both=30, gained=60), "found": paired(3000, both=2900, gained=70)},
        {"validation_right": paired(27, both=25, lost=2)},
    ],
    ids=["same", "noise", "lower target", "two more", "finds more", "two labels"],
)
def test_a_challenger_is_promoted_without_clear_evidence_against_it(changes):
    assert objection(evidence(**changes)) is None


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"found": paired(3000, both=2930, lost=40, gained=8)}, "finds fewer"),
        ({"sample_passed": paired(3000, both=30, gained=40)}, "twice as much"),
        (
            {
                "sample_passed": paired(3000, both=30, gained=2970),
                "found": paired(3000, both=2970, gained=30),
            },
            "most of",
        ),
        (
            {
                "sample_passed": paired(3000, both=9, gained=48),
                "found": paired(3000, both=2976, gained=20),
                "wanted": 0.99,
            },
            "finds enough",
        ),
        ({"validation_right": paired(27, both=20, lost=6)}, "validation"),
    ],
)
def test_a_worse_challenger_is_refused_with_the_reason(changes, reason):
    assert reason in objection(evidence(**changes))


def test_the_area_under_the_roc_curve_counts_ties_as_half():
    assert area_under_roc(np.array([0.9, 0.5]), np.array([0.5, 0.1])) == 0.875
