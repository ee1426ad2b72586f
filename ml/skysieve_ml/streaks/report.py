"""What an ensemble's report shows, as data: charts, tables and galleries that a page can draw."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.metrics import Paired, roc_curve

Part = dict[str, Any]
Flags = NDArray[np.bool_]
Numbers = NDArray[np.float32]

_SHOWN = 24
# The part of a ROC curve that is enlarged.
_CORNER = {"x_range": [0, 0.05], "y_range": [0.9, 1]}
_CURVES = {
    "loss": "Training loss",
    "accuracy": "Training accuracy",
    "validation_accuracy": "Validation accuracy",
}


def with_training(training: Mapping[str, Any], comparing: Mapping[str, Any]) -> dict[str, Any]:
    """The details of a comparison, with those of the training before it drawn as curves and tables."""
    details, charts, tables = {**training, **comparing}, [], []
    if "loss" in training:
        steps = np.linspace(0, training["steps"], len(training["loss"]) + 1)[1:].tolist()
        lines = {"judge and screen": list(zip(steps, training["loss"], strict=True))}
        charts.append({"title": "Training loss", "x": "step", "y": "loss", "lines": lines})
    for family, (key, title) in product(training.get("class_sizes", ()), _CURVES.items()):
        lines = {
            name: list(enumerate(history[key], 1))
            for name, history in training["histories"].items()
            if name.startswith(f"{family}_")
        }
        charts.append({"title": f"{title}: {family}", "x": "epoch", "y": title.lower(), "lines": lines})
    if sizes := training.get("class_sizes"):
        rows = [[family, size["pass"], size["fail"]] for family, size in sizes.items()]
        tables.append({"title": "Cutouts trained on", "columns": ["", "To pass", "To fail"], "rows": rows})
    if thresholds := training.get("member_thresholds"):
        rows = [
            [
                name,
                f"{max(history['validation_accuracy']):.1%}",
                f"{thresholds[name]:.1f}" if name in thresholds else "no vote: it has not learnt",
            ]
            for name, history in training["histories"].items()
        ]
        columns = ["", "Best validation accuracy", "Passes from these log-odds"]
        tables.append({"title": "Members", "columns": columns, "rows": rows})
    if imported := training.get("imported"):
        tables.append({"title": "Imported models", "columns": ["", "Files"], "rows": list(imported.items())})
    facts = {**training.get("schedule", {}), **{k: v for k, v in training.items() if isinstance(v, int)}}
    return details | {
        "charts": details["charts"] + charts,
        "tables": details["tables"] + tables,
        "facts": {name.replace("_", " "): value for name, value in facts.items()},
    }


def roc_charts(title: str, curves: Mapping[str, tuple[Numbers, Flags]]) -> list[Part]:
    """The whole curve and its corner, from scores and which should pass. A curve needs both classes."""
    lines = {
        name: roc_curve(scores[passes], scores[~passes])
        for name, (scores, passes) in curves.items()
        if passes.any() and not passes.all()
    }
    chart = {"title": title, "x": "share of others passed", "y": "share found", "lines": lines}
    whole = chart | {"x_range": [0, 1], "y_range": [0, 1]}
    return [whole, chart | _CORNER | {"title": f"{title}: the corner"}] if lines else []


def confusion(title: str, keep: Flags, passed: Mapping[str, Flags]) -> Part:
    """The confusion matrices of several classifiers on the same cutouts, one under another."""
    rows = [
        [name if word == "keep" else "", word, int((flags & truth).sum()), int((~flags & truth).sum())]
        for name, flags in passed.items()
        for word, truth in (("keep", keep), ("ditch", ~keep))
    ]
    return {"title": title, "columns": ["", "Label", "Passed", "Stopped"], "rows": rows}


def overlap(title: str, scores: Mapping[str, Numbers], thresholds: Mapping[str, float]) -> Part:
    """How many cutouts pass each combination of questions, and no other."""
    reached = np.array([scores[question] >= level for question, level in thresholds.items()]).T
    rows = []
    for pattern in product((True, False), repeat=len(thresholds)):
        count = int((reached == pattern).all(axis=1).sum())
        name = " + ".join(question for question, passes in zip(thresholds, pattern, strict=True) if passes)
        rows.append([name or "none", count, f"{count / max(len(reached), 1):.2%}"])
    return {"title": title, "columns": ["Passes just", "Cutouts", "Share"], "rows": rows}


def gallery(title: str, ids: Sequence[int], chosen: Flags, verdicts: Numbers) -> Part:
    """The chosen cutouts, those furthest from the threshold first."""
    places = np.flatnonzero(chosen)
    places = places[np.argsort(-np.abs(verdicts[places] - 0.5), kind="stable")][:_SHOWN].tolist()
    items = [{"id": ids[place], "note": f"{verdicts[place]:.3f}"} for place in places]
    return {"title": title, "count": int(chosen.sum()), "items": items}


def changes(ids: Sequence[int], keep: Flags, passed: Paired, verdicts: Numbers) -> list[Part]:
    """What the challenger decides otherwise than its parent did."""
    gained, lost = passed.challenger & ~passed.current, passed.current & ~passed.challenger
    groups = {
        "Newly found: labelled keep": gained & keep,
        "Newly missed: labelled keep": lost & keep,
        "Newly passed: labelled ditch, or unlabelled": gained & ~keep,
        "Newly stopped: labelled ditch, or unlabelled": lost & ~keep,
    }
    return [gallery(title, ids, chosen, verdicts) for title, chosen in groups.items()]
