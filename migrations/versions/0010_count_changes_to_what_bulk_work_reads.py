"""Count the changes to the tables that bulk work reads, on PostgreSQL"""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute("CREATE SEQUENCE watched_changes")
        # A sequence shows the same value before its first use as after it.
        op.execute("SELECT nextval('watched_changes')")
