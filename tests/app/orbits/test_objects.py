import io
import re

import numpy as np
import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st
from tests.orbit_support import APOPHIS, CERES, HEADER, ORBITS_API, TC3, catalogue
from tests.support import logged_in, read_rows

from skysieve.orbits.objects import models, tabulating
from skysieve.orbits.objects.requests import NUMBERS
from skysieve.orbits.objects.selecting import Selected

COMETS = "full_name,q,e,i\n1P/Halley,0.57,0.97,162\nC/1995 O1 (Hale-Bopp),0.9,0.995,89\n433P,2.1,0.2,9\n"
BY_COLUMNS = "pdes,name,q,e,i\n101955,Bennu,0.9,0.2,6\n2P,Encke,0.34,0.85,12\n433,Eros,1.1,0.2,11\n"


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(tabulating, "SPAN", 16)


def listed(client, field="name", **query):
    response = client.get(f"{ORBITS_API}/objects", query_string=query)
    assert response.status_code == 200, response.text
    return [row[field] if field else row for row in response.json["results"]]


def test_an_object_is_found_by_any_name_however_it_is_typed(lead, upload):
    upload("seen", HEADER + APOPHIS + TC3 + CERES), upload("comets", COMETS), upload("jpl", BY_COLUMNS)
    upload("own", "designation,q,e,i\n(2867) Šteins,2,0.1,9\nErosion 7,2,0.1,9\n")
    for name, spellings in {
        APOPHIS[:24]: (
            "Apophis",
            "APOPH",
            "99942",
            "(99942)",
            "2004 MN4",
            " 2004mn4",
            "K04M04N",
            APOPHIS[:24],
        ),
        "2008 TC3": ("K08T03C", "2008 tc3"),
        "101955 Bennu": ("bennu", "A1955"),
        "1P/Halley": ("Halley", "1p", "1P/Halley"),
        "C/1995 O1 (Hale-Bopp)": ("hale bopp", "Bopp", "c/1995 o1"),
        "2P/Encke": ("encke",),
        "433 Eros": ("433", "00433"),
        "(2867) Šteins": ("steins",),
    }.items():
        for typed in spellings:
            assert listed(lead, q=typed) == [name], typed
    assert listed(lead, q="eros") == ["433 Eros", "Erosion 7"]
    assert listed(lead, q="Halley", dataset="seen") == listed(lead, q="%") == listed(lead, q="'; --") == []
    assert [tile["name"] for tile in lead.get(f"{ORBITS_API}/browse?name=apophis").json["results"]] == [
        "99942"
    ]


def test_the_beginning_of_a_designation_finds_its_objects(lead, upload):
    others = "".join(f"{name},2,0.1,9\n" for name in ("2004 MN", "2004 XA1", "2005 MN4", "20041"))
    upload("seen", HEADER + APOPHIS), upload("others", "designation,q,e,i\n" + others)
    assert listed(lead, q="2004 MN") == ["2004 MN", APOPHIS[:24]]
    assert set(listed(lead, q="2004m")) == {"2004 MN", APOPHIS[:24]}
    assert set(listed(lead, q="2004")) == {"2004 MN", "2004 XA1", APOPHIS[:24]}


def test_a_comet_keeps_its_prefix_through_a_table_of_labels(cli, upload, tmp_path):
    upload("comets", COMETS + "P/1995 O1,2,0.5,9\n")
    (table := tmp_path / "labels.csv").write_text("name,label\nC/1995 O1,benign\n1P/Halley,impactor\n")
    cli("labels", "import", table, "--project", "orbits")
    exported = cli("labels", "export", "--project", "orbits", "--out", "-").stdout
    assert {row["name"]: row["hazard"] for row in read_rows(exported)} == {
        "C/1995 O1": "benign",
        "1P": "impactor",
    }


def test_browse_finds_comets_by_the_name_that_they_share(lead, upload, work):
    upload("comets", COMETS + "C/2001 A2 (LINEAR),0.8,0.99,36\n209P/LINEAR,0.9,0.67,21\n")
    work()
    for typed, keys in {
        "halley": ["1P"],
        "Bopp": ["C/1995 O1"],
        "LINEAR": ["209P", "C/2001 A2"],
        "%": [],
    }.items():
        found = lead.get(f"{ORBITS_API}/browse", query_string={"name": typed, "order": "path"})
        assert [tile["name"] for tile in found.json["results"]] == keys


def test_every_column_sorts_and_filters_across_pages(lead, upload, work):
    upload("seen", catalogue(40, 20)), upload("seen", "designation,a,e,i\nbare,1.2,0.3,4\n")
    work()
    rows = listed(lead, None, dataset="seen")
    for column in NUMBERS:
        known = sorted(row[column] for row in rows if row[column] is not None)
        unknown = [None] * (len(rows) - len(known))
        paged = [
            each for at in (0, 25, 50) for each in listed(lead, column, sort=column, limit=25, cursor=at)
        ]
        assert (paged, listed(lead, column, sort=f"-{column}")) == (known + unknown, known[::-1] + unknown)
    close = [
        row["name"] for row in rows if (row["moid_au"] or 1) <= 0.2 and row["e"] >= 0.3 and not row["pha"]
    ]
    assert listed(lead, max_moid_au=0.2, min_e=0.3, pha=False) == close != []
    for wrong in ("sort=item_id", "max_h=nan", "cursor=-1", "colour=red"):
        assert lead.get(f"{ORBITS_API}/objects?{wrong}").status_code == 422


@given(st.lists(st.sampled_from([0, 1, 2.5, np.inf]), max_size=30), st.integers(1, 7))
def test_pages_of_equal_values_neither_repeat_nor_lose_a_row(keys, limit):
    selected = Selected({}, np.arange(len(keys)), np.array(keys), np.array([98, 99]))
    pages = [selected.between(start, start + limit) for start in range(0, selected.total, limit)]
    assert np.concatenate(pages).tolist() == [*np.argsort(keys, kind="stable"), 98, 99]


def test_the_closest_come_first_as_expected_and_then_as_followed(cli, lead, upload, work):
    upload("seen", catalogue(100, 0)), upload("seen", HEADER + APOPHIS + CERES)
    work()
    expected = listed(lead, "expected_au", limit=200)
    assert expected == sorted(expected)
    assert APOPHIS[:24] in listed(lead, limit=10)
    assert listed(lead, sort="name")[:2] == ["(1) Ceres", APOPHIS[:24]]
    assert "99942" in [tile["name"] for tile in lead.get(f"{ORBITS_API}/browse?limit=10").json["results"]]
    cli("orbits", "follow-up", "--dataset", "seen", "--years", 10, "--first-year", 2027)
    first = listed(lead, None)[0]
    assert (first["name"], first["approach_year"], first["diameter_m"]) == (APOPHIS[:24], 2029, 540)
    assert first["approach_au"] == pytest.approx(0.00026, abs=1e-5)


def test_the_table_follows_new_elements_scores_labels_and_withdrawals(lead, upload, work):
    upload("seen", HEADER + TC3 + CERES)
    assert listed(lead, "hoi") == [None, None]
    work()
    assert None not in listed(lead, "hoi")
    later = HEADER + CERES.replace("2461200.5", "2461400.5").replace("3.34", "3.5")
    upload("other", later, "name,hazard\nCeres,benign\n")
    assert (listed(lead, "h", q="ceres"), listed(lead, "h", q="ceres", dataset="seen")) == ([3.5], [3.34])
    assert listed(lead, label="benign", dataset="seen") == ["(1) Ceres"]
    assert listed(lead, "label", sort="label") == ["benign", None]
    sent = upload("seen", later + APOPHIS)
    assert listed(lead, "h", dataset="seen", sort="h") == [3.5, 19.09, 30.7]
    assert lead.post(f"{ORBITS_API}/imports/{sent['import_id']}/withdraw").status_code < 300
    assert listed(lead, "h", dataset="seen", sort="h") == [3.34, 30.7]
    lead.delete(f"{ORBITS_API}/datasets/seen")
    assert listed(lead) == ["(1) Ceres"]


def test_later_elements_with_no_h_in_another_dataset_leave_an_object_a_pha(lead, upload):
    upload("seen", HEADER + APOPHIS + CERES)
    upload("own", "name,a,e,i,epoch\nApophis,0.93,0.19,3.3,2030-01-01\nmine,1.2,0.3,4,2030-01-01\n")
    assert [(row["a"], row["h"]) for row in listed(lead, None, pha=True)] == [(0.93, 19.09)]
    assert listed(lead, "h", q="mine") == [None]
    assert listed(lead, "h", dataset="own") == [None, None]


def test_a_repair_brings_back_the_rows_that_damage_took(cli, home, lead, upload, work, tmp_path):
    upload("seen", HEADER + APOPHIS)
    work()
    cli("backup", tmp_path / "saved.tar")
    for pack in home.storage.folder.glob("packs/*/*.tar"):
        pack.write_bytes(b"")
    upload("seen", HEADER + CERES)
    work()
    assert listed(lead) == ["(1) Ceres"]
    cli("verify", "--repair-from", tmp_path / "saved.tar")
    assert listed(lead) == [APOPHIS[:24], "(1) Ceres"]


def test_a_list_that_gives_only_a_comets_name_is_told_its_designation(lead, upload, work):
    upload("comets", COMETS)
    work()
    form = {"file": (io.BytesIO(b"name\n433P\nHalley\nNonesuch\n"), "list.csv"), "label": "none"}
    assert [
        each["reason"] for each in lead.post(f"{ORBITS_API}/sets/list", data=form).json["rejections"]
    ] == [
        "Halley could be the name of several objects: give a designation, such as 1P",
        "orbits has no orbit for Nonesuch",
    ]


def test_a_large_table_that_is_missing_is_made_by_a_job(home, lead, upload, work, monkeypatch):
    upload("seen", catalogue(0, 40))
    work()
    with home.db.write() as session:
        session.execute(sa.delete(models.Block))
    monkeypatch.setattr(tabulating, "_MADE_IN_A_REQUEST", 1)
    for _ in range(2):
        assert lead.get(f"{ORBITS_API}/objects").json["complete"] is False
    assert work() == ["Every object is listed."]
    found = lead.get(f"{ORBITS_API}/objects").json
    assert (found["complete"], found["total"]) == (True, 40)


def test_a_selection_is_downloaded_and_made_into_a_set_and_a_campaign(app, cli, lead, upload, work):
    upload("seen", HEADER + APOPHIS + TC3 + CERES, "name,hazard\nApophis,impactor\n")
    work()
    selection = {"dataset": "seen", "max_moid_au": 0.05, "sort": "h"}
    table = lead.get(f"{ORBITS_API}/objects.csv", query_string=selection).text
    assert table == cli("orbits", "objects", "--where", "max_moid_au=0.05", "--sort", "h").stdout
    typed = logged_in(app, "lead").get("/projects/orbits/objects?q=&max_moid_au=0.05&sort=h&download=1")
    assert lead.get(typed.location).text == table
    apophis, _ = read_rows(table)
    assert [apophis[name] for name in ("full_name", "pha", "label")] == [APOPHIS[:24], "1", "impactor"]
    exported = read_rows(
        cli("export", "scores", "--project", "orbits", "--dataset", "seen", "--out", "-").stdout
    )
    assert exported[0].items() >= apophis.items() - {("designation", "99942")}

    lead.post(
        f"{ORBITS_API}/objects/sets", json={"selection": selection, "name": "near", "label": "impactor"}
    )
    work()
    assert listed(lead, "designation", dataset="near", sort="h") == ["99942", "2008 TC3"]
    drawn = lead.post(f"{ORBITS_API}/objects/campaigns", json={"selection": selection, "size": 5}).json
    handed = lead.post(f"{ORBITS_API}/campaigns/{drawn['campaign']['id']}/leases", json={"count": 5}).json
    assert [item["name"] for item in handed["items"]] == ["2008 TC3"]
    again = lead.post(f"{ORBITS_API}/objects/campaigns", json={"selection": selection, "size": 5}).json
    assert "Campaign 1 already asks about these objects" in again["message"]


def test_a_blind_scanner_finds_an_objects_names_but_not_its_scores_label_or_sets(api, lead, upload, work):
    upload("seen", HEADER + APOPHIS + CERES)
    work()
    lead.post(f"{ORBITS_API}/objects/campaigns", json={"selection": {"q": "Apophis"}, "size": 1})
    scanner = api("bo", "scanner")
    (row,) = listed(scanner, None, q="2004 MN4")
    assert (row["name"], row["blind"], row["hoi"], row["expected_au"]) == (APOPHIS[:24], True, None, None)
    assert listed(scanner) == ["(1) Ceres"]
    for hidden in ({"dataset": "seen"}, {"min_risk": 0}, {"label": "none"}):
        assert listed(scanner, q="Apophis", **hidden) == []
    assert scanner.get(f"{ORBITS_API}/objects.csv").status_code == 403


def test_no_page_of_an_orbit_project_speaks_of_streaks(app, api, cli, lead, upload, work):
    upload("seen", HEADER + APOPHIS + TC3 + CERES, "name,hazard\nApophis,impactor\n")
    work()
    cli("orbits", "follow-up", "--dataset", "seen", "--years", 10)
    cli("campaign", "create", "--project", "orbits", "--dataset", "seen", "--size", 1)
    api("bo", "scanner")
    for person, least in (("lead", 25), ("bo", 10)):
        client, waiting, texts = logged_in(app, person), {"/projects/orbits"}, {}
        while waiting:
            page = client.get(address := waiting.pop(), follow_redirects=True)
            assert page.status_code == 200, address
            body = page.text.partition("</head>")[2]
            said = re.findall(r'(?:title|aria-label|placeholder|alt)="([^"]*)"', body)
            texts[address] = " ".join([re.sub("<[^>]*>", " ", body), *said])
            waiting |= set(re.findall(r'href="(/projects/orbits/[^"?#]*)', body)) - texts.keys()
        assert len(texts) >= least
        words = "night|exposure|implant|cutout|download original"
        assert {at: found for at, text in texts.items() if (found := re.findall(words, text, re.I))} == {}
        for address in ("/projects/orbits/guide", "/projects/orbits/campaigns/1/label"):
            assert "0.05 au or less" in client.get(address).text
            assert "minimum orbit intersection distance" in client.get(address).text


def test_the_guides_examples_lie_on_their_sides_of_the_rule(lead):
    cards = [lead.get(f"{ORBITS_API}/guide/{word}/0").text for word in ("impactor", "benign")]
    impactor, benign = (float(re.search(r">MOID<[^0]*?[^>]*>[^>]*>([0-9.]+) au", card)[1]) for card in cards)
    assert impactor < 0.05 < benign
