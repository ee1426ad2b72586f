"""Note when a dataset was last scored, and how each watched file stood when it was read"""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("tallies", sa.Column("scored_at", sa.DateTime()))
    op.add_column("watched_files", sa.Column("stamp", sa.BigInteger().with_variant(sa.Integer(), "sqlite")))
