"""On PostgreSQL, storing and scoring run beside other writes, and must end as if each had taken its turn."""

import itertools
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from tests.support import STREAKS_API, noise

from skysieve.accounts.services import get_user
from skysieve.core import bulk
from skysieve.core.database import now
from skysieve.core.errors import Conflict
from skysieve.ensembles import scoring
from skysieve.ensembles.feed.models import Find
from skysieve.ensembles.models import Embeddings, Score, ScoringCounts
from skysieve.items import facts, storing
from skysieve.items.facts import Source, add_facts
from skysieve.items.models import Claim, Dataset, Entry, Item
from skysieve.items.services import get_dataset
from skysieve.kinds.contract import File
from skysieve.labels.models import Label
from skysieve.labels.services import submit
from skysieve.transfer.imports.services import Upload, import_upload
from skysieve.transfer.imports.withdrawing import withdraw_import
from skysieve.upkeep.deleting import delete_dataset

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
FILES = [File(f"{n}.jpg", noise(n)) for n in range(60)]


@pytest.fixture
def lead(api):
    return api()


@pytest.fixture
def send(home, project, lead):
    with home.db.read() as session:
        author = get_user(session, "lead")

    def send(files, dataset="d", **options):
        return import_upload(home, project, author, Upload(dataset, files), **options)[0]

    send.author = author
    return send


@pytest.fixture
def meanwhile(monkeypatch):
    """Have another thread do something, once, just after a step of a bulk transaction.

    The transaction goes on when that has ended, or after `wait_s` if that has to wait for it.
    """
    with ThreadPoolExecutor() as threads:
        deeds = []

        def after(module, name, deed, wait_s=100):
            step, ended = getattr(module, name), threading.Event()

            def once(*arguments):
                monkeypatch.setattr(module, name, step)
                result = step(*arguments)
                deeds.append(threads.submit(deed))
                deeds[-1].add_done_callback(lambda _: ended.set())
                assert ended.wait(wait_s) or wait_s < 100
                return result

            monkeypatch.setattr(module, name, once)
            return lambda: deeds[0].result()

        yield after


def ask(home, query):
    with home.db.read() as session:
        return session.execute(query).all()


def count(home, model, *which):
    return ask(home, sa.select(sa.func.count()).select_from(model).where(*which))[0][0]


def score(home, project, name):
    with home.db.read() as session:
        dataset = get_dataset(session, project, name)
    scoring.score_dataset(home, project, dataset, lambda *_: None)


def test_a_label_is_saved_in_the_middle_of_storing_and_of_scoring(home, project, send, meanwhile):
    send(FILES[:1])

    def label(key):
        with home.db.write(10) as session:
            submit(session, project, send.author, key, {1: ["keep"]})

    meanwhile(storing, "add_entries", lambda: label("while storing"))
    send(FILES)
    meanwhile(scoring, "update_rows", lambda: label("while scoring"))
    score(home, project, "d")
    assert (count(home, Label), count(home, Entry, Entry.verdict >= 0)) == (2, 60)


def test_a_dataset_that_is_deleted_in_mid_chunk_takes_no_files(home, project, send, meanwhile):
    send(FILES[:1])

    def delete():
        with home.db.write() as session:
            delete_dataset(session, project, "d")

    meanwhile(storing, "store_contents", delete)
    with pytest.raises(Conflict, match="deleted"):
        send(FILES)
    assert count(home, Entry) == 1


@pytest.mark.parametrize("step, wait_s", [("add_entries", 100), ("claim_entries", 1)])
def test_files_that_are_sent_again_while_their_import_is_withdrawn_stay(
    home, project, send, meanwhile, step, wait_s
):
    first = send(FILES).import_id
    withdrawal = meanwhile(storing, step, lambda: withdraw_import(home, project, first), wait_s)
    second = send(FILES).import_id
    withdrawal()
    assert count(home, Entry, Entry.import_id == second) == 60
    assert (ask(home, sa.select(Dataset.size)), count(home, Claim)) == ([(60,)], 0)


def test_metadata_that_arrives_from_two_sides_at_once_is_all_kept(home, project, meanwhile, send):
    send(FILES)

    def measure():
        with home.db.write() as session:
            add_facts(session, Source("fit"), {n: {"fit": n} for n in range(1, 61)})

    meanwhile(facts, "_load", measure)
    given = {n: {"note": "a\0b"} for n in range(1, 61)}
    storing.in_storing_lane(home, project, lambda session: add_facts(session, Source("side"), given))
    assert [(meta["fit"], meta["note"]) for (meta,) in ask(home, sa.select(Item.meta).order_by(Item.id))] == [
        (n, "a\0b") for n in range(1, 61)
    ]


def test_work_that_is_always_overtaken_is_done_within_the_turn(home, send):
    send(FILES[:1])
    attempts = []

    def work(session):
        attempts.append(session.scalar(sa.select(Dataset.description)))
        if len(attempts) <= bulk._ATTEMPTS_WITHOUT_THE_TURN:
            with home.db.write() as other:
                other.get_one(Dataset, 1).description += "!"
        return attempts[-1]

    assert bulk.write_in_bulk(home.db, work) == "!" * bulk._ATTEMPTS_WITHOUT_THE_TURN


def test_a_cursor_misses_no_find_of_a_chunk_that_began_first_and_ended_last(
    home, project, send, lead, cutouts, meanwhile
):
    for name, some in (("slow", cutouts[:50]), ("quick", cutouts[50:100])):
        send([File(cutout.name, cutout.jpeg) for cutout in some], name)

    def overtake():
        score(home, project, "quick")
        return lead.get(f"{STREAKS_API}/feed").json

    read_meanwhile = meanwhile(scoring, "update_rows", overtake)
    score(home, project, "slow")
    first = read_meanwhile()
    rest = lead.get(f"{STREAKS_API}/feed?cursor={first['next_cursor']}").json
    assert first["results"] and rest["results"]
    found = sorted(int(find["item_id"]) for find in first["results"] + rest["results"])
    assert found == sorted(id_ for (id_,) in ask(home, sa.select(Entry.item_id).where(Entry.verdict >= 0.5)))


def test_imports_of_the_same_files_scoring_labels_and_withdrawals_all_at_once_leave_every_count_true(
    home, project, send, cutouts
):
    files = [File(cutout.name, cutout.jpeg) for cutout in cutouts[:120]]
    send(files[:10], "a")

    def importer(dataset, withdraws):
        for start in range(0, 100, 20):
            report = send(files[start : start + 40], dataset, score_here=True)
            assert report.new + report.known == 40
            if withdraws:
                withdraw_import(home, project, report.import_id)

    def scanner():
        for number in range(40):
            with home.db.write() as session:
                submit(session, project, send.author, str(number), {number % 10 + 1: ["keep"]})
            if number % 8 == 0:
                score(home, project, "a")

    with ThreadPoolExecutor(6) as threads:
        plans = [("a", False), ("a", False), ("a", True), ("b", False), ("b", True)]
        for work in [threads.submit(scanner), *(threads.submit(importer, *plan) for plan in plans)]:
            work.result()
    for name in "ab":
        score(home, project, name)

    assert (count(home, Item), count(home, Score), count(home, Label)) == (120, 120, 40)
    assert count(home, Entry) == count(home, Entry, Entry.verdict >= 0) == 240
    assert ask(home, sa.select(Dataset.size, ScoringCounts.scored).join(ScoringCounts)) == [(120, 120)] * 2
    assert sum(len(ids) for (ids,) in ask(home, sa.select(Embeddings.item_ids))) == 120 * 8
    assert count(home, Find) == count(home, Score, Score.verdict >= 0.5) > 0
    withdrawn = sa.text("(SELECT id FROM imports WHERE withdrawn_at IS NOT NULL)")
    assert not any(count(home, model, model.import_id.in_(withdrawn)) for model in (Entry, Claim))
    stored = ask(home, sa.select(Entry.path, Item).join(Item))
    assert {File(path, home.storage.read(item.location)) for path, item in stored} == set(files)


@pytest.mark.parametrize("without_the_turn", [4, 0])
def test_work_that_the_server_cuts_off_at_any_moment_is_done_once(
    home, project, monkeypatch, without_the_turn
):
    """As it does to a suspended process. The moments are those before each statement, copy and commit."""
    monkeypatch.setattr(bulk, "_ATTEMPTS_WITHOUT_THE_TURN", without_the_turn)
    moments_left, servers = 0, sa.create_engine(home.db.engine.url, isolation_level="AUTOCOMMIT")

    def moment(connection, *_):
        nonlocal moments_left
        moments_left -= 1
        if moments_left == 0:
            pid = connection.connection.driver_connection.info.backend_pid
            with servers.connect() as server:
                server.execute(sa.select(sa.func.pg_terminate_backend(pid, 60_000)))

    def add_a_row(session):
        moment(session.connection())
        row = {"project_id": project.id, "name": str(uuid.uuid4()), "test_only": False, "size": 0}
        bulk.copy_rows(session, Dataset, [row | {"created_at": now(), "grown_at": now()}])

    for name in ("before_cursor_execute", "commit", "rollback"):
        sa.event.listen(home.db.engine, name, moment)
    for done in itertools.count(1):
        moments_left = done
        bulk.write_in_bulk(home.db, add_a_row)
        was_cut_off, moments_left = moments_left <= 0, 0
        assert count(home, Dataset) == done
        if not was_cut_off:
            break
    servers.dispose()
    assert done > 5
