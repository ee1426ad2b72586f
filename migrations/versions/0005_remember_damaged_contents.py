"""Remember damaged contents"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "damage",
        sa.Column("pack", sa.Text(), nullable=False),
        sa.Column("pack_offset", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.PrimaryKeyConstraint("pack", "pack_offset", name=op.f("pk_damage")),
    )
