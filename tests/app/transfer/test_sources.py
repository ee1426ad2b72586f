"""What an import gave can be corrected, repeated and withdrawn, and what others gave stands."""

import io
from datetime import timedelta

import pytest
import sqlalchemy as sa
from tests.app.uploading import ON_SQLITE_ALONE, exported, upload
from tests.scanning import act, answer
from tests.scanning import upload as upload_and_score
from tests.support import STREAKS_API, logged_in, noise, read_rows

from skysieve.core.database import now
from skysieve.core.errors import Refused
from skysieve.ensembles.models import Ensemble
from skysieve.ensembles.scoring import score_dataset
from skysieve.ensembles.services import add_version, current_ensemble
from skysieve.items.facts import Source, add_facts, remove_facts
from skysieve.items.models import Dataset, Item
from skysieve.items.services import get_dataset
from skysieve.labels.tables import read_labels
from skysieve.review.dashboard.figures import funnels
from skysieve.streaks.questions import STREAKS
from skysieve.training.mapping import copy_mapped_labels
from skysieve.training.promotion import promote
from skysieve.training.snapshots import freeze, gather
from skysieve.transfer.imports import matching
from skysieve.upkeep.deleting import purge_datasets
from skysieve.upkeep.retention import drop_pixels

FILES = {f"{number}.jpg": noise(number) for number in range(12)}
QA_NAME = "ztf_20180101500000_000600_zr_c02_o_q3_streaksqa.txt"
QA = b"\\\n\\ strid, start_mjd, ra1\n\\ null, days, deg\n\\\n1, 58119.5000123, 10.123456\n"
QA_CUTOUT = "strkid3655000106150001_pid365500010615_scimref.jpg"


@pytest.fixture
def lead(api):
    return api()


def table(names, word):
    return "name,label\n" + "".join(f"{name},{word}\n" for name in names)


def withdraw(client, import_id):
    return client.post(f"{STREAKS_API}/imports/{import_id}/withdraw").json


def listed(client, dataset="night"):
    return {
        each["name"]: each for each in client.get(f"{STREAKS_API}/datasets/{dataset}/items").json["results"]
    }


def funnel(home, project):
    with home.db.read() as session:
        return funnels(session, project, [get_dataset(session, project, "night")])[0]


def test_a_correction_stands_whole_when_the_table_that_it_corrected_is_withdrawn(lead):
    upload(lead, FILES)
    right = table(FILES, "keep")
    upload(lead, {}, right.replace("keep", "bogus", 3))
    upload(lead, {}, right)
    assert withdraw(lead, 2)["labels"] == 0
    assert exported(lead) == [f"{name},real,short,keep" for name in FILES]
    assert withdraw(lead, 3)["labels"] == len(FILES)
    assert exported(lead) == []


def test_files_that_two_people_sent_stay_until_both_withdraw(lead, api):
    upload(lead, FILES)
    upload(api("lena", "lead"), FILES)
    assert withdraw(lead, 1) == {"labels": 0, "removed": 0, "kept": 0}
    assert listed(lead).keys() == FILES.keys()
    answer(lead, [1], "bogus")
    act(lead, {"do": "note", "item": 2, "text": "look again"})
    assert withdraw(lead, 2) == {"labels": 0, "removed": 10, "kept": 2}
    assert (list(listed(lead)), exported(lead)) == (["0.jpg", "1.jpg"], ["0.jpg,bogus,,ditch"])
    (late,) = act(lead, {"do": "label", "key": "late", "answers": [{"item": 3, "words": ["keep"]}]})
    assert "has been withdrawn" in late


def test_what_stayed_for_someones_work_can_be_withdrawn_once_that_is_gone(lead, app):
    upload(lead, FILES)
    key = answer(lead, [1], "bogus")
    upload(lead, {}, table(["1.jpg"], "keep"))
    assert withdraw(lead, 1)["kept"] == 2
    assert withdraw(lead, 2)["removed"] == 1
    act(lead, {"do": "undo", "key": key})
    browser = logged_in(app, "lead")
    assert "Withdraw this import" in browser.get("/projects/streaks/imports/1").text
    assert withdraw(lead, 1)["removed"] == 1
    assert "Withdraw this import" not in browser.get("/projects/streaks/imports/1").text


def test_items_that_another_datasets_campaign_drew_all_leave_this_one(lead):
    upload_and_score(lead, "other", FILES)
    assert lead.post(f"{STREAKS_API}/campaigns", json={"datasets": ["other"], "size": 6}).json["campaign"]
    upload(lead, FILES)
    assert withdraw(lead, 2) == {"labels": 0, "removed": 12, "kept": 0}
    assert (len(listed(lead)), len(listed(lead, "other"))) == (0, 12)


def test_each_source_of_metadata_has_its_rank_and_can_be_withdrawn(lead, home):
    def meta():
        return listed(lead)[QA_CUTOUT]["meta"]

    upload(lead, {QA_NAME: QA})
    upload(lead, {QA_CUTOUT: noise(1)})
    measured = meta()
    upload(lead, {}, f"name,label,ra1,start_mjd,remark\n{QA_CUTOUT},keep,10.1,58119.5,faint\n")
    upload(lead, {}, f"name,label,remark,more\n{QA_CUTOUT},keep,bright,\n")
    upload(lead, {}, f"name,label,remark\n{QA_CUTOUT},keep,\n")
    assert (measured["ra1"], meta()) == (10.123456, measured | {"remark": "bright"})
    withdraw(lead, 4)
    assert meta() == measured | {"remark": "faint"}
    withdraw(lead, 1)
    assert meta() == {"ra1": "10.1", "start_mjd": "58119.5", "remark": "faint"}

    with home.db.write() as session:
        add_facts(session, Source("trail fit"), {1: {"ra1": 10.12, "snr": 9.0}})
        add_facts(session, Source("trail fit"), {1: {"ra1": None, "snr": float("nan")}})
    assert (meta()["ra1"], meta()["snr"]) == (10.12, 9.0)
    with home.db.write() as session:
        remove_facts(session, Source("trail fit"), [1])
    withdraw(lead, 3)
    assert meta() == {}


def test_a_word_that_is_mapped_to_no_label_tells_of_the_label_that_stays(lead):
    words = table(["0.jpg"], "maybe")
    upload(lead, FILES, words, mapping={"maybe": "keep"})
    report = upload(lead, {}, words, mapping={"maybe": []}).json["labels"]
    assert (report["blank"], report["still_labelled"]) == (1, 1)
    assert "keep your earlier label" in report["remarks"][0]


@ON_SQLITE_ALONE
def test_folders_called_short_and_long_give_no_labels_until_asked(lead):
    exposures = {"short/a.jpg": noise(1), "long/b.jpg": noise(2)}
    assert upload(lead, exposures).json["unsure_folders"] == {"short": 1, "long": 1}
    assert exported(lead) == []
    upload(lead, exposures, folder_labels="true")
    assert exported(lead) == ["a.jpg,real,short,", "b.jpg,real,long,ditch"]
    upload(lead, {"short/c.jpg": noise(3), "long/d.jpg": noise(4), "bogus/e.jpg": noise(5)})
    assert len(exported(lead)) == 5


def test_an_import_counts_its_rejected_rows_and_not_its_messages(lead):
    def rejected():
        return lead.get(f"{STREAKS_API}/imports/1").json["rejected"]

    words = table(FILES, "streak") + "lost.jpg,keep\n"
    for _ in range(2):
        assert len(upload(lead, FILES, words, key="one").json["labels"]["rejections"]) == 2
        assert rejected() == 13
    upload(lead, {}, words, key="one", mapping={"streak": "real"})
    assert rejected() == 1


def test_the_funnel_follows_a_withdrawal(lead, home, project, cutouts):
    upload_and_score(lead, "night", FILES)
    before = funnel(home, project)
    upload_and_score(lead, "night", {each.name: each.jpeg for each in cutouts[:40] if "keep" in each.words})
    assert funnel(home, project).screened > before.screened
    withdraw(lead, 2)
    after = funnel(home, project)
    assert (after.screened, after.plausible) == (before.screened, before.plausible)
    assert after.margin == pytest.approx(before.margin)


def test_scores_outlive_their_pixels_and_a_promotion(lead, home, project, cutouts):
    def scores():
        rows = read_rows(lead.get(f"{STREAKS_API}/datasets/night/scores.csv").text)
        return [row["verdict"] for row in rows], {row["version"] for row in rows}

    upload_and_score(lead, "night", {each.name: each.jpeg for each in cutouts[:20]})
    (verdicts, _), before = scores(), funnel(home, project)
    home.settings.keep_days = 1
    with home.db.write() as session:
        session.execute(sa.update(Dataset).values(grown_at=now() - timedelta(days=2)))
    assert drop_pixels(home, project, lambda *_: None) > 5
    with home.db.write() as session:
        first = current_ensemble(session, project)
        copy = {name: getattr(first, name) for name in ("folder", "recipe", "thresholds", "outcome")}
        promote(session, project, add_version(session, project, Ensemble(**copy)).version)
    score_dataset(home, project, before.dataset, lambda *_: None)
    assert scores()[1] == {"1", "2"}
    assert list(map(float, scores()[0])) == pytest.approx(list(map(float, verdicts)), abs=1e-4)
    assert funnel(home, project).screened == before.screened


def test_items_stay_test_only_after_their_test_only_dataset_is_purged(lead, home, project):
    upload(lead, FILES, table(FILES, "bogus"))
    upload(lead, FILES, dataset="held out")
    lead.post(f"{STREAKS_API}/datasets/held out/test-only")
    lead.delete(f"{STREAKS_API}/datasets/held out")
    with home.db.write() as session:
        session.execute(
            sa.update(Dataset).where(Dataset.test_only).values(deleted_at=now() - timedelta(days=31))
        )
        assert set(session.scalars(sa.select(Item.split))) != {"test"}
    assert purge_datasets(home, project) == 1
    assert [each.split for each in gather(home, project, 0).labelled] == ["test"] * len(FILES)


def test_a_mapped_dataset_that_has_trained_cannot_become_test_only(lead, home, project):
    zoo = "/api/v1/projects/zoo"
    lead.post("/api/v1/projects", json={"name": "zoo", "classes": ["fast", "junk"]})
    upload(lead, FILES, table(FILES, "fast"), project="zoo")
    lead.put(f"{zoo}/mapping", json={"mapping": {"fast": "keep"}})
    copy_mapped_labels(home, project)
    freeze(home, project, gather(home, project, 0))
    assert lead.post(f"{zoo}/datasets/night/test-only").status_code == 409


@ON_SQLITE_ALONE
def test_matching_namesakes_takes_work_in_proportion_to_their_number(lead, monkeypatch):
    files = {f"night/cand{number}/cutout.jpg": noise(number) for number in range(100)}
    upload(lead, files)
    compared, rooted = [], matching._rooted
    monkeypatch.setattr(matching, "_rooted", lambda path: compared.append(path) or rooted(path))
    report = upload(lead, {}, table([path.removeprefix("night/") for path in files], "keep")).json["labels"]
    assert (report["changed"], report["rejected"]) == (100, 0)
    assert len(compared) < 5 * len(files)


def test_a_table_of_too_many_columns_is_refused_before_its_rows_are_read():
    header = ",".join(["name", "label", *(f"c{number}" for number in range(9998))])
    with pytest.raises(Refused, match="10,000 columns, and the limit is 500"):
        read_labels(io.BytesIO(f'{header}\n"an unclosed quotation'.encode()), STREAKS)


def test_the_feed_holds_back_a_withdrawn_find_and_gives_it_if_it_is_sent_again(lead, cutouts, home, project):
    def feed(cursor=None):
        page = lead.get(f"{STREAKS_API}/feed", query_string={"cursor": cursor}).json
        return {find["name"] for find in page["results"]}, page["next_cursor"]

    files = {cutout.name: cutout.jpeg for cutout in cutouts[:30]}
    upload_and_score(lead, "night", files)
    plausible, _ = feed()
    withdraw(lead, 1)
    found, cursor = feed()
    assert plausible and not found
    upload(lead, files)
    assert feed(cursor)[0] == plausible


def test_a_date_that_is_compared_with_values_of_another_form_is_explained(lead):
    upload(lead, FILES, "name,label,night\n0.jpg,keep,20171019\n")
    refused = lead.get(f"{STREAKS_API}/browse", query_string={"meta": "night>2018-01-01"})
    assert refused.status_code == 400 and "night=20171019" in refused.json["message"]
