"""Keep each ballot with its consensus"""

import math
from itertools import groupby

import orjson
import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_STANDING = """
    SELECT item_id, author_id, words, ruling FROM labels
    WHERE id IN (SELECT max(id) FROM labels GROUP BY author_id, item_id) AND words != '[]'
    ORDER BY item_id, id
"""


def upgrade() -> None:
    op.add_column("consensus", sa.Column("ballot", sa.Text(), server_default="[]", nullable=False))
    connection, ballots = op.get_bind(), []
    for item_id, votes in groupby(connection.execute(sa.text(_STANDING)), lambda vote: vote.item_id):
        cast = [(voter, orjson.loads(words), bool(ruling)) for _, voter, words, ruling in votes]
        cast.sort(key=lambda each: math.inf if each[2] else each[0])
        ballots.append({"item": item_id, "ballot": orjson.dumps(cast).decode()})
    if ballots:
        connection.execute(sa.text("UPDATE consensus SET ballot = :ballot WHERE item_id = :item"), ballots)
    cast_at_all = sa.text("ballot != '[]'")
    op.create_index(
        "ix_consensus_ballot",
        "consensus",
        ["project_id", "ballot"],
        sqlite_where=cast_at_all,
        postgresql_where=cast_at_all,
    )
