"""The four categories that a scanner can put a cutout in, which the `fast` networks tell apart."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Category(IntEnum):
    MOVING_OBJECT = 0
    SHORT_ARTEFACT = 1
    LONG_TRAIL = 2
    NO_STREAK = 3


WORDS = {
    Category.MOVING_OBJECT: frozenset({"real", "short", "keep"}),
    Category.SHORT_ARTEFACT: frozenset({"real", "short", "ditch"}),
    Category.LONG_TRAIL: frozenset({"real", "long", "ditch"}),
    Category.NO_STREAK: frozenset({"bogus", "ditch"}),
}
QUESTIONS = ("rb", "sl", "kd")
# The word that each of the paper's families should pass, and the word that it should fail.
CLASSES = {"rb": ("real", "bogus"), "sl": ("short", "long"), "kd": ("keep", "ditch"), "os": ("keep", "ditch")}


def allowed(words: frozenset[str]) -> NDArray[np.bool_]:
    """Which categories a label leaves possible: `ditch` alone allows three."""
    return np.array([words <= WORDS[category] for category in Category])


def question_logits(category_logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """Log-odds of rb = P(real), sl = P(short given real) and kd = P(keep), a column each."""
    moving, artefact, trail, nothing = category_logits.T
    short = np.logaddexp(moving, artefact)
    ditch = np.logaddexp(np.logaddexp(artefact, trail), nothing)
    return np.stack([np.logaddexp(short, trail) - nothing, short - trail, moving - ditch], axis=1)
