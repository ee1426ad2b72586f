"""Exporting the tree of Zwickyverse downloads that DeepStreaks' training script reads."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

import orjson

from skysieve.core.database import now
from skysieve.core.home import Home
from skysieve.items.models import Dataset
from skysieve.items.services import image_kind
from skysieve.projects.models import Project
from skysieve.projects.vocabulary import classes_of
from skysieve.streaks.questions import STREAKS
from skysieve.transfer.exports.images import LabelledImages
from skysieve.transfer.exports.zipping import Member, zip_stream
from skysieve.zwickyverse.ids import project_id_of

# The script has these built in.
_PROJECT_IDS = {
    "rb": "5b96af9c0354c9000b0aea36",
    "sl": "5b99b2c6aec3c500103a14de",
    "kd": "5be0ae7958830a0018821794",
}


class _Question(NamedTuple):
    """What Zwickyverse calls a project."""

    id: str
    name: str
    # The script trains the first as 0 and the second as 1.
    classes: list[str]


def export_deepstreaks(home: Home, project: Project, dataset: Dataset | None = None) -> Iterator[bytes]:
    return zip_stream(
        _tree(LabelledImages(home, project, dataset), _questions(home, project), project, dataset)
    )


def _questions(home: Home, project: Project) -> list[_Question]:
    if project.taxonomy.questions == STREAKS.questions:
        return [
            _Question(_PROJECT_IDS[name], name, [*words[::-1]]) for name, words in STREAKS.questions.items()
        ]
    positive = {words[0] for words in STREAKS.questions.values()}
    mapping = project.mapping or {}

    def merit(name: str) -> tuple[int, str]:
        return len(positive & STREAKS.closure(mapping.get(name, ()))), name

    with home.db.read() as session:
        classes = sorted(classes_of(project.taxonomy), key=merit)
        return [_Question(project_id_of(session, project), project.name, classes)]


def _tree(
    images: LabelledImages, questions: list[_Question], project: Project, dataset: Dataset | None
) -> Iterator[Member]:
    # The script takes the first name after the id for the folder, so folder and labels share one stamp.
    stamp, title = f"{now():%Y%m%d_%H%M%S}", (dataset or project).name
    ids = {each.id: hashlib.sha256(f"{each.id}/{title}".encode()).hexdigest()[:24] for each in questions}
    labels: dict[str, dict[str, list[str]]] = {question.id: {} for question in questions}
    every_class = {name for question in questions for name in question.classes}
    for image in images:
        if every_class.isdisjoint(image.words):
            images.leave_out(image, "it has none of the classes, and the script needs one")
            continue
        # The script reads with Pillow, so deep images go as their 8-bit pictures.
        content = image_kind(project).picture(image.content).content
        name = f"{image.id}_{image.name}" if image.name_is_shared else image.name
        name += "" if content == image.content else ".png"
        for question in questions:
            if answers := [word for word in question.classes if word in image.words]:
                labels[question.id][name] = answers
                yield f"{question.id}/{ids[question.id]}.{stamp}/{name}", content
    for id_, name, classes in questions:
        datasets = {ids[id_]: {"name": title, "description": title, "num_files": len(labels[id_])}}
        described = {"_id": id_, "name": name, "description": project.name, "classes": classes}
        yield f"{id_}/{ids[id_]}.{stamp}.json", orjson.dumps(labels[id_])
        yield f"{id_}.json", orjson.dumps(described | {"datasets": datasets})
    yield images.manifest(labels={question.name: len(labels[question.id]) for question in questions})
