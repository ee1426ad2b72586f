"""How much a model that never saw a label doubts it (after Northcutt et al. 2021, confident learning)."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit, logit

_FOLDS = 5
_NEWTON_STEPS = 12
# How strongly the model is pulled towards repeating the ensemble's score. With few labels, it does so.
_PRIOR_WEIGHT = 3.0
# Log-odds are clipped to this size, so that one wrong label on an extreme score cannot sway the fit.
_SURE = 6.0


def doubts(
    scores: NDArray[np.float32],
    embeddings: NDArray[np.int8],
    said_yes: NDArray[np.bool_],
    may_teach: NDArray[np.bool_],
    rng: Generator,
) -> NDArray[np.float64]:
    """The chance that each answer to one question is wrong.

    `scores` and `embeddings` must come from an ensemble that was not trained on these answers. A logistic
    model corrects its scores with the answers of the other folds, so that a kind of artefact which the
    ensemble misjudges, and people label alike, is not doubted.
    """
    opinion = np.clip(logit(scores.astype(float)), -_SURE, _SURE)
    looks = embeddings / np.maximum(np.linalg.norm(embeddings.astype(float), axis=1, keepdims=True), 1)
    looks = (looks - looks.mean(axis=0)) / (looks.std(axis=0) + 0.02)
    features = np.column_stack([np.ones(len(opinion)), opinion, looks])
    folds = rng.integers(_FOLDS, size=len(opinion))
    yes = np.empty(len(opinion))
    for fold in range(_FOLDS):
        teaching = may_teach & (folds != fold)
        yes[folds == fold] = expit(features[folds == fold] @ _fit(features[teaching], said_yes[teaching]))
    return np.where(said_yes, 1 - yes, yes)


def _fit(features: NDArray[np.float64], said_yes: NDArray[np.bool_]) -> NDArray[np.float64]:
    prior = np.zeros(features.shape[1])
    prior[1] = 1
    weights = np.zeros_like(prior)  # Newton's method is steady from here, and can overshoot from the prior
    for _ in range(_NEWTON_STEPS):
        yes = expit(features @ weights)
        slope = features.T @ (yes - said_yes) + _PRIOR_WEIGHT * (weights - prior)
        curvature = (features.T * yes * (1 - yes)) @ features + _PRIOR_WEIGHT * np.eye(len(prior))
        weights -= np.linalg.solve(curvature, slope)
    return weights
