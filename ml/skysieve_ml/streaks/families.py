"""The paper's vote: a question passes when any member of its family does."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.streaks.runtime import Network

# A member passes a cutout at this score, which is a logit of 0.
THRESHOLD = 0.5

# Logits by member, NaN where it was skipped.
Votes = dict[str, NDArray[np.float32]]


class Families:
    """Networks by family, each loaded when it is first needed. May be called from several threads."""

    def __init__(self, folder: Path, members: Mapping[str, Sequence[str]]) -> None:
        self.members, self._folder = members, folder
        self._networks: dict[str, Network] = {}
        self._loading = threading.Lock()

    def every_vote(self, frames: Grey) -> Votes:
        return {name: self._run(name, frames) for names in self.members.values() for name in names}

    def deciding_votes(self, frames: Grey, families: Sequence[str]) -> Votes:
        """Run only as many members as are needed to tell whether every family passes each frame."""
        votes = {name: np.full(len(frames), np.nan, np.float32) for f in families for name in self.members[f]}
        for family in families:
            votes[self.members[family][0]] = self._run(self.members[family][0], frames)
        # The most doubtful family goes first, since one failure settles the verdict.
        order = np.argsort([self.best(votes, family) for family in families], axis=0)
        alive = np.ones(len(frames), bool)
        for turn in order:
            for place, family in enumerate(families):
                failing = alive & (turn == place) & (self.best(votes, family) < 0)
                for name in self.members[family][1:]:
                    votes[name][failing] = self._run(name, frames[failing])
                    failing &= votes[name] < 0
                alive &= ~failing
        return votes

    def best(self, votes: Votes, family: str) -> NDArray[np.float32]:
        """The highest logit among those of the family's members that ran."""
        best: NDArray[np.float32] = np.fmax.reduce([votes[name] for name in self.members[family]])
        return best

    def _run(self, name: str, frames: Grey) -> NDArray[np.float32]:
        if not len(frames):
            return np.zeros(0, np.float32)
        with self._loading:
            if name not in self._networks:
                self._networks[name] = Network(self._folder / f"{name}.onnx", batch=2)
        return self._networks[name].run(frames)[0][:, 0]
