"""Projects with their own classes, through the commands and with no settings.

- **Radio galaxies** are real: the FIRST survey's, in four classes that astronomers labelled (Griese et al.).
  Labels come from a pool of 1,758, and accuracy is on 200 test images, as the mean of five seeds.
- **The baseline** is a frozen ResNet-50 (`timm/resnet50.a1_in1k`, whose `model.safetensors` must be in the
  data's folder `resnet50`) with a cross-validated linear head. It sees the middle 35% at 128 px.
- **A retrain** is timed from start to exit, with its rescoring. One from every label has the machine to
  itself. The others run side by side, on a core each.
- **The hunt** thins bent galaxies to 2.5% of the pool, labels five of them and nothing else, and then draws
  four campaigns of 50 with `--find`, retraining between them. It is the mean of three seeds.
- **Suspects** are ranked after training on every label, with 5% of them changed at random, for two seeds.
- **Scoring** is of simulated colour JPEGs of 64 px, start-up included.
"""

import io
import os
import tarfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from benchmarks import pretrained
from benchmarks.harness import Bench, Figure, Run
from benchmarks.picture_trials import Pictures, Trial, radio_galaxies
from PIL import Image

from skysieve.core.settings import Settings
from skysieve.jobs.running import run_job
from skysieve.projects.services import get_project
from skysieve.review.suspects.services import list_suspects, queue_ranking
from skysieve.site.installation import open_home
from skysieve_ml.pictures import simulate


class Learnt(NamedTuple):
    accuracy: float
    training: Run


def learnt(bench: Bench, pictures: Pictures, count: int, seed: int) -> Learnt:
    (trial := Trial(bench, pictures, seed)).label(pictures.some(count, seed))
    training = trial.train()
    return Learnt(trial.accuracy(), training)


def hunted(bench: Bench, radio: Pictures, seed: int) -> tuple[int, float]:
    """How many bent galaxies 200 labels find, and how many chance would."""
    names = radio.some(len(radio.pool_labels), seed)
    others = [name for name in names if radio.pool_labels[name] != "Bent"]
    bent = [name for name in names if radio.pool_labels[name] == "Bent"][: round(len(others) * 2.5 / 97.5)]
    trial, found = Trial(bench, radio, seed), 0
    trial.label(bent[:5])
    for turn in range(4):
        if turn:
            trial.train()
        trial.label(drawn := trial.draw(50, others + bent, "--find", "Bent"))
        found += len(set(drawn) & set(bent))
    return found, 200 * (len(bent) - 5) / (len(others) + len(bent) - 5)


def flipped_in_top_tenth(bench: Bench, radio: Pictures, count: int, seed: int) -> float:
    names, rng = radio.some(count, seed), np.random.default_rng(seed)
    classes = set(radio.pool_labels.values())
    wrong = {name: rng.choice(sorted(classes - {radio.pool_labels[name]})) for name in names[: count // 20]}
    (trial := Trial(bench, radio, seed)).label(names, wrong)
    trial.train()
    home = open_home(Settings(home=trial.home, database_url=None))
    with home.db.write() as session:
        job = queue_ranking(session, project := get_project(session, "own"))
    run_job(home, job.id)
    with home.db.read() as session:
        suspects = list_suspects(session, project, count // 10)
        return 100 * sum(each.name in wrong for each in suspects) / len(wrong)


def scoring(bench: Bench) -> Iterator[Figure]:
    pictures, labels = simulate.galaxies(1000)
    counts = {"labelled": 40, "few": bench.size(20_000, 1000), "many": bench.size(100_000, 2000)}
    jpegs = []
    for picture in pictures:
        Image.fromarray(picture).save(content := io.BytesIO(), "JPEG", quality=90)
        jpegs.append(content.getvalue())
    for name, count in counts.items():
        with tarfile.open(bench.scratch / f"{name}.tar", "w") as archive:
            for number in range(count):
                member = tarfile.TarInfo(f"{number}.jpg")
                member.size = len(jpeg := jpegs[number % len(jpegs)])
                archive.addfile(member, io.BytesIO(jpeg))
    truth = {f"{number}.jpg": labels[number] for number in range(counts["labelled"])}
    trial = Trial(bench, Pictures("Stamps", bench.scratch / "labelled.tar", bench.scratch, truth, {}), seed=0)
    trial.label(truth)
    trial.train()
    few, many = (
        trial.run("score", bench.scratch / f"{name}.tar", "--out", trial.folder / "out.csv")
        for name in ("few", "many")
    )
    rate = counts["many"] / many.seconds
    yield Figure(f"Scoring {counts['many']:,} stamps of 64 px", rate, "a second", at_least=3000)
    yield Figure("Its memory", many.peak_gb, "GB", few.peak_gb, "a fifth as many", at_most=1.2, relative=True)


def on_a_core_each() -> ThreadPoolExecutor:
    """Threads that are each held to one core, as are the commands that they start."""
    cores = sorted(os.sched_getaffinity(0))
    return ThreadPoolExecutor(len(cores), initializer=lambda: os.sched_setaffinity(0, {cores.pop()}))


def measure(bench: Bench) -> Iterator[Figure]:
    os.environ["SKYSIEVE_TRAINING_EFFORT"] = str(bench.scale)
    yield from scoring(bench)
    if not bench.data:
        return
    radio, seeds = radio_galaxies(bench.data), range(bench.size(5))
    few, every = bench.size(300, 40), bench.size(len(radio.pool_labels), 60)
    baseline = pretrained.accuracy_on(bench, radio)
    alone = learnt(bench, radio, every, seeds[0])
    yield Figure(f"A retrain from {every:,} labels", alone.training.seconds, "s", at_most=120)

    with on_a_core_each() as threads:
        from_every = [threads.submit(learnt, bench, radio, every, seed) for seed in seeds[1:]]
        hunts = [threads.submit(hunted, bench, radio, seed) for seed in range(bench.size(3))]
        flips = [
            threads.submit(flipped_in_top_tenth, bench, radio, every, seed) for seed in range(bench.size(2))
        ]
        from_few = [threads.submit(learnt, bench, radio, few, seed) for seed in seeds]

    for count, target, results in (
        (few, 77, [each.result() for each in from_few]),
        (every, 85, [alone, *(each.result() for each in from_every)]),
    ):
        accuracies, runs = zip(*results, strict=True)
        theirs = baseline and float(np.mean([baseline(radio.some(count, seed)) for seed in seeds]))
        name = f"Radio galaxies right, from {count:,} labels"
        yield Figure(name, float(np.mean(accuracies)), "%", theirs, "ResNet-50", at_least=target)
        yield Figure("The worst of those seeds", min(accuracies), "%")
        yield Figure("The longest of those retrains, on one core", max(run.seconds for run in runs), "s")
        yield Figure("The most memory that one took", max(run.peak_gb for run in runs), "GB", at_most=4)
    found, chance = np.mean([each.result() for each in hunts], axis=0).tolist()
    yield Figure("Bent galaxies found in 200 labels", found, "", chance, "chance", at_least=5, relative=True)
    caught = float(np.mean([each.result() for each in flips]))
    yield Figure("Flipped labels in the top tenth of the suspects", caught, "%", 10, "chance", at_least=50)
