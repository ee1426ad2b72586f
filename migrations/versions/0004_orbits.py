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
    op.create_table(
        "follow_ups",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("dataset_id", INT64, sa.ForeignKey("datasets.id"), nullable=False, index=True),
        sa.Column("version", INT64, nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("finished_at", sa.DateTime()),
        sa.Column("created_at", sa.DateTime(), nullable=False),
    )
    op.create_table(
        "approaches",
        sa.Column("follow_up_id", INT64, sa.ForeignKey("follow_ups.id"), primary_key=True),
        sa.Column("item_id", INT64, sa.ForeignKey("items.id"), primary_key=True),
        sa.Column("designation", sa.Text(), nullable=False),
        sa.Column("h", sa.Double()),
        sa.Column("arc_days", sa.Double()),
        sa.Column("pha", sa.Boolean(), nullable=False),
        sa.Column("flagged", sa.Boolean(), nullable=False),
        *(
            sa.Column(name, sa.Double(), nullable=False)
            for name in ("distance_au", "jd", "low_au", "high_au", "first_jd", "last_jd")
        ),
    )
