"""What a retrain measured, and whether its version replaces the current one: it does, unless it is worse."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.classes import Chances, Classes, Targets
from skysieve_ml.contract import Outcome
from skysieve_ml.metrics import Paired
from skysieve_ml.pictures.classifier import FOLDS
from skysieve_ml.pictures.manifest import Manifest
from skysieve_ml.promotion import clearly_fewer, clearly_more
from skysieve_ml.rates import share_of, share_text

MEASURE = "Right, by cross-validation"

_CONFIDENCES = (0.95, 0.9, 0.8, 0.6, 0.0)
# A class with fewer labels than this is named as needing more.
_FEW = 10
_GALLERY = 24


class CurvePoint(NamedTuple):
    """A network that was trained on only this many labels, and whether it was right on some of the others."""

    labels: int
    rows: NDArray[np.intp]
    right: NDArray[np.bool_]


@dataclass(frozen=True)
class Evidence:
    # The items that were trained on, their labels, and their chances by the network that left each out.
    ids: Sequence[int]
    targets: Targets
    held_out: Chances
    # The same chances by the current version, if there is one with networks.
    current: Chances | None
    curve: Sequence[CurvePoint]
    # The test split, which is reported on and decides nothing.
    test_targets: Targets
    test_chances: Chances


def judge(manifest: Manifest, evidence: Evidence) -> Outcome:
    classes = manifest.classes
    right = classes.are_right(evidence.targets, evidence.held_out)
    advice = _advice(classes, evidence, right)
    details: dict[str, Any] = {
        "accuracy": {
            "hits": int(right.sum()),
            "total": len(right),
            **share_of(int(right.sum()), len(right))._asdict(),
        },
        "advice": advice,
        "facts": manifest.framing.describe() | {"same class when": manifest.symmetry.describe()},
        "charts": [_curve(evidence, right)],
        "tables": _tables(classes, evidence, right),
        "sample_sizes": {MEASURE: len(right)},
    }
    reason = f"By cross-validation it is right on {share_text(int(right.sum()), len(right))}"
    if evidence.current is None:
        return Outcome(True, f"{reason}. {advice}", {}, details)
    paired = Paired(classes.are_right(evidence.targets, evidence.current), right)
    details["galleries"] = _changes(classes, evidence, paired)
    reason += f", against the current version's {paired.shares[0]:.1%}. {advice}"
    return Outcome(not clearly_fewer(paired), reason, {MEASURE: paired.shares}, details)


def _advice(classes: Classes, evidence: Evidence, right: NDArray[np.bool_]) -> str:
    """Whether more labels would help, from what the last tripling of them gained."""
    counts = zip(classes.names, (evidence.targets == 1).sum(axis=0), strict=True)
    few = [f"{name} ({count})" for name, count in counts if count < _FEW]
    scarce = f" These classes have few labels: {', '.join(few)}." if few else ""
    if not evidence.curve:
        return f"There are too few labels for a learning curve, so more will help.{scarce}"
    third = evidence.curve[-1]
    paired = Paired(third.right, right[third.rows])
    gain = f"{100 * paired.change:+.1f} ± {196 * paired.standard_error:.1f} points"
    if clearly_more(paired):
        return f"More labels are likely to help: the last two thirds of them gave {gain}.{scarce}"
    return f"The last two thirds of the labels gave no clear gain ({gain}).{scarce}"


def _curve(evidence: Evidence, right: NDArray[np.bool_]) -> dict[str, Any]:
    points = [(point.labels, point.right) for point in evidence.curve]
    points.append((round(len(right) * (FOLDS - 1) / FOLDS), right))
    estimates = [(labels, share_of(int(hits.sum()), len(hits))) for labels, hits in points]
    names = "accuracy", "95% interval, from", "95% interval, to"
    lines = {name: [[x, round(100 * y[place], 1)] for x, y in estimates] for place, name in enumerate(names)}
    axes = {"x": "Labels that one network was trained on", "y": "Right on labels that it never saw (%)"}
    return {"title": "Learning curve", "lines": lines, "dots": True, "x_range": [0, len(right)], **axes}


def _tables(classes: Classes, evidence: Evidence, right: NDArray[np.bool_]) -> list[dict[str, Any]]:
    predicted = classes.predicted(evidence.held_out)
    confidence = classes.chance_of(predicted.astype(np.float32), evidence.held_out)
    on_tests = classes.are_right(evidence.test_targets, evidence.test_chances)
    by_class = zip(classes.names, evidence.targets.T, predicted.T, strict=True)
    return [
        {
            "title": "Accuracy",
            "columns": ["On", "Right"],
            "rows": [
                ["the labels, each by the network that left it out", _share(right)],
                ["the test split, by all the networks together", _share(on_tests)],
            ],
        },
        {
            "title": "By confidence, in cross-validation",
            "columns": ["At least", "Share of pictures", "Right"],
            "rows": [
                [f"{least:.2f}", f"{(confidence >= least).mean():.0%}", _share(right[confidence >= least])]
                for least in _CONFIDENCES
            ],
        },
        {
            "title": "By class, in cross-validation",
            "columns": ["Class", "Found", "Right when predicted"],
            "rows": [
                [name, _share(said[has == 1]), _share(has[said & ~np.isnan(has)] == 1)]
                for name, has, said in by_class
            ],
        },
    ]


def _changes(classes: Classes, evidence: Evidence, paired: Paired) -> list[dict[str, Any]]:
    spelled = classes.spelled(evidence.held_out)
    changes = {
        "Now right": paired.challenger & ~paired.current,
        "Now wrong": paired.current & ~paired.challenger,
    }
    return [
        {
            "title": title,
            "count": int(changed.sum()),
            "items": [
                {"id": evidence.ids[row], "note": spelled[row]} for row in np.flatnonzero(changed)[:_GALLERY]
            ],
        }
        for title, changed in changes.items()
    ]


def _share(hits: NDArray[np.bool_]) -> str:
    return share_text(int(hits.sum()), len(hits)) if len(hits) else "none to count"
