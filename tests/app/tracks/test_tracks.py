import io

import numpy as np
import pytest
import sqlalchemy as sa
from tests.scanning import answer, cutout_name, set_verdicts, upload
from tests.support import STREAKS_API, logged_in
from tests.track_support import MJD, PALOMAR, add_catalogue, add_streaks, add_track, flyby, ids_of

from skysieve.items.facts import add_facts, pipeline_source, remove_facts
from skysieve.items.models import Dataset
from skysieve.jobs.models import Job
from skysieve.labels.models import Consensus
from skysieve.upkeep.deleting import delete_with_dependents
from skysieve_ml.tracks import simulate

NIGHT = f"{STREAKS_API}/datasets/night"
KNOWN, OTHER = flyby(), flyby((200, 30), 200, 35)


def column(rows, names, key):
    return [rows[name][key] for name in names]


def tonight(client):
    return client.get(f"{STREAKS_API}/tonight/objects").json


def regroup(client, key, do, items=()):
    return client.post(f"{NIGHT}/regroupings", json={"key": key, "do": do, "items": list(items)})


def test_a_track_is_not_checked_until_a_catalogue_says_that_it_is_known_or_new(home, api, listed):
    known, new, lead = add_track(home, KNOWN), add_track(home, OTHER), api()
    before = listed()
    assert {row["state"] for row in before.values()} == {"not checked"}
    assert (
        len(set(column(before, known, "track"))) == 1 and len({row["track"] for row in before.values()}) == 2
    )
    assert float(before[known[0]]["length_arcsec"]) == pytest.approx(31, abs=3)
    cursor = lead.get(f"{STREAKS_API}/feed").json["next_cursor"]

    add_catalogue(home, {"(99001) Testa": KNOWN})
    after = listed()
    assert column(after, known + new, "known_object") == ["99001"] * 3 + [""] * 3
    assert column(after, known + new, "track") == column(before, known + new, "track")
    first, second = tonight(lead)["objects"]
    assert (first["state"], second["state"], second["card"]["project"]) == ("new", "known", "orbits")
    assert [tile["name"] for tile in first["tiles"]] == new and not tonight(lead)["night"]["exposures"]
    news = lead.get(f"{STREAKS_API}/feed?cursor={cursor}").json["results"]
    assert sorted(find["meta"]["track_state"] for find in news) == ["known"] * 3 + ["new"] * 3


def test_better_elements_for_the_same_objects_are_checked_against(home, listed):
    names = add_track(home, KNOWN)
    add_catalogue(home, {"2018 AB": flyby((10, 10))})
    assert column(listed(), names, "known_object") == [""] * 3
    add_catalogue(home, {"2018 AB": KNOWN})
    assert column(listed(), names, "known_object") == ["2018 AB"] * 3


def test_places_that_are_taken_back_queue_an_update(home, listed):
    items = ids_of(home, add_track(home, OTHER))
    listed()
    with home.db.write() as session:
        remove_facts(session, pipeline_source(None), items)
        assert session.scalars(sa.select(Job.task).filter_by(state="queued")).all() == ["tracks"]


def test_a_stale_catalogue_never_makes_a_track_new(home, cli, listed):
    add_catalogue(home, {"2016 AB": flyby((10, 10), mjd=MJD - 400)})
    add_track(home, OTHER)
    assert {row["state"] for row in listed().values()} == {"not checked"}
    assert "dates from 2017" in cli("tracks", "list", "--dataset", "night", "--out", "-").stderr


def test_a_known_objects_rejected_streak_is_kept_until_a_person_or_the_catalogue_says_otherwise(
    home, api, listed
):
    lead, items = api(), ids_of(home, names := add_track(home, KNOWN))
    set_verdicts(home, {items[0]: 0.01, items[1]: 0.01})
    add_catalogue(home, {"2018 AB": KNOWN})
    assert column(listed(), names, "kept") == ["1"] * 3
    found = lead.get(f"{STREAKS_API}/known-objects").json
    assert (found["overall"]["hits"], found["overall"]["total"]) == (1, 3)
    assert sorted(map(int, found["missed"])) == items[:2] and len(found["by"]) == 5
    assert "Airmass" in logged_in(lead.application, "lead").get("/projects/streaks/known-objects").text

    answer(lead, items[:1], "ditch")
    assert list(listed()) == names[1:]
    assert lead.delete("/api/v1/projects/orbits/datasets/catalogue").status_code == 204
    assert list(listed()) == names[2:]
    with home.db.read() as session:
        assert session.scalars(sa.select(Consensus.item_id).filter_by(project_id=1)).all() == items[:1]


def test_a_rejected_cutout_on_a_tracks_path_is_offered_and_joins_once_it_is_kept(home, api, listed):
    lead, items = api(), ids_of(home, names := add_track(home, OTHER, (0, 0.4, 0.9, 1.3)))
    (crossing,) = ids_of(home, add_track(home, flyby((200, 30), 110, 35), [0.01]))
    set_verdicts(home, {items[1]: 0.01, crossing: 0.01})
    assert names[1] not in listed()
    assert [tile["name"] for tile in tonight(lead)["objects"][0]["offers"]] == [names[1]]
    answer(lead, [items[1]], "keep")
    assert len(set(column(listed(), names, "track"))) == 1


def test_a_split_and_a_join_survive_relinking_and_can_be_undone(home, api, listed):
    ann, items = api("ann", "scanner"), ids_of(home, names := add_track(home, OTHER, (0, 0.3, 0.6, 0.9, 1.2)))
    (name,) = set(column(listed(), names, "track"))
    assert regroup(ann, "a", "split", items).status_code == 400
    for _ in range(2):
        assert regroup(ann, "a", "split", items[:2]).status_code == 204
    names += add_track(home, OTHER, [1.5])
    tracks = column(listed(), names, "track")
    assert tracks[0] == tracks[1] != name and tracks[2:] == [name] * 4

    assert regroup(ann, "b", "join", [items[0], items[4]]).status_code == 204
    assert column(listed(), names, "track") == [name] * 6
    assert regroup(api("bo", "scanner"), "b", "undo").status_code == 404
    regroup(ann, "b", "undo")
    assert len(set(column(listed(), names, "track"))) == 2
    with home.db.write() as session:
        delete_with_dependents(session, Dataset.__table__, Dataset.name == "night")


def test_streaks_of_one_exposure_cannot_be_joined(home, api, listed):
    items = ids_of(home, [add_track(home, each)[0] for each in (KNOWN, OTHER)])
    listed()
    assert "one exposure" in regroup(api(), "a", "join", items).json["message"]


def test_a_ditched_streak_leaves_its_track_and_a_ditched_track_stays_whole(home, api, listed):
    lead, items = api(), ids_of(home, names := add_track(home, OTHER))
    (name,) = set(column(listed(), names, "track"))
    answer(lead, items[:1], "ditch")
    assert tonight(lead)["updating"]
    assert column(listed(), names, "track") == ["", name, name]
    answer(lead, items, "ditch")
    assert {(row["track"], row["state"]) for row in listed().values()} == {(name, "ditched")}
    assert not tonight(lead)["updating"]


def test_a_satellite_is_artificial_while_its_elements_are_there(home, api, listed):
    lead, satellite = api(), simulate.high_satellite(PALOMAR, MJD)
    add_streaks(home, simulate.satellite_streaks(satellite, PALOMAR, MJD + np.array([0, 0.02, 0.04])))

    def send(text):
        return lead.post(f"{STREAKS_API}/satellites", data={"file": (io.BytesIO(text.encode()), "high.tle")})

    assert "line 1" in send("name,a,e\nCeres,2.7,0.1").json["message"]
    stored = send("\r\n".join(satellite)).json
    assert {(row["state"], row["known_object"]) for row in listed().values()} == {("artificial", "")}
    lead.delete(f"{STREAKS_API}/satellites/{stored['id']}")
    assert {row["state"] for row in listed().values()} == {"not checked"}


def test_a_scanner_is_not_shown_a_track_while_a_campaign_asks_about_one_of_its_streaks(home, api, listed):
    lead, ann, items = api(), api("ann", "scanner"), ids_of(home, add_track(home, KNOWN))
    add_catalogue(home, {"2018 AB": KNOWN})
    (name,) = {row["track"] for row in listed().values()}
    report = lead.post(f"{NIGHT}/reports", json={"submitter": "A. Lead"}).json
    lead.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 1})
    assert tonight(ann)["night"]["blind"] == 1
    for address in (
        "tracks",
        "streaks.csv",
        "reports",
        f"reports/{report['id']}.xml",
        "predictions.csv?at=58153.4",
    ):
        assert name in lead.get(f"{NIGHT}/{address}").text
        assert name not in ann.get(f"{NIGHT}/{address}").text
    assert logged_in(ann.application, "ann").get(f"/projects/streaks/tracks/night/{name}").status_code == 404
    answer(ann, items, "keep")
    assert [each["name"] for each in tonight(ann)["objects"]] == [name]


def test_cutouts_with_no_place_stay_candidates_until_a_place_arrives(home, api, listed):
    upload(lead := api(), "night", [cutout_name(1)])
    set_verdicts(home, {1: 0.9})
    shown = tonight(lead)
    assert shown["notes"] == [
        "1 candidate has no coordinates or exposure times, and cannot be linked or identified."
    ]
    assert len(shown["night"]["exposures"]) == 1 and not shown["updating"]
    assert listed()[cutout_name(1)]["note"] == "It has no coordinates or exposure times."

    place = {"ra1": 10, "dec1": 95, "ra2": 10.01, "dec2": 5, "start_mjd": MJD, "end_mjd": MJD + 3e-4}
    with home.db.write() as session:
        add_facts(session, pipeline_source(None), {1: place})
        assert (
            session.scalar(sa.select(Job.state).filter_by(task="tracks").order_by(Job.id.desc())) == "queued"
        )
    assert "make no sense" in listed()[cutout_name(1)]["note"]
