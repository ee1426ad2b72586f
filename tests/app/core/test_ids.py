"""An id that a page, a cursor or a job still holds never comes to mean another row."""

import sqlalchemy as sa
from tests.scanning import cutout_name, upload
from tests.support import STREAKS_API

from skysieve.accounts.models import Token
from skysieve.accounts.services import create_token, get_user
from skysieve.core.database import Database
from skysieve.core.schema import METADATA

NEVER_DELETED = {
    "audit_events",
    "ensembles",
    "items",
    "projects",
    "regroupings",
    "snapshots",
    "submissions",
    "users",
}
NAMED_BY_NOTHING_THAT_OUTLIVES_THEM = {
    "claims",
    "early_facts",
    "facts",
    "leases",
    "login_attempts",
    "watched_folders",
}
# A find's id is its position in the feed, which follows the clock.
NUMBERED_BY_HAND = {"finds"}


def test_sqlite_may_reuse_only_the_ids_that_nothing_can_be_holding():
    numbered = (table for table in METADATA.sorted_tables if table.autoincrement_column is not None)
    reusing = {table.name for table in numbered if not table.dialect_options["sqlite"]["autoincrement"]}
    assert reusing == NEVER_DELETED | NAMED_BY_NOTHING_THAT_OUTLIVES_THEM | NUMBERED_BY_HAND


def test_a_stale_page_of_a_removed_campaign_cannot_act_on_the_next(api):
    lead, campaigns = api(), f"{STREAKS_API}/campaigns"
    upload(lead, "night", [cutout_name(1)])
    lead.post(campaigns, json={"datasets": ["night"], "size": 1})
    assert lead.delete(f"{campaigns}/1").status_code == 204
    assert lead.post(campaigns, json={"datasets": ["night"], "size": 1}).json["campaign"]["size"] == 1
    stale = (
        lead.post(f"{campaigns}/1/leases", json={"count": 1}),
        lead.patch(f"{campaigns}/1", json={"closed": True}),
        lead.delete(f"{campaigns}/1"),
    )
    assert [response.status_code for response in stale] == [404] * 3


def test_a_revoked_tokens_id_is_not_given_to_the_next(home, add_user):
    add_user("ada", "lead")
    with home.db.write() as session:
        session.delete(session.get_one(Token, 1))
        session.flush()
        create_token(session, get_user(session, "ada"))
        assert not session.get(Token, 1) and session.get(Token, 2)


def test_the_migrations_have_told_sqlite_which_ids_not_to_reuse(tmp_path):
    database = Database(f"sqlite:///{tmp_path / 'new.db'}")
    database.migrate()
    with database.read() as session:
        made = set(
            session.scalars(sa.text("SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'"))
        )
    database.engine.dispose()
    assert made == {
        each.name for each in METADATA.sorted_tables if each.dialect_options["sqlite"]["autoincrement"]
    }
