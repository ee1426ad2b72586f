"""A dataset keeps the elements that it was given, while an object's identity and labels span datasets."""

import pytest
from tests.app.uploading import exported, upload, vote
from tests.orbit_support import CERES, HEADER, ORBITS_API, TC3, quietly
from tests.support import read_rows

from skysieve.ensembles.scoring import score_dataset
from skysieve.items.services import list_datasets
from skysieve.jobs.running import run_job
from skysieve.labels.services import count_labelled
from skysieve.training.snapshots import gather

# With no mean anomaly, so that drawing a card integrates nothing.
PRECISE = "designation,a,e,i,om,w,epoch,H\n"
PRECISE += "99942 Apophis,0.922359,0.191149,3.340997,203.89365,126.67957,2458600.5,19.09\n"
COARSE = "designation,a,e,i,om,w,epoch\n99942,0.9224,0.1911,3.34,203.9,126.7,2460600.5\n"


@pytest.fixture
def send(lead, home, project):
    def send_and_score(dataset, text, labels=None):
        answer = upload(lead, {"orbits.txt": text.encode()} if text else {}, labels, dataset, "orbits").json
        with home.db.read() as session:
            found = next(each for each in list_datasets(session, project) if each.name == dataset)
        score_dataset(home, project, found, quietly)
        return answer

    return send_and_score


def items(lead, dataset):
    return lead.get(f"{ORBITS_API}/datasets/{dataset}/items").json["results"]


def all_about(lead, dataset):
    pictures = [lead.get(f"{ORBITS_API}/items/{each['id']}/picture").text for each in items(lead, dataset)]
    tables = [f"sets/{dataset}/orbits.csv", f"datasets/{dataset}/scores.csv"]
    counts = lead.get(f"{ORBITS_API}/datasets/{dataset}").json | {"grown_at": None}
    return items(lead, dataset), pictures, counts, [lead.get(f"{ORBITS_API}/{each}").text for each in tables]


def test_a_second_catalogue_leaves_the_first_as_it_was(lead, send, home):
    send("mpc", PRECISE)
    before = all_about(lead, "mpc")
    assert send("sbdb", COARSE)["known"] == 1
    assert all_about(lead, "mpc") == before
    ((first,), (second,)) = items(lead, "mpc"), items(lead, "sbdb")
    assert (first["meta"]["pha"], second["meta"]["pha"], bool(second["score"])) == (True, False, True)
    assert read_rows(lead.get(f"{ORBITS_API}/sets/sbdb/orbits.csv").text)[0]["e"] == "0.1911"
    run_job(home, int(lead.post(f"{ORBITS_API}/sets/PHOs/phos", json={"catalogue": "mpc"}).json["id"]))
    assert [each["id"] for each in items(lead, "PHOs")] == [first["id"]]


def test_ones_own_orbit_with_a_known_number_keeps_its_elements(lead, send):
    send("mpc", HEADER + CERES)
    send("mine", "designation,a,e,i\n1,1.1,0.2,3\n")
    assert read_rows(lead.get(f"{ORBITS_API}/sets/mine/orbits.csv").text)[0]["e"] == "0.2"


def test_an_object_that_comes_back_with_a_number_is_the_same_object_and_no_exposure(lead, send):
    send("then", "designation,a,e,i\n2004 MN4,0.92,0.19,3.3\n", "name,hazard\n2004 MN4,impactor\n")
    send("now", "designation,a,e,i\n99942 Apophis (2004 MN4),0.922,0.191,3.34\n")
    details = lead.get(f"{ORBITS_API}/items/2/details").json
    assert (details["tile"]["words"], details["exposure"]) == (["impactor"], None)


def test_a_link_to_elements_that_were_replaced_leads_to_the_new_ones(lead, send):
    send("mpc", PRECISE), send("mpc", COARSE)
    assert lead.get(f"{ORBITS_API}/items/1/details").json["tile"]["item_id"] == "2"


def test_a_designation_is_never_read_as_an_exposures_time(send):
    assert send("comets", "designation,a,e,i\n141P-A,3.0,0.75,12.8\n")["new"] == 1


def test_labels_span_editions_and_count_once(lead, send, home, project):
    send("mpc", PRECISE, "name,hazard\nApophis,impactor\n")
    send("sbdb", COARSE)
    assert items(lead, "sbdb")[0]["label"] == ["impactor"]
    vote(lead, items(lead, "sbdb")[0]["id"], "benign", project="orbits")
    assert items(lead, "mpc")[0]["label"] == ["benign"]
    assert exported(lead, "orbits") == ["99942,benign"]
    assert lead.get(f"{ORBITS_API}/labels.csv?dataset=sbdb").text.splitlines()[1:] == ["99942,benign"]
    assert len(read_rows(lead.get(f"{ORBITS_API}/votes.csv").text)) == 1
    assert lead.get(f"{ORBITS_API}/agreement").json["scanners"][0]["votes"] == 1
    with home.db.read() as session:
        assert count_labelled(session, project) == 1
    assert [each.words for each in gather(home, project, 0).labelled] == [{"benign"}]
    assert lead.get(f"{ORBITS_API}/datasets/mpc/loss").json["labelled"] == 0

    lead.post(f"{ORBITS_API}/submissions/undo", json={"key": "k2-1"})
    lead.post(f"{ORBITS_API}/imports/1/withdraw")
    assert (items(lead, "mpc"), items(lead, "sbdb")[0]["label"]) == ([], None)


def test_a_scanner_is_blind_to_every_edition_of_a_drawn_object(lead, send, api):
    send("mpc", PRECISE), send("sbdb", COARSE)
    lead.post(f"{ORBITS_API}/campaigns", json={"datasets": ["mpc"], "size": 1, "votes": 2})
    vote(lead, 1, "impactor", project="orbits")
    tile = api("ann", "scanner").get(f"{ORBITS_API}/items/2/details").json["tile"]
    assert (tile["blind"], tile["words"], tile["score"]) == (True, [], None)


def test_browsing_across_datasets_lists_an_object_once_with_its_latest_elements(lead, send, api):
    send("mpc", PRECISE), send("sbdb", COARSE), send("copy", COARSE)
    lead.post(f"{ORBITS_API}/campaigns", json={"datasets": ["mpc"], "size": 1})

    def listed(client, **wanted):
        return [
            each["item_id"]
            for each in client.get(f"{ORBITS_API}/browse", query_string=wanted).json["results"]
        ]

    assert listed(lead) == listed(lead, order="path") == listed(api("ann", "scanner")) == ["2"]
    assert listed(lead, dataset="mpc") == ["1"]
    lead.delete(f"{ORBITS_API}/datasets/sbdb")
    assert listed(lead) == ["2"]
    lead.delete(f"{ORBITS_API}/datasets/copy")
    assert listed(lead) == ["1"]


def test_sets_compare_combine_and_hold_out_by_object(lead, send, cli, home, project):
    send("one", HEADER + TC3 + CERES), send("other", HEADER + TC3.replace("1.3082282", "1.308"))
    compared = {
        row["measure"]: row for row in read_rows(cli("orbits", "sets", "compare", "one", "other").stdout)
    }
    assert compared["In both"]["one"] == "1"
    for operation, names in {
        "union": ["2008 TC3", "1"],
        "intersection": ["2008 TC3"],
        "difference": ["1"],
    }.items():
        cli("orbits", "sets", "combine", operation, "one", "other", "--into", operation, "--label", "none")
        assert [each["name"] for each in items(lead, operation)] == names
    lead.put(f"{ORBITS_API}/sets/one/label", json={"label": "impactor"})
    lead.post(f"{ORBITS_API}/datasets/other/test-only")
    trained = {each.id: (*each.words, each.split == "test") for each in gather(home, project, 0).labelled}
    assert trained == {1: ("impactor", True), 2: ("impactor", False)}


def test_withdrawing_a_refresh_brings_back_the_elements_before_it(lead, send):
    send("mpc", PRECISE)
    before = all_about(lead, "mpc")
    send("mpc", COARSE)
    assert [each["id"] for each in items(lead, "mpc")] == ["2"]
    assert lead.get(f"{ORBITS_API}/items/1").status_code == 200
    lead.post(f"{ORBITS_API}/imports/2/withdraw")
    send("mpc", PRECISE)
    assert all_about(lead, "mpc") == before


def test_a_refresh_erases_nothing_that_it_does_not_give(lead, send):
    def held():
        (row,), (item,) = read_rows(lead.get(f"{ORBITS_API}/sets/mpc/orbits.csv").text), items(lead, "mpc")
        return row["e"], row["H"], item["meta"]["designation"], item["meta"]["pha"], item["id"]

    send("mpc", PRECISE), send("mpc", COARSE)
    assert held() == ("0.1911", "19.09", "99942 Apophis", True, "2")
    send("mpc", COARSE), send("mpc", "designation,a,e,i,epoch\n99942,0.92,0.19,3.3,2461000.5\n")
    assert held() == ("0.1911", "19.09", "99942 Apophis", True, "2")


@pytest.mark.parametrize("h, flag", [("", "1"), ("23.0", "0")])
def test_a_catalogues_hazard_flag_outlasts_a_refresh_unless_that_gives_h(lead, send, h, flag):
    send("mpc", "designation,a,e,i,epoch,H,pha\n99942,0.92,0.19,3.3,2458600.5,21.9,Y\n")
    send("mpc", f"designation,a,e,i,epoch,H\n99942,0.92,0.19,3.3,2460600.5,{h}\n")
    assert read_rows(lead.get(f"{ORBITS_API}/sets/mpc/orbits.csv").text)[0]["pha"] == flag


def test_an_alias_goes_with_the_last_import_that_gave_it(lead, send):
    def found(name):
        return len(lead.get(f"{ORBITS_API}/objects", query_string={"q": name}).json["results"])

    send("mpc", PRECISE)
    for _ in range(2):
        send("wrong", PRECISE.replace("Apophis", "Apophis (2008 TC3)"))
    lead.post(f"{ORBITS_API}/imports/2/withdraw")
    assert found("2008 TC3") == 1
    lead.post(f"{ORBITS_API}/imports/3/withdraw")
    assert (found("2008 TC3"), found("Apophis")) == (0, 1)
    assert send("fell", HEADER + TC3)["new"] == 1


def test_a_frozen_set_keeps_its_elements_through_a_refresh_and_a_withdrawal(lead, send):
    send("mpc", PRECISE), send("mpc", PRECISE.replace("2458600.5", "2459600.5"))
    lead.post(f"{ORBITS_API}/sets/mpc/freeze")
    frozen = lead.get(f"{ORBITS_API}/sets/mpc/orbits.csv").text
    assert "2459600.5" in frozen
    assert "mpc is frozen" in send("mpc", COARSE)["rejections"][0]["reason"]
    assert lead.post(f"{ORBITS_API}/imports/2/withdraw").json["kept"] == 1
    assert lead.get(f"{ORBITS_API}/sets/mpc/orbits.csv").text == frozen


def test_a_sets_export_that_is_imported_as_labels_replaces_nothing_computed(lead, send):
    send("mpc", PRECISE, "name,hazard\nApophis,impactor\n")
    before = items(lead, "mpc")[0]["meta"]
    send("mpc", "", lead.get(f"{ORBITS_API}/sets/mpc/orbits.csv").text)
    assert before.items() <= items(lead, "mpc")[0]["meta"].items()
