import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st
from tests.scanning import set_verdicts, upload
from tests.support import STREAKS_API, logged_in

from skysieve.core.errors import Refused
from skysieve.items.models import Dataset, Entry, Item
from skysieve.review.browsing import walking
from skysieve.review.browsing.metadata import Clause, read_clauses

META = {
    1: {
        "filter": "zr",
        "length": 25.0,
        "good": True,
        "seen": "2019-07-01T08:00:00",
        "remark": "odd, and faint",
    },
    2: {
        "filter": "zg",
        "length": "28",
        "good": False,
        "seen": "2019-07-02 03:00",
        "remark": "Barnard's star",
    },
    3: {"filter": "zr", "length": 100, "seen": "never"},
    4: {"filter": "zr", "length": "3"},
}


@pytest.fixture
def browse(api, home):
    lead = api()
    upload(lead, "night", [f"{number}.jpg" for number in META])
    with home.db.write() as session:
        for item_id, meta in META.items():
            session.get(Item, item_id).meta = meta
    return lambda meta: lead.get(f"{STREAKS_API}/browse", query_string={"meta": meta, "order": "path"})


def test_a_range_that_is_the_wrong_way_round_is_refused(api):
    lead = api()
    for query in ("min_score=0.9&max_score=0", "since=2019-01-02&until=2019-01-01"):
        assert "Swap them" in lead.get(f"{STREAKS_API}/browse?{query}").json["message"]


def test_conditions_are_read_as_people_write_them(browse):
    for meta, expected in {
        "length>20 and length<30": [1, 2],
        "length>20 AND length<30,": [1, 2],
        "length>20; filter=zr": [1, 3],
        'filter="zr"': [1, 3, 4],
        "filter = 'zg'": [2],
        'remark="odd, and faint"': [1],
        "remark=Barnard's star": [2],
        "good=true": [1],
        "good=1": [1],
        "good=False": [2],
        "good!=true": [2],
        "seen<=2019-07-01": [1],
        "seen>2019-07-01": [2],
        "seen<2019-07-02T02:00": [1],
        "filter=zi": [],
    }.items():
        assert [int(tile["item_id"]) for tile in browse(meta).json["results"]] == expected, meta


def test_a_condition_that_cannot_be_read_exactly_is_refused_with_an_example(browse):
    for meta, example in {
        "length>20px": "such as: length>20",
        "length>20 or length<5": "such as: filter=zr, length>20",
        "filter=zr length>20": "such as: filter=zr, length>20",
        "20<length<30": "such as: filter=zr, length>20",
        "length>20,5": "such as: filter=zr, length>20",
        "length=>20": "such as: filter=zr, length>20",
        'filter="zr': "such as: filter=zr, length>20",
        "filter=": "such as: filter=zr, length>20",
        "filter=ZR": "try: filter=zr",
        "length=28px": "as in: length=100",
        "lenght>20": "Try one of: length",
        "FILTER=zr": "Try one of: filter",
        "colour=red": "Try one of: filter, good, length, remark, seen",
    }.items():
        refusal = browse(meta)
        assert refusal.status_code == 400, meta
        assert example in refusal.json["message"], meta


def test_a_long_search_names_a_likely_slip_and_goes_on(browse, app, monkeypatch):
    monkeypatch.setattr(walking, "WINDOW_SIZE", 1)
    monkeypatch.setattr(walking, "WINDOWS_PER_REQUEST", 2)
    page = browse("lenght>20").json
    assert page["next_cursor"]
    assert "Try one of: length" in page["note"]
    assert "data-source" not in logged_in(app, "lead").get("/projects/streaks/browse?lable=keep").text


@given(st.lists(st.text("ab ,;=<>'and"), min_size=1, max_size=4), st.sampled_from([",", " ; ", " and "]))
def test_any_value_in_quotes_is_read_whole(values, separator):
    text = separator.join(f'key="{value}"' for value in values)
    assert read_clauses(text, "") == [Clause("key", "=", value) for value in values]


@given(st.sampled_from(["<", "<=", ">", ">="]), st.text("k1", min_size=1, max_size=3))
def test_an_ordering_is_never_made_of_text(sign, value):
    if value.isdigit():
        assert read_clauses(f"k{sign}{value}", "") == [Clause("k", sign, value)]
    else:
        with pytest.raises(Refused):
            read_clauses(f"k{sign}{value}", "")


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_page_across_datasets_reads_only_the_best_of_each(api, home, project):
    lead = api()
    upload(lead, "night", ["a.jpg"])
    set_verdicts(home, {1: 0.5})
    with home.db.write() as session:
        session.add_all(Dataset(project_id=project.id, name=f"night-{number}") for number in range(3))
        session.flush()
        n = sa.func.generate_series(1, 30_000).column_valued()
        rows = sa.select(n % 4 + 1, 1, sa.cast(n, sa.Text), sa.cast(n, sa.Text), n / 30_000.0)
        session.execute(
            sa.insert(Entry).from_select(["dataset_id", "item_id", "path", "name", "verdict"], rows)
        )
        session.execute(sa.text("ANALYZE"))
    sent = []
    sa.event.listen(home.db.engine, "before_cursor_execute", lambda *call: sent.append(call[2:4]))

    def entries_read(plan):
        own = plan["Actual Rows"] + plan.get("Rows Removed by Filter", 0)
        own *= plan["Actual Loops"] * (plan.get("Relation Name") == "entries")
        return own + sum(map(entries_read, plan.get("Plans", ())))

    cursor = lead.get(f"{STREAKS_API}/browse?limit=10").json["next_cursor"]
    page = lead.get(f"{STREAKS_API}/browse", query_string={"limit": 10, "cursor": cursor}).json
    assert [tile["name"] for tile in page["results"]] == [str(n) for n in range(29_990, 29_980, -1)]
    with home.db.engine.connect() as connection:
        plans = [
            connection.exec_driver_sql(f"EXPLAIN (ANALYZE, FORMAT JSON) {statement}", values).scalar()
            for statement, values in list(sent)
            if "entries" in statement
        ]
    assert 0 < sum(entries_read(plan[0]["Plan"]) for plan in plans) < 200
