"""The lead's console: the sampler's strategies, rates, completeness, suspect labels and the dashboard."""

import random

import pytest
import sqlalchemy as sa
from tests.support import STREAKS_API, logged_in, read_rows, truth_table, write_cutouts, write_files

from skysieve.campaigns import pools
from skysieve.campaigns.models import Draw
from skysieve.ensembles.models import Ensemble, ScoringCounts
from skysieve.ensembles.scoring import current_scorer, score_and_store
from skysieve.items.models import Dataset, Entry
from skysieve.jobs.models import Job
from skysieve.jobs.running import run_job
from skysieve.training.automatic import queue_due_retrains
from skysieve_ml.streaks import recovery, simulate


@pytest.fixture
def night(cli, tmp_path, cutouts):
    cli("import", write_cutouts(tmp_path / "in", cutouts), "--dataset", "night")


@pytest.fixture
def load(cli, tmp_path):
    return lambda text: cli("labels", "import", write_files(tmp_path, {"l.csv": text}) / "l.csv")


def finished(home, response):
    job = run_job(home, int(response.json["id"]))
    assert job.state == "done", job.message
    return job


def verdicts(home):
    with home.db.read() as session:
        return dict(session.execute(sa.select(Entry.name, Entry.verdict)).all())


def draws(home, campaign):
    with home.db.read() as session:
        return session.scalars(sa.select(Draw).where(Draw.campaign_id == campaign)).all()


def test_each_strategy_draws_as_it_says(night, cli, home, api):
    for strategy in ("spread", "bands", "uncertainty", "random"):
        cli(
            "campaign", "create", "--dataset", "night", "--size", 30, "--strategy", strategy, "--disagreement"
        )
    listed = read_rows(api().get(f"{STREAKS_API}/campaigns/1/draws.csv").text)
    assert {tuple(row.values()) for row in listed} == {(draw.name, draw.band) for draw in draws(home, 1)}
    scores = verdicts(home)
    assert 5 <= sum(draw.chance is not None for draw in draws(home, 1) if draw.band == "low") < 10
    assert all(draw.chance for draw in draws(home, 2))
    nearest = sorted(scores, key=lambda name: abs(scores[name] - 0.5))[:20]
    assert len({draw.name for draw in draws(home, 3)} & set(nearest)) >= 18  # an exposure's cap may bar a few
    assert [draw.chance for draw in draws(home, 4)] == pytest.approx([0.1] * 30, rel=0.5)


def test_a_campaign_that_labels_all_that_passed_gives_the_true_rates(
    night, cli, load, api, app, home, cutouts
):
    """Ten asteroids are called cosmic rays, so that there are false positives to count."""
    plausible = {name for name, verdict in verdicts(home).items() if verdict >= 0.5}
    table = truth_table(cutouts).replace("short,keep", "short,ditch", 10)
    kept = {line.split(",")[0] for line in table.splitlines() if line.endswith("keep")} & plausible
    cli("campaign", "create", "--dataset", "night", "--size", 270, "--retrain")
    load(table)
    quality = api("lead", "lead").get(f"{STREAKS_API}/datasets/night/quality").json
    assert (quality["raw"], quality["plausible"], quality["kept"]) == (300, len(plausible), len(kept))
    assert len(plausible) <= quality["screened"] < 300
    (rates,) = quality["campaigns"]
    assert rates["precision"] == pytest.approx(
        dict.fromkeys(("value", "low", "high"), len(kept) / len(plausible))
    )
    assert rates["false_positive_rate"]["value"] == pytest.approx(len(plausible - kept) / (300 - len(kept)))
    assert (
        f"{100 * len(kept) / len(plausible):.3g}%"
        in logged_in(app, "lead").get("/projects/streaks/dashboard").text
    )

    for _ in range(2):
        with home.db.write() as session:
            session.execute(sa.update(Ensemble).values(settings={"completeness": 0.95}))
            queue_due_retrains(session)
            session.execute(sa.update(Job).values(state="done"))
    with home.db.read() as session:
        (job,) = session.scalars(sa.select(Job))
    assert (job.task, job.arguments["completeness"]) == ("train", 0.95)


def test_completeness_is_measured_by_implants_and_known_objects(
    night, load, api, app, home, cutouts, monkeypatch
):
    monkeypatch.setattr(recovery, "_PER_CELL", 4)
    monkeypatch.setattr(recovery, "_TYPICAL", 100)
    asteroid, ghost = (next(c for c in cutouts if c.kind == kind) for kind in ("asteroid", "blank"))
    load(f"name,label,asteroid\n{asteroid.name},,2018 AB\n{ghost.name},,2018 CD\n")
    lead = api("lead", "lead")
    job = finished(home, lead.post(f"{STREAKS_API}/datasets/night/completeness"))
    found = lead.get(f"{STREAKS_API}/datasets/night/quality").json["completeness"]
    assert 0.8 < found["low"] < found["value"] <= found["high"]
    assert lead.get(f"{STREAKS_API}/quality").json["completeness_by_version"] == {"1": found}
    pages = logged_in(app, "lead")
    assert "1 of 2" in pages.get("/projects/streaks/dashboard/nights/night").text
    assert "Implanting streaks" in pages.get(f"/projects/streaks/jobs/{job.id}").text


def test_the_form_shows_each_bands_count(night, app, add_user, home, cutouts, monkeypatch):
    add_user("lead", "lead")
    lead, high = logged_in(app, "lead"), sum(verdict > 0.7 for verdict in verdicts(home).values())
    page = lead.get("/projects/streaks/dashboard/bands?datasets=night&mid_to=0.7").text
    assert f"<strong>{high}</strong> high" in page

    def preview(**asked):
        body = {"datasets": ["night"], "size": 1, "mid_to": 0.7, **asked}
        return lead.post(f"{STREAKS_API}/campaigns/preview", json=body).json

    real = sum("real" in cutout.words for cutout in cutouts)
    assert preview(question="rb")["bands"]["high"] == pytest.approx(real, rel=0.15)
    monkeypatch.setattr(pools, "_PREVIEW_SAMPLE", 100)
    sampled = preview()
    assert (sampled["estimated"], sampled["bands"]["high"]) == (["low"], high)
    assert sum(sampled["histogram"]) == pytest.approx(300, rel=0.1)
    monkeypatch.setattr(pools, "_PREVIEW_SAMPLE", 10)
    by_reading = preview()
    monkeypatch.setattr(pools, "_LARGE_BAND", 100)  # so the sample's ids are listed instead
    assert preview() == by_reading
    lead.post(f"{STREAKS_API}/campaigns", json={"datasets": ["night"], "size": 1, "seed": 7})
    assert "spread, seed 7" in lead.get("/projects/streaks/campaigns").text


def test_a_chunk_that_is_scored_twice_is_tallied_once(night, home, project):
    ensemble, scorer = current_scorer(home, project)
    with home.db.read() as session:
        dataset = session.get(Dataset, 1)
    score_and_store(home, project, dataset, ensemble, scorer, {1: 1, 2: 2}, {})
    with home.db.read() as session:
        assert session.get(ScoringCounts, 1).scored == 300


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_flipped_labels_are_the_most_suspect_and_go_for_review(cli, load, api, home, tmp_path):
    cutouts = list(simulate.night(2000, seed=5, asteroids=0.3))
    flipped = {cutout.name for cutout in random.Random(1).sample(cutouts, 100)}
    said = {c.name: "keep" if ("keep" in c.words) != (c.name in flipped) else "ditch" for c in cutouts}
    cli("import", write_cutouts(tmp_path / "in", cutouts), "--dataset", "night")
    load("name,label\n" + "".join(f"{name},{word}\n" for name, word in said.items()))
    lead = api("lead", "lead")
    finished(home, lead.post(f"{STREAKS_API}/suspects"))
    ranked = [suspect["name"] for suspect in lead.get(f"{STREAKS_API}/suspects").json["results"]]
    assert len(flipped.intersection(ranked[:150])) >= 80

    campaign = lead.post(f"{STREAKS_API}/suspects/review", json={"size": 20}).json["campaign_id"]
    leased = (
        api("scanner", "scanner").post(f"{STREAKS_API}/campaigns/{campaign}/leases", json={}).json["items"]
    )
    assert {item["name"] for item in leased} == set(ranked[:20])
    load(f"name,label\n{ranked[20]},{'ditch' if said[ranked[20]] == 'keep' else 'keep'}\n")
    assert lead.get(f"{STREAKS_API}/suspects").json["results"][0]["name"] == ranked[21]
