"""A project's home page, and the counts that it shares with Datasets and Browse."""

import re

import sqlalchemy as sa
from tests.scanning import cutout_name, noise, set_verdicts, upload
from tests.support import STREAKS_API, logged_in, multipart
from tests.track_support import add_track, flyby

from skysieve.accounts.services import get_user
from skysieve.ensembles.charts import lay_out
from skysieve.ensembles.models import Ensemble
from skysieve.items.models import Entry
from skysieve.items.services import list_datasets
from skysieve.labels import census
from skysieve.review.blindness import Viewer
from skysieve.review.overview import counts
from skysieve.training.models import Snapshot


def next_step(client, project="streaks"):
    return re.search(r'data-step="(\w+)"', client.get(f"/projects/{project}").text)[1]


def label(client, key, items, word):
    action = {"do": "label", "key": key, "answers": [{"item": item, "words": [word]} for item in items]}
    assert client.post(f"{STREAKS_API}/actions", json={"actions": [action]}).json["refusals"] == [None]


def test_the_next_step_follows_the_loop_for_a_lead_and_for_a_scanner(app, api, home, project):
    boss, _ = api("boss", "lead"), api("ann", "scanner")
    lead, ann = logged_in(app, "boss"), logged_in(app, "ann")

    def steps():
        return next_step(lead), next_step(ann)

    assert steps() == ("add", "add") and "/datasets" not in ann.get("/projects/streaks").text
    upload(boss, "night", [cutout_name(number) for number in range(60)])
    set_verdicts(home, dict.fromkeys(range(1, 61), 0.1))
    assert steps() == ("draw", "results")
    set_verdicts(home, {60: 0.9})
    assert steps() == ("review", "review")
    boss.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 60})
    assert steps() == ("label", "label")
    label(boss, "all", range(1, 61), "bogus")
    assert steps() == ("retrain", "results")

    with home.db.write() as session:
        session.add(snapshot := Snapshot(project_id=project.id, label_count=60, digest=""))
        session.flush()
        session.get(Ensemble, project.ensemble_id).snapshot_id = snapshot.id
    assert steps() == ("results", "results")
    lead.post("/projects/streaks/ensembles")
    assert steps() == ("wait", "results")


def test_a_night_that_waits_for_its_scores_is_not_said_to_have_found_nothing(app, api, home):
    boss = api("boss", "lead")
    upload(boss, "night", [cutout_name(number) for number in range(3)])
    with home.db.write() as session:
        session.execute(sa.update(Entry).where(Entry.item_id > 1).values(verdict=None, ensemble_id=None))
    lead = logged_in(app, "boss")
    assert "2 of its items have no score yet." in lead.get("/projects/streaks").text
    set_verdicts(home, dict.fromkeys([1, 2, 3], 0.1))
    page = lead.get("/projects/streaks").text
    assert "Nothing in night has passed." in page and "no score yet" not in page


def test_every_kind_of_project_begins_by_asking_for_data(app, add_user, cli):
    cli("project", "create", "zoo", "--classes", "a,b")
    add_user("ada", "admin")
    ada = logged_in(app, "ada")
    assert [next_step(ada, name) for name in ("streaks", "orbits", "zoo")] == ["add"] * 3


def test_labels_are_counted_once_and_estimated_only_when_there_are_many(api, home, project, monkeypatch):
    boss = api("boss", "lead")
    upload(boss, "night", [cutout_name(number) for number in range(200)])
    some = {cutout_name(number): noise(number) for number in range(4)}
    assert boss.post(f"{STREAKS_API}/datasets/again/items", data=multipart(some)).json["known"] == 4
    label(boss, "a", range(1, 161, 2), "keep"), label(boss, "b", range(2, 161, 2), "bogus")

    def counted():
        with home.db.read() as session:
            viewer = Viewer(get_user(session, "boss"), project, True)
            found = [counts.labels_in_dataset(session, viewer, d) for d in list_datasets(session, project)]
            return *found, counts.labels_in_project(session, viewer)

    again, night, whole = counted()
    assert again == (4, dict.fromkeys(["real", "bogus", "short", "keep", "ditch"], 2), False)
    assert night == whole == (160, dict.fromkeys(again.by_class, 80), False)

    monkeypatch.setattr(census, "EXACT_UP_TO", 80)
    monkeypatch.setattr(census, "SAMPLE", 60)
    small, night, whole = counted()
    assert small == again and night == whole and night.is_estimate
    assert abs(night.labelled - 160) <= 20 and abs(night.by_class["keep"] - 80) <= 15


def test_the_home_page_counts_an_item_once_however_many_datasets_hold_it(app, api, monkeypatch):
    boss = api("boss", "lead")
    for dataset, numbers in {"night": range(200), "again": range(100, 213)}.items():
        files = {cutout_name(number): noise(number) for number in numbers}
        boss.post(f"{STREAKS_API}/datasets/{dataset}/items", data=multipart(files))
    lead = logged_in(app, "boss")
    assert ">213 items<" in lead.get("/projects/streaks").text

    monkeypatch.setattr(counts, "MOST_COUNTED", 100)
    monkeypatch.setattr(counts, "SAMPLE", 100)
    assert abs(int(re.search(r">about (\d+) items<", lead.get("/projects/streaks").text)[1]) - 213) <= 20


def test_the_home_page_counts_an_orbit_once_however_many_editions_it_has(app, add_user, cli, tmp_path):
    for dataset, rows in {"old": "433,1.45,0.22,10\n", "new": "433,1.46,0.22,10\n434,1.9,0.1,22\n"}.items():
        (table := tmp_path / f"{dataset}.csv").write_text("name,a,e,i\n" + rows)
        cli("import", table, "--project", "orbits", "--dataset", dataset)
    add_user("ada", "admin")
    assert ">2 items<" in logged_in(app, "ada").get("/projects/orbits").text


def test_a_chart_names_its_nights_in_order():
    layout = lay_out({"x_names": ["20190701", "20190702"], "lines": {"version 1": [(0, -3), (1, -4)]}})
    assert layout.x_ticks == [(75, "20190701"), (225, "20190702")]
    assert [x for x, _ in layout.lines["version 1"]] == [75, 225]


def test_a_track_is_not_counted_for_someone_who_must_judge_one_of_its_streaks(app, api, home, cli):
    boss, _ = api("boss", "lead"), api("ann", "scanner")
    add_track(home, flyby())
    cli("tracks", "list", "--dataset", "night", "--out", "-")

    def counted():
        pages = (logged_in(app, name).get("/projects/streaks").text for name in ("boss", "ann"))
        return ["not checked tracks <b>1</b>" in page for page in pages]

    assert counted() == [True, True]
    boss.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 1})
    assert counted() == [True, False]


def test_no_page_starts_from_a_test_only_dataset_while_there_is_another(app, api):
    boss = api("boss", "lead")
    upload(boss, "night", [cutout_name(1)])
    boss.post(f"{STREAKS_API}/datasets/held/items", data=multipart({"held.jpg": noise(99)}))
    boss.post(f"{STREAKS_API}/datasets/held/test-only")
    lead, tonight = logged_in(app, "boss"), boss.get(f"{STREAKS_API}/tonight").json
    assert tonight["dataset"] == tonight["newest"] == "night"
    assert "Latest: night" in lead.get("/projects/streaks/dashboard").text
    assert 'value="night" selected' in lead.get("/projects/streaks/campaigns").text
