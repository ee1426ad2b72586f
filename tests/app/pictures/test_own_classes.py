import io

import numpy as np
from PIL import Image
from tests.app.uploading import ON_SQLITE_ALONE, counts, exported, unzipped, upload, vote
from tests.support import logged_in, noise

from skysieve.training.mapping import copy_mapped_labels
from skysieve.training.snapshots import gather

ZOO = "/api/v1/projects/zoo"
FILES = {f"{name}.jpg": noise(seed) for seed, name in enumerate("abc")}


def make(client, classes=("Spiral arm", "Ring"), name="zoo", **more):
    return client.post("/api/v1/projects", json={"name": name, "classes": classes, **more})


def test_a_single_choice_project_takes_any_image_and_queues_no_job(api, app):
    lead = api()
    assert make(lead).json["questions"] == {"class": ["Spiral arm", "Ring"]}
    wide = io.BytesIO()
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (300, 1500, 3), np.uint8)).save(wide, "JPEG")
    files = {"spiral ARM/wide.jpg": wide.getvalue(), "cut.jpg": wide.getvalue()[:9000], **FILES}
    answer = upload(
        lead, files, "name,class\na.jpg,ring\nb.jpg,ring+spiral arm\n", project="zoo", folder_labels="true"
    )
    assert (counts(answer), answer.json["labels"]["rejected"]) == ((4, 0, 1), 1)
    assert exported(lead, "zoo") == ["wide.jpg,Spiral arm", "a.jpg,Ring"]
    assert "Spiral arm/wide.jpg" in unzipped(lead.get(f"{ZOO}/images.zip").data)
    assert lead.get(f"{ZOO}/jobs").json["results"] == []
    browser = logged_in(app, "lead")
    for page in ("datasets", "datasets/night", "members", "campaigns", "ensembles", "predictions"):
        assert browser.get(f"/projects/zoo/{page}").status_code == 200


def test_multiple_choice_exports_and_imports_unchanged_and_can_gain_classes(api):
    lead = api()
    make(lead, multiple=True)
    upload(lead, FILES, 'name,label\na.jpg,"Ring, Spiral arm"\nb.jpg,ring\n', project="zoo")
    assert exported(lead, "zoo") == ["a.jpg,Spiral arm,Ring", "b.jpg,not Spiral arm,Ring"]
    assert list(lead.patch(ZOO, json={"add_classes": ["Bar", "Ring"]}).json["questions"]) == [
        "Bar",
        "Ring",
        "Spiral arm",
    ]
    again = upload(lead, {}, lead.get(f"{ZOO}/labels.csv").text, project="zoo").json["labels"]
    assert (again["changed"], again["unchanged"]) == (0, 2)
    again = upload(lead, {"x.zip": lead.get(f"{ZOO}/images.zip").data}, project="zoo").json["labels"]
    assert (again["changed"], again["unchanged"]) == (0, 2)


@ON_SQLITE_ALONE
def test_a_project_that_could_not_work_is_refused(api):
    lead = api()
    for fields, cause in [
        ({"classes": ["one"]}, "at least two"),
        ({"classes": ["a", "A"]}, "two meanings"),
        ({"classes": ["a", "not a"], "multiple": True}, "two meanings"),
        ({"name": "streaks"}, "already a project"),
        ({"name": "a" * 24}, "form of an id"),
    ]:
        assert cause in make(lead, **fields).json["message"]
    assert make(api("scanner", "scanner")).status_code == 403


def test_mapped_classes_train_streaks_and_follow_later_labels_and_mappings(api, home, project):
    def trained():
        copy_mapped_labels(home, project)
        return {example.read(): example.words for example in gather(home, project, 0).labelled}

    lead = api()
    make(lead, ["fast", "junk", "unsure"])
    upload(lead, FILES, "name,label\na.jpg,fast\nb.jpg,unsure\n", project="zoo")
    assert not trained()
    assert (
        lead.put(f"{ZOO}/mapping", json={"mapping": {"fast": "keep", "junk": "bogus"}}).json["labelled"] == 1
    )
    vote(lead, 3, "junk", project="zoo")
    assert trained() == {FILES["a.jpg"]: {"real", "short", "keep"}, FILES["c.jpg"]: {"bogus", "ditch"}}
    lead.put(f"{ZOO}/mapping", json={"mapping": {"fast": ["real"]}})
    assert trained() == {FILES["a.jpg"]: {"real"}}
    assert (
        "no class called 'slow'"
        in lead.put(f"{ZOO}/mapping", json={"mapping": {"slow": "real"}}).json["message"]
    )


def test_copies_from_a_mapped_project_are_not_taken_for_the_latest_night(api, app):
    lead = api()
    upload(lead, {"night.jpg": noise(9)})
    make(lead)
    upload(lead, FILES, "name,label\na.jpg,Ring\n", project="zoo")
    assert lead.put(f"{ZOO}/mapping", json={"mapping": {"Ring": "keep"}}).json["labelled"] == 1
    browser = logged_in(app, "lead")
    assert "from zoo" in browser.get("/projects/streaks/datasets").text
    assert "from zoo" not in browser.get("/projects/streaks").text


@ON_SQLITE_ALONE
def test_only_a_lead_of_streaks_can_feed_it(api):
    lead, other = api(), api("other", "scanner")
    make(lead)
    lead.put(f"{ZOO}/members/other", json={"role": "lead"})
    assert other.put(f"{ZOO}/mapping", json={"mapping": {"Ring": "keep"}}).status_code == 403
