"""Give each project settings"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("projects", sa.Column("settings", sa.JSON(), server_default="{}", nullable=False))
