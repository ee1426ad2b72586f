"""Setting a cascade's thresholds and gates from streaks that it must find."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.streaks.categories import QUESTIONS
from skysieve_ml.streaks.ensemble import Cascade
from skysieve_ml.streaks.families import THRESHOLD
from skysieve_ml.streaks.manifest import Manifest, Stage

FAST_STAGES = (
    Stage("screen", "screen", (0,)),
    # Flipping a cutout moves its log-odds by about 1. This score is 4 above the highest threshold in log-
    # odds, so flips cannot change the verdict.
    Stage("judge", "judge", (0,), sure=0.998),
    # Four other views settle nearly as much as all eight would, in half the time.
    Stage("judge_flipped", "judge", (1, 2, 4, 7)),
)
# The share of passing streaks that each gate may stop; together they stay under 0.2%.
_GATE_LOSS = {"screen": 0.001, "judge": 0.0005}
# The 95% one-sided error of a completeness of 99%, measured on 3,000 streaks.
_SAMPLING_NOISE = 0.003
# A threshold below this range passes too much to be of use, and one above it loses faint real streaks.
_THRESHOLD_RANGE = (0.02, 0.9)
# The streaks that set a threshold are like those that ZTF finds. Whoever wants nearly all of those wants the
# fainter ones too, and the networks give them little more than even odds.
_NEARLY_ALL, _EVEN_ODDS = 0.99, 0.5
# A gate is at most this share of the threshold, since few streaks show how low a real one can score.
_GATE_CEILING = {"screen": 0.12, "judge": 0.4}
# Only streaks among this lowest share of a stage's scores are ever near its gate.
_DOUBTFUL = 0.05


def uncalibrated(folder: Path) -> Cascade:
    """The networks in a folder as a cascade that stops nothing."""
    return Cascade(folder, Manifest("fast", FAST_STAGES, dict.fromkeys(QUESTIONS, 0.5), 0.0))


def calibrate(
    questions: Mapping[str, NDArray[np.float32]],
    members: Mapping[str, NDArray[np.float32]],
    keep: float,
    previous: float = 0.0,
) -> Manifest:
    """Thresholds and gates that keep the share `keep` of streaks, given every member's scores on them.

    The threshold goes below the `previous` one only as far as a shortfall is more than sampling noise.
    """
    missed = max(1 - keep - sum(_GATE_LOSS.values()), 0)
    exact, lenient = (_low_quantile(questions["kd"], share) for share in (missed, missed + _SAMPLING_NOISE))
    kd = float(np.clip(np.clip(previous, exact, lenient), *_THRESHOLD_RANGE))
    kd = min(kd, _EVEN_ODDS) if keep >= _NEARLY_ALL else kd
    passing = questions["kd"] >= kd
    if not passing.any():
        return Manifest("fast", FAST_STAGES, dict.fromkeys(QUESTIONS, kd), keep)
    # Neither rb nor sl can be below kd, so their thresholds are set as high as they can be (up to 0.5)
    # without losing a streak that kd passes.
    thresholds = {name: max(min(float(questions[name][passing].min()), 0.5), kd) for name in ("rb", "sl")}
    stages = [gated(stage, members[stage.name][passing], kd) for stage in FAST_STAGES[:-1]]
    return Manifest("fast", (*stages, FAST_STAGES[-1]), {**thresholds, "kd": kd}, keep)


def gate_families(folder: Path, streaks: Sequence[Grey]) -> Manifest:
    """A `paper` ensemble's manifest, with gates that keep nearly all the streaks that its families pass."""
    manifest = Manifest.read(folder)
    scores = Cascade(folder, replace(manifest, families={})).score(streaks, every_member=True).members
    # The families are slow, so they are asked only about the streaks that could set a gate.
    lowest = [scores[stage.name] < _low_quantile(scores[stage.name], _DOUBTFUL) for stage in manifest.stages]
    doubtful, passing = np.flatnonzero(np.any(lowest, axis=0)), np.ones(len(streaks), bool)
    passing[doubtful] = (
        Cascade(folder, manifest).score([streaks[place] for place in doubtful.tolist()]).passed
    )
    stages = (gated(stage, scores[stage.name][passing], THRESHOLD) for stage in manifest.stages)
    return replace(manifest, stages=tuple(stages))


def gated(stage: Stage, scores: NDArray[np.float32], threshold: float) -> Stage:
    """The stage with a gate that lets through nearly all the streaks to which it gave these scores."""
    ceiling = _GATE_CEILING[stage.name] * threshold
    return replace(stage, gate=min(_low_quantile(scores, _GATE_LOSS[stage.name]), ceiling))


def _low_quantile(scores: NDArray[np.float32], share: float) -> float:
    return float(np.quantile(scores, share, method="lower"))
