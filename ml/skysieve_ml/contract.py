"""What scoring and training take and return, whatever the kind of item."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from skysieve_ml.classes import Classes

Split = Literal["train", "validation", "test"]

# Called with the share done (0 to 1) and what is under way. It raises to cancel, so call it often.
Progress = Callable[[float, str], None]


class Unreadable(ValueError):
    """The bytes are not an item that can be scored. The message is for the user."""


class CannotTrain(ValueError):
    """The run cannot be made as asked. The message is for the user."""


@dataclass(frozen=True)
class Scores:
    """An ensemble's verdicts on a batch, with one entry per item in every array."""

    # Each question's score, from the last stage of the cascade that ran.
    questions: Mapping[str, NDArray[np.float32]]
    # Each network's own score, NaN where it was skipped.
    members: Mapping[str, NDArray[np.float32]]
    # The final verdict as one number that orders the items. It is 0.5 or more exactly where `passed` is true.
    verdict: NDArray[np.float32]
    passed: NDArray[np.bool_]
    # A few bytes per item; look-alikes have a high cosine similarity.
    embedding: NDArray[np.int8]


class Scorer(Protocol):
    """A loaded ensemble. It may be called from several threads."""

    @property
    def thresholds(self) -> Mapping[str, float]:
        """The score that each question must reach."""

    def score(self, items: Sequence[Any], *, every_member: bool = False) -> Scores:
        """Score decoded items; `every_member` runs what the cascade would skip."""


@dataclass(frozen=True)
class Example:
    """A stored item, read only when it is needed."""

    id: int
    read: Callable[[], bytes]
    split: Split
    # The agreed label with all that it implies; empty when unlabelled.
    words: frozenset[str] = frozenset()
    # True when no one has labelled the item, and its words come from its label set.
    presumed: bool = False


@dataclass(frozen=True)
class TrainingRun:
    recipe: str
    # The folder of the ensemble to beat, which does not exist before a project's first, and an empty one
    # for the challenger.
    current: Path
    out: Path
    labelled: Sequence[Example]
    # A random sample of the installation's own items, labelled or not, with none from the test split.
    sample: Sequence[Example]
    seed: int
    # The share of true objects that the thresholds must keep.
    completeness: float = 0.99
    # Scales the number of steps and the size of the simulated sets.
    effort: float = 1.0
    # A folder that is kept between attempts at a run, so that it can resume. Without one, it starts afresh.
    checkpoints: Path | None = None
    # Retrain only these parts of the current ensemble; empty for all of it.
    families: tuple[str, ...] = ()
    # A folder of models that were trained elsewhere, to take in place of training.
    imported: Path | None = None
    # Turns an example's bytes into what the scorer takes, where that depends on the project.
    decode: Callable[[bytes], Any] | None = None
    # The width of a star in the project's images, in their own pixels, which simulated ones then follow.
    seeing_px: float | None = None
    # The project's own classes, where the ensemble is to predict those.
    classes: "Classes | None" = None


@dataclass(frozen=True)
class Outcome:
    """Whether the challenger should replace the current ensemble, and the evidence."""

    promote: bool
    reason: str
    # Measure -> (current, challenger), as shares from 0 to 1.
    comparison: Mapping[str, tuple[float, float]]
    # Whatever else the report page shows; JSON-serialisable.
    details: Mapping[str, Any] = field(default_factory=dict)
