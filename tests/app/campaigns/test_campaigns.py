import pytest
import sqlalchemy as sa
from tests.support import logged_in, read_rows, truth_table, write_cutouts, write_files

from skysieve.ensembles.models import Ensemble, Score
from skysieve.items.models import Entry


@pytest.fixture(autouse=True)
def night(cli, tmp_path, cutouts):
    cli("import", write_cutouts(tmp_path / "in", cutouts[:120]), "--dataset", "night")


@pytest.fixture
def draw(cli):
    command = ("campaign", "create", "--dataset", "night", "--out", "-")
    return lambda size, *options: read_rows(cli(*command, "--size", size, *options).stdout)


def test_bands_follow_the_scores_and_a_seed_repeats_the_draw(draw, home):
    sample = draw(30, "--seed", 1)
    assert sample == draw(30, "--seed", 1) != draw(30, "--seed", 2)
    with home.db.read() as session:
        verdicts = dict(session.execute(sa.select(Entry.name, Entry.verdict)).all())
    assert len({row["name"] for row in sample}) == 30
    assert {"low", "high"} <= {row["band"] for row in sample}
    for row in sample:
        verdict = verdicts[row["name"]]
        assert row["band"] == ("low" if verdict < 0.1 else "high" if verdict > 0.9 else "mid")


def test_labelled_items_are_not_drawn_again(draw, cli, tmp_path, cutouts):
    cli("labels", "import", write_files(tmp_path, {"l.csv": truth_table(cutouts[:100])}) / "l.csv")
    assert {row["name"] for row in draw(50)} == {cutout.name for cutout in cutouts[100:120]}
    cli("labels", "import", write_files(tmp_path, {"l.csv": truth_table(cutouts[:120])}) / "l.csv")
    again = "campaign", "create", "--dataset", "night", "--size", 5
    assert "Nothing unlabelled in night is left to draw" in cli(*again, status=1).stderr
    assert "falls in the chosen bands" in cli(*again, "--low", 0, status=1).stderr


def test_a_later_question_is_drawn_among_what_passes_the_earlier(draw, home):
    with home.db.read() as session:
        threshold = session.get(Ensemble, 1).thresholds["rb"]
        rows = session.execute(
            sa.select(Entry.name, Score.questions).join(Score, Score.item_id == Entry.item_id)
        )
        real = {name for name, questions in rows if questions["rb"] >= threshold}
    assert {row["name"] for row in draw(120, "--question", "sl")} == real


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--dataset", "other", "--size", 5], "no dataset called other"),
        (["--dataset", "night", "--size", 0], "size"),
        (["--dataset", "night", "--size", 5, "--question", "xy"], "no question called xy"),
        (["--dataset", "night", "--size", 5, "--low", 0, "--mid", 0, "--high", 0], "at least one band"),
    ],
)
def test_a_bad_request_gets_one_line(cli, options, cause):
    (line,) = cli("campaign", "create", *options, status=1).stderr.splitlines()
    assert cause in line


def test_label_opens_the_newest_open_campaign(draw, app, add_user):
    draw(3), draw(3)
    add_user("lead", "lead")
    lead = logged_in(app, "lead")
    assert lead.get("/label").location.endswith("/campaigns/2/label")
    lead.post("/projects/streaks/campaigns/2/close")
    assert lead.get("/label").location.endswith("/campaigns/1/label")
    lead.post("/projects/streaks/campaigns/1/close")
    assert "nothing to label" in lead.get("/label").text
