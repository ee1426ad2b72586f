"""Imports, descriptions, deleted datasets and dropped pixels"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("projects", sa.Column("description", sa.Text(), nullable=False, server_default=""))
    op.add_column("datasets", sa.Column("description", sa.Text(), nullable=False, server_default=""))
    op.add_column("datasets", sa.Column("deleted_at", sa.DateTime(), nullable=True))
    with op.batch_alter_table("items") as items:
        items.alter_column("pack", existing_type=sa.Text(), nullable=True)
