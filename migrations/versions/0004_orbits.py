"""orbits"""

import sqlalchemy as sa
from alembic import op

from skysieve.database import INT64

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "aliases",
        sa.Column("project_id", INT64, sa.ForeignKey("projects.id"), primary_key=True),
        sa.Column("alias", sa.Text(), primary_key=True),
        sa.Column("key", sa.Text(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "label_sets",
        sa.Column("dataset_id", INT64, sa.ForeignKey("datasets.id"), primary_key=True),
        sa.Column("word", sa.Text()),
        sa.Column("chosen_at", sa.DateTime()),
        sa.Column("last_entry_id", INT64),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
    )
