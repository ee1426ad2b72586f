"""Made-up galaxies as files, and a project that holds them."""

from functools import cache

from tests.app.uploading import upload

from skysieve_ml.imaging.files import to_png
from skysieve_ml.pictures import simulate

ZOO = "/api/v1/projects/zoo"


@cache
def galaxies(count=240, seed=0):
    """Each file's content and true class, by name."""
    pictures, labels = simulate.galaxies(count, seed)
    names = [f"{seed}-{number:03}.png" for number in range(count)]
    return dict(zip(names, map(to_png, pictures), strict=True)), dict(zip(names, labels, strict=True))


def label_table(truth, names):
    return "name,label\n" + "".join(f"{name},{truth[name]}\n" for name in names)


def make_zoo(lead, labelled=0, count=240, seed=0):
    """The project `zoo`, with the dataset `sky`. Returns the true classes."""
    files, truth = galaxies(count, seed)
    assert lead.post("/api/v1/projects", json={"name": "zoo", "classes": simulate.CLASSES}).status_code == 201
    labels = label_table(truth, list(truth)[:labelled]) if labelled else None
    assert upload(lead, files, labels, dataset="sky", project="zoo").json["new"] == count
    return truth


def drawn(lead, **body):
    """The draws of a new campaign in the zoo."""
    answer = lead.post(f"{ZOO}/campaigns", json=body)
    assert answer.status_code == 201, answer.json
    return lead.get(f"{ZOO}/campaigns/{answer.json['campaign']['id']}/draws?limit=1000").json["results"]
