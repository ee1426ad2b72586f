"""What looks like what, from fixed descriptions and before any network has been trained."""

import numpy as np
from numpy.typing import NDArray

# Standardised features are clipped to this many standard deviations, which is the end of the 8-bit range.
_FURTHEST = 4
_RIDGE = 0.5


def embedded(features: NDArray[np.floating]) -> NDArray[np.int8]:
    """Each feature as its distance from these items' mean, so that a cosine compares what sets them apart."""
    centred = features - features.mean(axis=0, dtype=np.float32)
    spread = centred.std(axis=0)
    standard = centred / (spread + 0.1 * spread.mean() + 1e-9)
    return np.asarray(np.rint(standard.clip(-_FURTHEST, _FURTHEST) * 127 / _FURTHEST), np.int8)


def likeness_to(wanted: NDArray[np.bool_], embeddings: NDArray[np.int8]) -> NDArray[np.float64]:
    """How far each item leans the way in which the wanted ones differ from all: Fisher's discriminant."""
    vectors = embeddings - embeddings.mean(axis=0)
    covariance = vectors.T @ vectors / len(vectors)
    ridge = (_RIDGE * np.diag(covariance).mean() + 1e-9) * np.eye(len(covariance))
    leaning: NDArray[np.float64] = vectors @ np.linalg.solve(covariance + ridge, vectors[wanted].mean(axis=0))
    return leaning
