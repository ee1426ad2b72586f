import base64
import io
import subprocess
import time
from xml.etree import ElementTree

import sqlalchemy as sa
from tests.orbit_support import APOPHIS, CERES, HEADER, ORBITS_API, TC3, mpc_line
from tests.support import logged_in, read_rows

from skysieve.jobs.models import Job
from skysieve.jobs.running import run_job
from skysieve.orbits import cards
from skysieve.training.sets import services
from skysieve_ml.orbits.dynamics import impactors

FEW_YEARS = "--first-year", 2, "--last-year", 10


def import_set(lead, name, content, **fields):
    form = {"file": (io.BytesIO(content.encode()), "set.csv"), **fields}
    return lead.post(f"{ORBITS_API}/sets/{name}", data=form).json


def test_an_answer_overrides_its_sets_label_but_a_held_out_object_stays_held_out(
    home, lead, upload, training_labels
):
    upload("seen", HEADER + APOPHIS + TC3 + CERES)
    run_job(home, int(lead.post(f"{ORBITS_API}/sets/PHOs/phos", json={"catalogue": "seen"}).json["id"]))
    assert training_labels() == {
        "99942": ("impactor", True, True),
        "2008 TC3": ("benign", True, False),
        "1": ("benign", True, False),
    }
    upload("seen", "", "name,hazard\n2008 TC3,impactor\nApophis,benign\n")
    assert training_labels() == {
        "99942": ("benign", False, True),
        "2008 TC3": ("impactor", False, False),
        "1": ("benign", True, False),
    }
    seen, phos = lead.get(f"{ORBITS_API}/sets").json["results"]
    assert (phos["size"], phos["held_out"]) == (1, True)
    assert (seen["label"], seen["answered"], seen["overridden"]) == ("benign", 2, 1)


def test_a_refreshed_catalogue_updates_an_object_and_keeps_its_label_even_once_it_is_numbered(lead, upload):
    upload("mpc", mpc_line("K06S27X", "K1972", 0.2, name="2006 SX27"), "name,hazard\n2006 SX27,impactor\n")
    assert upload("mpc", mpc_line("~02pM", "K2669", 0.3, name="(630872) 2006 SX27"))["known"] == 1
    assert upload("mpc", mpc_line("~02pM", "K2011", 0.4, name="(630872)"))["known"] == 1
    (row,) = read_rows(lead.get(f"{ORBITS_API}/sets/mpc/orbits.csv").text)
    assert (row["full_name"], row["e"], row["hazard"]) == ("(630872) 2006 SX27", "0.3000000", "impactor")


def test_the_label_chosen_last_wins_and_a_frozen_set_never_changes(lead, upload, training_labels):
    upload("seen", HEADER + TC3 + CERES)
    made = import_set(lead, "fell", "designation\nK08T03C\n2099 XX9\n", label="impactor")
    assert (made["size"], made["rejections"][0]["name"]) == (1, "set.csv, line 3")
    upload("later", HEADER + TC3)
    assert training_labels()["2008 TC3"][0] == "impactor"
    lead.put(f"{ORBITS_API}/sets/later/label", json={"label": "benign"})
    assert training_labels()["2008 TC3"][0] == "benign"

    lead.put(f"{ORBITS_API}/sets/seen/label", json={"label": "none"})
    lead.post(f"{ORBITS_API}/sets/fell/freeze")
    upload("fell", HEADER + CERES)
    assert training_labels().keys() == {"2008 TC3"}
    assert lead.put(f"{ORBITS_API}/sets/fell/label", json={"label": "benign"}).status_code == 409
    assert lead.put(f"{ORBITS_API}/sets/seen/label", json={"label": "maybe"}).status_code == 400


def test_a_lead_compares_combines_exports_and_imports_sets(cli, upload, tmp_path):
    upload("one", HEADER + APOPHIS + TC3), upload("other", HEADER + TC3 + CERES)
    rows = {row["measure"]: row for row in read_rows(cli("orbits", "sets", "compare", "one", "other").stdout)}
    assert (rows["In both"]["one"], rows["PHAs (%)"]["one"], rows["Flagged (%)"]["other"]) == (
        "1",
        "50.0",
        "50.0",
    )
    for operation, members in {"union": 3, "intersection": 1, "difference": 1}.items():
        said = cli(
            "orbits", "sets", "combine", operation, "one", "other", "--into", operation, "--label", "none"
        )
        assert f"has {members} members" in said.stdout
    taken = cli(
        "orbits", "sets", "combine", "union", "one", "other", "--into", "one", "--label", "none", status=1
    )
    assert "already has" in taken.stderr

    cli("orbits", "sets", "export", "union", "--out", tmp_path / "set.csv")
    cli(
        "orbits", "sets", "import", tmp_path / "set.csv", "--into", "again", "--label", "benign", "--held-out"
    )
    assert "the label benign, and is frozen" in cli("orbits", "sets", "freeze", "again").stdout
    first = read_rows(cli("orbits", "sets", "list").stdout)[0]
    assert list(first.values())[:5] == ["again", "benign", "1", "1", "3"]
    assert "In both,3,3" in cli("orbits", "sets", "compare", "again", "union").stdout


def test_a_set_that_is_cut_short_trains_nothing_and_the_same_command_finishes_it(
    cli, upload, monkeypatch, training_labels
):
    def first_only(item_ids):
        yield item_ids[:1]
        raise OSError("the power went")

    upload("seen", HEADER + TC3 + CERES)
    command = "orbits", "sets", "combine", "union", "seen", "seen", "--into", "both", "--label", "impactor"
    with monkeypatch.context() as patch:
        patch.setattr(services, "chunked", first_only)
        cli(*command, status=1)
    assert [label[0] for label in training_labels().values()] == ["benign"] * 2
    cli(*command)
    assert "both,impactor,0,0,2,0,0,made_from the union" in cli("orbits", "sets", "list").stdout


def test_an_interrupted_set_of_impactors_is_finished_by_the_same_command(cli, monkeypatch, training_labels):
    monkeypatch.setattr(impactors, "CHUNK", 10)
    made, make_chunk = [], impactors.make_chunk

    def fail_once_at_the_second(plan, chunk, progress):
        made.append(chunk)
        if made == [0, 1]:
            raise OSError("the power went")
        return make_chunk(plan, chunk, progress)

    monkeypatch.setattr(impactors, "make_chunk", fail_once_at_the_second)
    command = "orbits", "impactors", "--count", 25, *FEW_YEARS
    cli(*command, "--dataset", "known", status=1)
    assert ("known,none,0,0,10," in cli("orbits", "sets", "list").stdout, training_labels()) == (True, {})
    assert "25 impactors" in cli(*command, "--dataset", "known").stdout
    assert made == [0, 1, 1, 2]
    assert "not made with these settings" in cli(*command, "--dataset", "known", "--seed", 1, status=1).stderr
    assert "count 25; seed 0; floor_km_s 11.3" in cli("orbits", "sets", "list").stdout
    stored = read_rows(cli("orbits", "sets", "export", "known", "--out", "-").stdout)
    unbroken = read_rows(cli(*command, "--out", "-").stdout)
    assert [(row["designation"], row["e"]) for row in stored] == [
        (r["designation"], r["e"]) for r in unbroken
    ]
    assert {label[0] for label in training_labels().values()} == {"impactor"}


def test_simulated_impactors_that_are_uploaded_are_not_taken_for_benign(cli, upload, training_labels):
    upload("theirs", cli("orbits", "impactors", "--count", 5, *FEW_YEARS, "--out", "-").stdout)
    assert [label[0] for label in training_labels().values()] == ["impactor"] * 5


def test_a_cancelled_simulation_leaves_no_set(home, lead):
    job = lead.post(f"{ORBITS_API}/sets/known/impactors", json={"count": 10}).json
    assert lead.post(f"{ORBITS_API}/jobs/{job['id']}/cancel").json["state"] == "cancelled"
    assert lead.get(f"{ORBITS_API}/sets").json["results"] == []


def test_a_tied_vote_overrides_nothing(api, lead, upload):
    upload("seen", HEADER + TC3)
    for client, word in ((lead, "impactor"), (api("bo", "scanner"), "benign")):
        client.post(
            f"{ORBITS_API}/submissions", json={"key": "k" * 16, "answers": [{"item": "1", "words": [word]}]}
        )
    (seen,) = lead.get(f"{ORBITS_API}/sets").json["results"]
    assert (seen["answered"], seen["overridden"]) == (1, 0)


def test_a_frozen_label_outranks_every_later_set_and_says_so(cli, lead, upload, training_labels, tmp_path):
    upload("early", HEADER + TC3 + CERES)
    lead.put(f"{ORBITS_API}/sets/early/label", json={"label": "benign"})
    import_set(lead, "fell", "designation\n2008 tc3\n", label="impactor")
    lead.post(f"{ORBITS_API}/sets/fell/freeze")
    assert import_set(lead, "later", HEADER + TC3, label="benign")["outranked"] == {"fell": 1}
    assert "keep the label of fell" in cli("orbits", "sets", "relabel", "early", "--label", "benign").stderr
    (listed := tmp_path / "listed.csv").write_text(HEADER + TC3)
    imported = cli("orbits", "sets", "import", listed, "--into", "listed", "--label", "benign")
    assert "keep the label of fell" in imported.stderr
    lead.post(f"{ORBITS_API}/sets/later/freeze")
    assert training_labels()["2008 TC3"][0] == "impactor"


def test_a_member_of_several_frozen_sets_is_counted_under_the_one_whose_label_it_keeps(
    lead, upload, training_labels
):
    upload("seen", HEADER + TC3 + CERES)
    for name, members, label in [
        ("silent", "Ceres", "none"),
        ("first", "2008 TC3", "impactor"),
        ("second", "2008 TC3\nCeres", "benign"),
        ("third", "2008 TC3\nCeres", "impactor"),
    ]:
        import_set(lead, name, f"designation\n{members}\n", label=label)
        lead.post(f"{ORBITS_API}/sets/{name}/freeze")
    assert {key: label[0] for key, label in training_labels().items()} == {
        "2008 TC3": "impactor",
        "1": "benign",
    }
    outranked = {each["name"]: each["outranked"] for each in lead.get(f"{ORBITS_API}/sets").json["results"]}
    assert (outranked["third"], outranked["seen"]) == ({"second": 1}, {"first": 1})


def test_the_refusal_to_relabel_a_frozen_set_gives_advice_that_works(lead, upload, training_labels):
    upload("seen", HEADER + TC3)
    lead.post(f"{ORBITS_API}/sets/seen/freeze")
    assert "answer for it" in lead.put(f"{ORBITS_API}/sets/seen/label", json={"label": "impactor"}).text
    answers = [{"item": "1", "words": ["impactor"]}]
    lead.post(f"{ORBITS_API}/submissions", json={"key": "k" * 16, "answers": answers})
    assert training_labels()["2008 TC3"][0] == "impactor"


def test_lists_and_tables_of_labels_name_objects_in_any_case_and_packed(lead, upload, training_labels):
    upload("seen", HEADER + APOPHIS + TC3 + CERES, "name,hazard\nCERES,impactor\nK08T03C,impactor\n")
    assert [training_labels()[key][:2] for key in ("1", "2008 TC3")] == [("impactor", False)] * 2
    made = import_set(lead, "listed", "designation\napophis\nceres\nK08T03C\n", label="none")
    assert (made["size"], made["rejections"]) == (3, [])


def test_a_promotion_rescores_every_set_and_the_catalogue(cli, lead, upload, work):
    for name in ("catalogue", "a", "b", "c"):
        upload(name, HEADER + TC3)
    work()
    assert "Scored catalogue" in cli("promote", 1, "--project", "orbits").stdout


def test_the_retrain_form_counts_what_the_snapshot_will_have(app, upload, training_labels):
    upload("seen", HEADER + APOPHIS + TC3 + CERES, "name,hazard\nApophis,impactor\n")
    upload("later", HEADER + CERES.replace("2461200.5", "2461400.5"))
    assert len(training_labels()) == 3
    assert ">3 items are labelled: 1 by" in logged_in(app, "lead").get("/projects/orbits/ensembles").text


def test_the_starters_page_has_its_rates_and_those_on_each_held_out_set(app, lead):
    import_set(lead, "kept-back", HEADER + APOPHIS + TC3 + CERES, label="impactor", held_out="true")
    page = logged_in(app, "lead").get("/projects/orbits/ensembles/1").text
    for shown in ("kept-back", "2 of 3", "Held-out impactors", "Other observed objects", "expected distance"):
        assert shown in page


def test_a_card_shows_the_orbit_and_names_stay_text(app, lead, upload):
    markup = "<img src=x onerror=alert(1)>"
    upload(markup, HEADER + APOPHIS + markup + CERES[9:]), upload("odd", "name,q,e,i\nfar,3,2.5,150\n")
    assert cards.start_compiling()[0].wait() == 0
    drawn = [lead.get(f"{ORBITS_API}/items/{item}/picture") for item in (1, 2, 3)]
    apophis, ceres, far = (" ".join(ElementTree.fromstring(card.data).itertext()) for card in drawn)
    for fact in (
        "99942 Apophis",
        "PHA",
        "0.1911",
        "MOID",
        "19.1",
        "hoi 0.",
        "2029-04",
        "not an impact probability",
    ):
        assert fact in apophis
    assert (markup in ceres, "keeps beyond" in ceres, "unbound" in far, "nan" in far) == (
        True,
        True,
        True,
        False,
    )
    pages = logged_in(app, "lead")
    for path in ("sets", f"sets?first={markup}&second=odd", "follow-up?h=x"):
        response = pages.get(f"/projects/orbits/{path}")
        assert (response.status_code, markup in response.text, "&lt;img" in response.text) == (
            200,
            False,
            True,
        )


def test_a_card_does_not_wait_for_the_compiler(lead, upload, monkeypatch):
    upload("seen", HEADER + APOPHIS)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as endless:
        monkeypatch.setattr(cards, "start_compiling", lambda: (endless, time.monotonic() - 60))
        card = lead.get(f"{ORBITS_API}/items/1/picture").text
    assert ("0.1911" in card, "not ready yet" in card) == (True, True)


def test_a_campaign_keeps_a_cards_score_from_everyone_until_they_answer(cli, api, lead, upload):
    def scored(client):
        (bundled,) = client.get(f"{ORBITS_API}/pictures?items=1").json["pictures"]
        card = client.get(f"{ORBITS_API}/items/1/picture").data
        assert base64.b64decode(bundled["url"].partition(",")[2]) == card
        return b"hoi 0." in card

    upload("seen", HEADER + CERES)
    scanner = api("scanner", "scanner")
    assert (scored(lead), scored(scanner)) == (True, True)
    cli("campaign", "create", "--project", "orbits", "--dataset", "seen", "--size", 1, "--votes", 2)
    assert (scored(lead), scored(scanner)) == (False, False)
    scanner.post(
        f"{ORBITS_API}/submissions", json={"key": "k" * 16, "answers": [{"item": "1", "words": ["benign"]}]}
    )
    assert (scored(lead), scored(scanner)) == (False, True)


def test_the_forms_of_the_sets_page_make_sets(home, app, lead, upload):
    upload("seen", HEADER + APOPHIS + CERES)
    pages, file = logged_in(app, "lead"), (io.BytesIO((HEADER + TC3).encode()), "fell.csv")
    for path, form in {
        "sets": {"name": "fell", "label": "impactor", "held_out": "on", "file": file},
        "pho-sets": {"catalogue": "seen", "name": "PHOs"},
        "combinations": {
            "operation": "difference",
            "first": "seen",
            "second": "PHOs",
            "name": "rest",
            "label": "none",
        },
        "sets/rest/label": {"label": "benign"},
        "sets/rest/freeze": {},
        "impactors": {"name": "known", "count": "10"},
    }.items():
        assert (
            '<div class="alert alert-danger'
            not in pages.post(f"/projects/orbits/{path}", data=form, follow_redirects=True).text
        )
        with home.db.read() as session:
            waiting = session.scalars(
                sa.select(Job.id).where(Job.task.in_(["pho_set", "combine_sets"]))
            ).all()
        assert all(run_job(home, job_id).state == "done" for job_id in waiting)
    sets = lead.get(f"{ORBITS_API}/sets").json["results"]
    assert [(s["name"], s["label"], s["size"], s["held_out"], s["frozen"]) for s in sets[1:]] == [
        ("fell", "impactor", 1, True, False),
        ("PHOs", "impactor", 1, True, False),
        ("rest", "benign", 1, False, True),
    ]
