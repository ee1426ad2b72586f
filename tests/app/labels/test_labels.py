import pytest
import sqlalchemy as sa
from tests.support import STREAKS_API, noise, write_files

from skysieve.items.models import Item
from skysieve.labels.models import Label

NAMES = ["a.jpg", "b.jpg", "x/twin.jpg", "y/twin.jpg", "z/=1+1.jpg"]


@pytest.fixture(autouse=True)
def items(cli, tmp_path):
    """Their ids are 1 to 5, in the order of NAMES."""
    cli("import", write_files(tmp_path / "in", {n: noise(i) for i, n in enumerate(NAMES)}), "--dataset", "d")


@pytest.fixture
def load(cli, tmp_path):
    return lambda text, **how: cli(
        "labels", "import", write_files(tmp_path, {"l.csv": text}) / "l.csv", **how
    )


@pytest.fixture
def exported(cli):
    return lambda: cli("labels", "export", "--out", "-").stdout.splitlines()[1:]


def label(client, key, item, *words):
    return client.post(
        f"{STREAKS_API}/submissions", json={"key": key, "answers": [{"item": item, "words": words}]}
    )


def history(home):
    with home.db.read() as session:
        return [sorted(words) for words in session.scalars(sa.select(Label.words).order_by(Label.id))]


def test_a_corrected_file_corrects_and_the_same_file_changes_nothing(load, exported, home):
    load("name,rb,sl,kd\na.jpg,real,short,keep\n")
    load("name,rb,sl,kd\na.jpg,Bogus,,\n")
    assert "0 stored, 1 unchanged" in load("name,rb,sl,kd\na.jpg,bogus,,\n").output
    assert exported() == ["a.jpg,bogus,,ditch"]
    assert history(home) == [["keep", "real", "short"], ["bogus"], ["bogus"]]


@pytest.mark.parametrize(
    ("rows", "reason"),
    [
        ("b.jpg,maybe,", "rb must be real or bogus, not 'maybe'"),
        ("b.jpg,,streak", "unknown label word 'streak'"),
        ("b.jpg,bogus,keep", "bogus contradicts keep"),
        ("b.jpg,real,\nb.jpg,bogus,", "rows for this item disagree"),
        ("b.jpg,,keep,extra", "there are more cells than columns"),
        ("c.jpg,real,", "no item has this name"),
        ("z/twin.jpg,real,", "no item has this name"),
        ("twin.jpg,real,", "ambiguous"),
    ],
)
def test_a_bad_row_is_reported_and_the_rest_is_kept(load, exported, rows, reason):
    result = load(f"name,rb,label\na.jpg,,ditch\n{rows}\n", status=1)
    assert f"{rows.split(',')[0]}: line 3: {reason}" in result.stderr
    assert exported() == ["a.jpg,,,ditch"]


def test_an_export_imports_again_unchanged_and_holds_no_formula(load, exported):
    load("name,label\nx/twin.jpg,keep\ny\\twin.jpg,long\n=1+1.jpg,real\n")
    rows = exported()
    assert rows == ["x/twin.jpg,real,short,keep", "y/twin.jpg,real,long,ditch", "'=1+1.jpg,real,,"]
    assert "0 stored, 3 unchanged" in load("\n".join(["name,rb,sl,kd", *rows])).output


def test_other_columns_become_metadata_even_on_a_blank_row(load, exported, home):
    assert "1 left blank" in load("name,label,Night\na.jpg,,0020180101\n").output
    with home.db.read() as session:
        assert session.get(Item, 1).meta == {"night": "0020180101"}
    assert not exported()


def test_a_retry_adds_nothing_and_undo_adds_a_row(api, exported, home):
    scanner = api("scanner", "scanner")
    for key, word in [("one", "keep"), ("two", "bogus"), ("one", "keep")]:
        assert label(scanner, key, "1", word).status_code == 204
    assert exported() == ["a.jpg,bogus,,ditch"]
    for key, left in [("two", ["a.jpg,real,short,keep"]), ("two", ["a.jpg,real,short,keep"]), ("one", [])]:
        assert scanner.post(f"{STREAKS_API}/submissions/undo", json={"key": key}).status_code == 204
        assert exported() == left
    assert history(home) == [["keep"], ["bogus"], ["keep"], []]


def test_votes_add_up_and_nobody_undoes_another_persons(api, exported):
    first, second, third = (api(name, "scanner") for name in ("first", "second", "third"))
    label(first, "mine", "1", "keep")
    assert second.post(f"{STREAKS_API}/submissions/undo", json={"key": "mine"}).status_code == 404
    label(second, "k", "1", "bogus")
    assert exported() == ["a.jpg,,,"]
    label(third, "k", "1", "bogus")
    assert exported() == ["a.jpg,bogus,,ditch"]


def test_a_contradiction_or_an_unknown_item_is_refused(api, exported):
    scanner = api("scanner", "scanner")
    assert label(scanner, "k", "1", "long", "keep").json["message"] == "keep contradicts long"
    assert label(scanner, "k", "99", "keep").status_code == 404
    assert not exported()
