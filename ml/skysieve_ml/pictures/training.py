"""A retrain: choose a framing and symmetries, train a network for each fold, and compare.

A project starts with too few labels to set any aside. So the version is its own cross-validation: every label
outside the test split trains all of the networks but one, and that one's opinion of it measures the version.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from skysieve_ml.classes import Chances, Classes, Targets
from skysieve_ml.contract import CannotTrain, Example, Outcome, Progress, TrainingRun
from skysieve_ml.pictures import report
from skysieve_ml.pictures.choosing import choose_framing, choose_symmetry, cut_every_way
from skysieve_ml.pictures.classifier import FOLDS, Classifier, fold_of
from skysieve_ml.pictures.export import to_onnx
from skysieve_ml.pictures.fitting import Fitter, balancing_weights, steps_for
from skysieve_ml.pictures.framing import SIDE_PX, Frames, Framing, Pixels, usual_planes
from skysieve_ml.pictures.manifest import GRAPH_NAME, Manifest
from skysieve_ml.pictures.reading import decode
from skysieve_ml.pictures.symmetry import Symmetry
from skysieve_ml.progress import during

# The most planes, over all pictures, that are trained on (1 GB of frames), and that the choices are made on.
_MOST_PLANES, _MOST_PLANES_TO_CHOOSE = 60_000, 1500
# The most labelled pictures, and pictures at random, that the choices are made on.
_MOST_TO_CHOOSE, _SAMPLE_TO_CHOOSE = 800, 400
# The learning curve's other points, as shares of one network's labels, and the fewest that make a point.
_CURVE_SHARES, _FEWEST_FOR_CURVE = (1 / 9, 1 / 3), 10
_TEMPERATURES = (0.7, 5.0)
_CHUNK = 128


class _Lessons(NamedTuple):
    frames: Frames
    targets: Targets
    folds: NDArray[np.intp]


def train(run: TrainingRun, progress: Progress) -> Outcome:
    if not (classes := run.classes):
        raise CannotTrain("There are no classes to learn.")
    rng = np.random.default_rng(run.seed)
    examples = [example for example in run.labelled if example.split != "test"]
    tests = [example for example in run.labelled if example.split == "test"]
    _refuse_unless_classes_differ(classes, examples, tests)

    framing, symmetry = _choose(classes, examples, run.sample, rng, during(progress, 0.0, 0.08))
    examples = _at_most(_MOST_PLANES // framing.planes, classes, examples, rng)
    lessons = _read(classes, examples, framing, during(progress, 0.08, 0.1))
    fitter = Fitter(symmetry, framing.planes, classes)
    graph, logits = _train_folds(fitter, lessons, run.effort, rng, during(progress, 0.1, 0.8))
    temperature = _temperature(classes, lessons.targets, logits)
    (run.out / GRAPH_NAME).write_bytes(graph)
    manifest = Manifest(classes=classes, framing=framing, symmetry=symmetry, temperature=temperature)
    manifest.write(run.out)

    curve = _learning_curve(fitter, classes, lessons, run.effort, rng, during(progress, 0.8, 0.97))
    progress(0.97, "Comparing")
    challenger = Classifier(run.out)
    on_tests = [challenger.chances(chunk) for chunk in _decoded(tests)]
    evidence = report.Evidence(
        ids=[example.id for example in examples],
        targets=lessons.targets,
        held_out=classes.chances(logits / np.float32(temperature)),
        current=_held_out_by(Classifier(run.current), classes, examples) if run.current.exists() else None,
        curve=curve,
        test_targets=_targets(classes, tests),
        test_chances=np.concatenate(on_tests) if tests else _targets(classes, tests),
    )
    return report.judge(manifest, evidence)


def _refuse_unless_classes_differ(
    classes: Classes, examples: Sequence[Example], tests: Sequence[Example]
) -> None:
    targets = _targets(classes, examples)
    if ((targets == 1).any(axis=0) & (targets == 0).any(axis=0)).any():
        return
    aside = f" ({len(tests):,} more are in the test split, which is never trained on)" if tests else ""
    if not examples:
        raise CannotTrain(f"There are no labels to train on{aside}. Label some more.")
    given = " and ".join(name for name, has in zip(classes.names, targets.T == 1, strict=True) if has.any())
    raise CannotTrain(
        f"All {len(examples):,} labels say {given or 'no class'}{aside}, so there is nothing to tell apart. "
        "Label some pictures of another class. A campaign can already find more that look like these."
    )


def _targets(classes: Classes, examples: Sequence[Example]) -> Targets:
    return classes.targets([example.words for example in examples])


def _decoded(examples: Sequence[Example]) -> Iterator[list[Pixels]]:
    for start in range(0, len(examples), _CHUNK):
        yield [decode(example.read()) for example in examples[start : start + _CHUNK]]


def _at_most(count: int, classes: Classes, examples: list[Example], rng: Generator) -> list[Example]:
    """Where some must be left out, those of rare classes are the likeliest to stay."""
    if len(examples) <= count:
        return examples
    weights = balancing_weights(_targets(classes, examples))
    return [examples[place] for place in np.sort(rng.choice(len(examples), count, False, weights))]


def _choose(
    classes: Classes, examples: list[Example], sample: Sequence[Example], rng: Generator, progress: Progress
) -> tuple[Framing, Symmetry]:
    progress(0.0, "Reading the pictures")
    shapes = np.array([decode(each.read()).shape for each in _at_most(100, classes, examples, rng)])
    planes = usual_planes(shapes[:, 2].tolist())
    examples = _at_most(min(_MOST_TO_CHOOSE, _MOST_PLANES_TO_CHOOSE // planes), classes, examples, rng)
    pictures = (decode(example.read()) for example in (*examples, *sample[:_SAMPLE_TO_CHOOSE]))
    cuts = cut_every_way(pictures, planes, float(np.median(shapes[:, :2].min(axis=1))))
    targets = np.nan_to_num(_targets(classes, examples))
    framing = choose_framing(cuts, targets, progress)
    return framing, choose_symmetry(framing.finish(cuts[framing.crop][: len(examples)]), targets, progress)


def _read(classes: Classes, examples: Sequence[Example], framing: Framing, progress: Progress) -> _Lessons:
    frames, folds = np.empty((len(examples), SIDE_PX, SIDE_PX, framing.planes), np.float32), list[int]()
    for pictures in _decoded(examples):
        progress(len(folds) / len(examples), "Reading the pictures")
        frames[len(folds) : len(folds) + len(pictures)] = framing.frames(pictures)
        folds += map(fold_of, pictures)
    return _Lessons(frames, _targets(classes, examples), np.array(folds))


def _train_folds(
    fitter: Fitter, lessons: _Lessons, effort: float, rng: Generator, progress: Progress
) -> tuple[bytes, NDArray[np.float32]]:
    """The networks as a graph, and each label's logits by the network that left it out."""
    frames, targets, folds = lessons
    networks, features, logits = [], [], np.zeros_like(targets)
    described = frames[rng.permutation(len(frames))[:1000]]
    for fold in range(FOLDS):
        left_out = folds == fold
        # Two or three labels can all fall in one fold, whose network then has to learn from them.
        rows = np.flatnonzero(~left_out | left_out.all())
        stage = during(progress, fold / FOLDS, (fold + 1) / FOLDS, f"Training network {fold + 1} of {FOLDS}")
        networks.append(fitter.fit(frames, targets, rows, steps_for(len(rows), effort), rng, stage))
        features.append(fitter.look(described)[1])
        if len(rows) < len(frames):
            logits[left_out] = fitter.look(frames[left_out])[0]
    return to_onnx(networks, np.hstack(features)), logits


def _temperature(classes: Classes, targets: Targets, logits: NDArray[np.float32]) -> float:
    """The one that makes the held-out labels likeliest (Guo et al. 2017)."""

    def surprise(temperature: float) -> float:
        return float(-np.log(classes.chance_of(targets, classes.chances(logits / temperature)) + 1e-6).mean())

    return float(minimize_scalar(surprise, bounds=_TEMPERATURES).x)


def _learning_curve(
    fitter: Fitter, classes: Classes, lessons: _Lessons, effort: float, rng: Generator, progress: Progress
) -> list[report.CurvePoint]:
    """Networks that are trained on fewer labels, each tried on the labels that it did not get."""
    order, points = rng.permutation(len(lessons.frames)), list[report.CurvePoint]()
    for share in _CURVE_SHARES:
        count = round(share * len(order) * (FOLDS - 1) / FOLDS)
        if count >= _FEWEST_FOR_CURVE:
            stage = during(progress, len(points) / 2, (len(points) + 1) / 2, "Measuring the learning curve")
            fitter.fit(lessons.frames, lessons.targets, order[:count], steps_for(count, effort), rng, stage)
            rows = order[count:][:3000]
            chances = classes.chances(fitter.look(lessons.frames[rows])[0])
            points.append(report.CurvePoint(count, rows, classes.are_right(lessons.targets[rows], chances)))
    return points


def _held_out_by(current: Classifier, classes: Classes, examples: Sequence[Example]) -> Chances:
    """In the columns of today's classes, which may be more than the current version has."""
    chances = np.concatenate([current.held_out(chunk) for chunk in _decoded(examples)])
    return classes.chances_in(dict(zip(current.classes.names, chances.T, strict=True)))
