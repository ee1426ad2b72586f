"""The cutouts that the paper's families learn from, and how often each is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.stats import rankdata

from skysieve_ml.contract import Split, TrainingRun
from skysieve_ml.imaging.images import unmarked
from skysieve_ml.imaging.rendering import Grey
from skysieve_ml.streaks import examples, training_data
from skysieve_ml.streaks.categories import CLASSES, WORDS, Category, allowed
from skysieve_ml.streaks.ensemble import Cascade
from skysieve_ml.streaks.examples import Tick
from skysieve_ml.streaks.families import Families
from skysieve_ml.streaks.frames import resize
from skysieve_ml.streaks.manifest import Manifest
from skysieve_ml.streaks.recipes import FAMILIES
from skysieve_ml.streaks.training_data import LabelledFrames

Flags = NDArray[np.bool_]

# Shares of the synthetic cutouts: implants of every category, and streaks like those that ZTF finds. The rest
# are simulated, and are hard on purpose.
_IMPLANT_SHARE, _TYPICAL_SHARE = 0.18, 0.14
_IMPLANTS_PER_BACKGROUND = 10
# This share of the synthetic streaks is too faint for a short schedule, which they would only make lenient.
_FAINT_SHARE = 0.1
# How often junk is drawn, beside a streak: from the plainest junk to the most like a streak.
_JUNK_CHANCES = (0.5, 3.0)
# The cutouts with one label are repeated to make up this share of the synthetic ones, but only so many times.
_LABEL_SHARE, _MAX_REPEATS = 0.1, 20
# Of the `ditch` cutouts that train kd, this share may be ones that rb or sl already stop.
_STOPPED_SHARE, _MIN_STOPPED = 0.2, 32
_AT_ONCE = 256


@dataclass(frozen=True)
class FamilyCutouts:
    """Resized cutouts. The two arrays of flags have a row for each, and a column for each family."""

    frames: Grey
    passes: Flags
    # Whether the cutout's label answers that family's question.
    answers: Flags
    # How often each cutout is drawn, relative to the others.
    chances: NDArray[np.float64]

    def of(self, families: Sequence[str]) -> "FamilyCutouts":
        """Narrow the cutouts of every family to those that answer these: for sl, only streak-like ones."""
        columns = [FAMILIES.index(family) for family in families]
        narrowed = replace(self, passes=self.passes[:, columns], answers=self.answers[:, columns])
        return narrowed.only(np.asarray(narrowed.answers.any(axis=1)))

    def only(self, chosen: Flags) -> "FamilyCutouts":
        """The other cutouts stay, since a copy would take much memory, but are neither drawn nor counted."""
        return replace(self, answers=self.answers & chosen[:, None], chances=self.chances * chosen)

    @property
    def sizes(self) -> NDArray[np.int64]:
        """For each family, how many cutouts should fail and how many should pass."""
        return np.stack([flags.sum(axis=0) for flags in self._classes], axis=1)

    @property
    def class_weights(self) -> NDArray[np.float32]:
        """Each cutout's weight for each family: the inverse of how often its class is drawn, up to 1."""
        failing, passing = (np.maximum(self.chances @ flags, 1) for flags in self._classes)
        own = np.where(self.passes, passing, failing)
        return np.asarray(self.answers * np.minimum(failing, passing) / own, np.float32)

    def accuracy(self, logits: NDArray[np.float32]) -> NDArray[np.float64]:
        right = ((logits >= 0) == self.passes) & self.answers
        return np.asarray(right.sum(axis=0) / self.answers.sum(axis=0).clip(1))

    def draw(self, count: int, rng: Generator) -> NDArray[np.intp]:
        """Places in random order, among which each cutout comes as near its due number of times as it can."""
        ends = np.cumsum(self.chances)
        marks = (np.arange(count) + rng.random()) * ends[-1] / count
        return rng.permutation(np.searchsorted(ends, marks))

    @property
    def _classes(self) -> tuple[Flags, Flags]:
        return self.answers & ~self.passes, self.answers & self.passes


def gather(
    run: TrainingRun, split: Split, count: int, rng: Generator, tick: Tick
) -> tuple[FamilyCutouts, int]:
    """A split's labels and `count` synthetic cutouts, for every family; and how many are labels."""
    labelled, backgrounds = examples.labelled_frames(run, split, count, rng, tick, _as_scored)
    data = training_data.join([labelled, *_synthetic(run, backgrounds, count, rng, tick)])
    implied = [[training_data.implies(data.allowed, word) for word in CLASSES[family]] for family in FAMILIES]
    passes, fails = np.transpose(implied, (1, 2, 0))
    chances = _chances(run, data, len(labelled), tick)
    return FamilyCutouts(data.frames, passes, passes | fails, chances).only(chances > 0), len(labelled)


def mainly_passing(task: FamilyCutouts, earlier: Families, tick: Tick) -> FamilyCutouts:
    """Every `keep`, every `ditch` that rb and sl let through, and a few that they stop."""
    chosen = task.passes[:, 0].copy()
    ditch = np.flatnonzero(task.answers[:, 0] & ~chosen)
    for chunk in np.array_split(ditch, len(ditch) // _AT_ONCE + 1):
        tick()
        votes = earlier.deciding_votes(task.frames[chunk], ("rb", "sl"))
        chosen[chunk] = (earlier.best(votes, "rb") >= 0) & (earlier.best(votes, "sl") >= 0)
    few = max(round(int(chosen[ditch].sum()) * _STOPPED_SHARE / (1 - _STOPPED_SHARE)), _MIN_STOPPED)
    chosen[ditch[~chosen[ditch]][-few:]] = True
    return task.only(chosen)


def _as_scored(images: Sequence[Grey]) -> Grey:
    return resize([unmarked(image) for image in images])


def _synthetic(
    run: TrainingRun, backgrounds: Sequence[Grey], count: int, rng: Generator, tick: Tick
) -> list[LabelledFrames]:
    def typical(among: Sequence[Grey], size: int) -> LabelledFrames:
        streaks = training_data.asteroids(among, size, rng, run.seeing_px)
        return LabelledFrames(_as_scored(streaks), np.tile(allowed(WORDS[Category.MOVING_OBJECT]), (size, 1)))

    most = _IMPLANTS_PER_BACKGROUND * len(backgrounds)
    implants, streaks = min(round(_IMPLANT_SHARE * count), most), round(_TYPICAL_SHARE * count)
    implanted_streaks = min(streaks // 2, most)
    parts = []
    for make, total in (
        (partial(training_data.implanted, backgrounds, rng=rng, fit=_as_scored), implants),
        (partial(typical, backgrounds), implanted_streaks),
        (partial(typical, []), streaks - implanted_streaks),
        (
            partial(training_data.simulated, rng=rng, fit=_as_scored, seeing_px=run.seeing_px),
            count - implants - streaks,
        ),
    ):
        for done in range(0, total, _AT_ONCE):
            tick()
            parts.append(make(min(_AT_ONCE, total - done)))
    return parts


def _chances(run: TrainingRun, data: LabelledFrames, labels: int, tick: Tick) -> NDArray[np.float64]:
    """How often to draw each cutout, of which the first `labels` are labelled and the rest synthetic.

    The current ensemble's small networks say which are hard. They give no answers to learn from.
    """
    manifest = Manifest.read(run.current)
    small = Cascade(run.current, replace(manifest, stages=manifest.stages[:2], families={}))
    scores = []
    for chunk in np.array_split(data.frames, len(data) // _AT_ONCE + 1):
        tick()
        scores.append(small.score(list(chunk), every_member=True).members)
    screen, judge = (np.concatenate([each[name] for each in scores]) for name in ("screen", "judge"))

    chances = np.ones(len(data))
    junk = training_data.implies(data.allowed, "ditch")
    chances[junk] = np.interp(rankdata(screen[junk]), (1, max(junk.sum(), 2)), _JUNK_CHANCES)
    streaks = labels + np.flatnonzero(~junk[labels:])
    chances[streaks[np.argsort(judge[streaks])[: int(_FAINT_SHARE * len(streaks))]]] = 0
    _, label, sizes = np.unique(data.allowed[:labels], axis=0, return_inverse=True, return_counts=True)
    chances[:labels] *= np.clip(_LABEL_SHARE * (len(data) - labels) / sizes, 1, _MAX_REPEATS)[label.ravel()]
    return chances
