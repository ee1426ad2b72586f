"""Labels are counted exactly while they are few, and each common class from a sample once they are many."""

import pytest
import sqlalchemy as sa
from tests.support import STREAKS_API, logged_in

from skysieve.accounts.services import get_user
from skysieve.core.database import insert_rows
from skysieve.items.models import Entry, Item
from skysieve.items.services import ensure_dataset
from skysieve.labels import census
from skysieve.labels.services import submit

# The first night has 3,000 items, and the second 20 more. Both hold item 7.
NIGHTS = {"first": range(1, 3001), "second": [7, *range(3001, 3021)]}
KEPT, BOGUS = [7, 8, 2999, 3020], [*range(10, 2010), 3001]


@pytest.fixture
def lead(api, home, project):
    client = api("boss", "lead")
    content = {"project_id": project.id, "group_key": "g", "split": "train", "edition": 0, "meta": {}}
    content |= {"pack_offset": 0, "size": 0, "checksum": 0}
    with home.db.write() as session:
        insert_rows(session, Item, [{"key": str(number), **content} for number in range(3020)])
        for name, ids in NIGHTS.items():
            dataset = ensure_dataset(session, project, name)
            dataset.size = len(ids)
            rows = [{"dataset_id": dataset.id, "item_id": n, "path": str(n), "name": str(n)} for n in ids]
            insert_rows(session, Entry, rows)
        for word, ids in (("keep", KEPT), ("bogus", BOGUS)):
            submit(session, project, get_user(session, "boss"), word, {id_: [word] for id_ in ids})
    return client


@pytest.fixture
def sampled(monkeypatch):
    monkeypatch.setattr(census, "EXACT_UP_TO", 100)
    monkeypatch.setattr(census, "SAMPLE", 400)


def classes(lead):
    found = lead.get(f"{STREAKS_API}/quality").json["labels_by_class"]
    return [(each["count"], each["estimated"]) for each in found]


def loss(lead, name):
    found = lead.get(f"{STREAKS_API}/datasets/{name}/loss").json
    return found["labelled"], found["estimated"]


def test_a_few_labels_are_counted_exactly(lead):
    assert classes(lead) == [(2001, False), (4, False)]
    assert [loss(lead, name) for name in NIGHTS] == [(2002, False), (2, False)]


def test_among_many_labels_only_a_common_class_is_estimated_and_pages_say_so(app, lead, sampled):
    assert classes(lead) == [(pytest.approx(2001, rel=0.1), True), (4, False)]
    assert loss(lead, "first") == (pytest.approx(2002, rel=0.1), True)
    for page in ("dashboard", "datasets/first/delete"):
        text = logged_in(app, "boss").get(f"/projects/streaks/{page}").text
        assert f">about {classes(lead)[0][0]:,}<" in text and "from a random sample" in text
    assert "About " in logged_in(app, "boss").get("/projects/streaks/ensembles").text


def test_a_few_labels_that_lie_scattered_among_many_are_never_missed(lead, sampled):
    assert loss(lead, "second") == (2, False)
    lead.delete(f"{STREAKS_API}/datasets/first")
    assert classes(lead) == [(2, False), (1, False)]


def test_an_estimate_leaves_out_what_is_no_longer_listed(lead, sampled, home):
    with home.db.write() as session:
        session.execute(sa.delete(Entry).where(Entry.item_id.between(10, 1009)))
    assert classes(lead)[0] == (pytest.approx(1001, rel=0.1), True)
