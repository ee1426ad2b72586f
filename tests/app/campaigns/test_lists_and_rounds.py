"""Campaigns that are drawn from a list, and those that learn as they go."""

import io

import sqlalchemy as sa
from tests.app.uploading import upload
from tests.galaxies import ZOO, drawn, label_table, make_zoo
from tests.support import read_rows

from skysieve.campaigns.redrawing import queue_redraws
from skysieve.jobs.models import Job
from skysieve.jobs.running import run_job
from skysieve.projects.services import get_project
from skysieve.training.automatic import queue_due_retrains


def test_a_list_gives_its_unlabelled_items_and_names_what_it_does_not_know(api, cli, tmp_path):
    names = list(make_zoo(lead := api(), labelled=2, count=30))
    (table := tmp_path / "list.csv").write_text("\n".join(["name", *names[:8], names[5], "stray.png"]))
    result = cli("campaign", "create", "--items", table, "--out", "-", "--project", "zoo", status=1)
    assert sorted(row["name"] for row in read_rows(result.stdout)) == names[2:8]
    assert "stray.png: line 11: no item has this name" in result.stderr

    assert {draw["name"] for draw in drawn(lead, names=names[10:20], size=4)} < set(names[10:20])
    assert {draw["item_id"] for draw in drawn(lead, item_ids=["7", "9", "999"])} == {"7", "9"}
    assert len(drawn(lead, item_ids=[*range(1, 70_000)])) == 28
    assert [draw["name"] for draw in drawn(lead, filter={"name": "-025"})] == [names[25]]
    for body, reason in [
        ({"names": names[:2]}, "Nothing unlabelled on the list"),
        ({"names": ["stray.png"]}, "names no item"),
        ({"item_ids": []}, "None of these items"),
        ({"size": 3}, "give datasets and a size"),
    ]:
        assert reason in lead.post(f"{ZOO}/campaigns", json=body).text


def test_a_campaign_retrains_after_each_round_and_redraws_what_nobody_has_started(api, home):
    truth = make_zoo(lead := api(), count=100)
    names = list(truth)

    def use_scores(ring_chances):
        rows = "".join(f"{name},{1 - p},0,0,{p}\n" for name, p in zip(names, ring_chances, strict=True))
        table = io.BytesIO(f"name,p_smooth,p_spiral,p_edge-on,p_ring\n{rows}".encode())
        assert (
            lead.post(f"{ZOO}/ensembles/scores", data={"scores": (table, "s.csv"), "model": "mine"}).json[
                "scored"
            ]
            == 100
        )

    def retrains_after(answered):
        upload(lead, {}, label_table(truth, answered), dataset="sky", project="zoo")
        with home.db.write() as session:
            queue_due_retrains(session)
            return session.execute(
                sa.update(Job).where(Job.state == "queued", Job.task == "train").values(state="done")
            ).rowcount

    use_scores([1 - number / 100 for number in range(100)])
    assert {
        each["name"] for each in drawn(lead, datasets=["sky"], size=30, find="ring", retrain_every=10)
    } == set(names[:30])
    assert [retrains_after(names[:9]), retrains_after(names[:12]), retrains_after(names[:20])] == [0, 1, 0]

    held = [each["name"] for each in lead.post(f"{ZOO}/campaigns/1/leases", json={"count": 3}).json["items"]]
    use_scores([number / 100 for number in range(100)])
    with home.db.write() as session:
        queue_redraws(session, get_project(session, "zoo"))
        job_id = session.scalar(sa.select(Job.id).where(Job.task == "redraw"))
    assert run_job(home, job_id).result["redrawn"] == 7
    now_drawn = [draw["name"] for draw in lead.get(f"{ZOO}/campaigns/1/draws").json["results"]]
    assert sorted(now_drawn) == sorted([*names[:20], *held, *names[-7:]])
    assert [retrains_after(now_drawn), retrains_after(now_drawn)] == [1, 0]
