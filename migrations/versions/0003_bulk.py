"""Imports, descriptions, deleted datasets and dropped pixels"""

import sqlalchemy as sa
from alembic import op

from skysieve.database import INT64

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("projects", sa.Column("description", sa.Text(), nullable=False, server_default=""))
    op.add_column("datasets", sa.Column("description", sa.Text(), nullable=False, server_default=""))
    op.add_column("datasets", sa.Column("deleted_at", sa.DateTime(), nullable=True))
    with op.batch_alter_table("items") as items:
        items.alter_column("pack", existing_type=sa.Text(), nullable=True)
    op.add_column("projects", sa.Column("mapping", sa.JSON(), nullable=True))
    op.add_column("entries", sa.Column("import_id", INT64, nullable=True))
    op.create_table(
        "imports",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("project_id", INT64, sa.ForeignKey("projects.id"), nullable=False),
        sa.Column("dataset_id", INT64, sa.ForeignKey("datasets.id", ondelete="CASCADE"), nullable=True),
        sa.Column("author_id", INT64, sa.ForeignKey("users.id"), nullable=False),
        sa.Column("key", sa.Text(), nullable=False, index=True),
        sa.Column("added", INT64, nullable=False),
        sa.Column("labelled", INT64, nullable=False),
        sa.Column("rejected", INT64, nullable=False),
        sa.Column("rejected_files", sa.JSON(), nullable=False),
        sa.Column("rejected_rows", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("withdrawn_at", sa.DateTime(), nullable=True),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "zwickyverse_ids",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("project_id", INT64, sa.ForeignKey("projects.id"), nullable=False),
        sa.Column("dataset_id", INT64, sa.ForeignKey("datasets.id", ondelete="CASCADE"), nullable=True),
        sa.Column("title", sa.Text(), nullable=False),
    )
