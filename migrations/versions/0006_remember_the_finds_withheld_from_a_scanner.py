"""Remember the finds withheld from a scanner"""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

_INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "withheld_finds",
        sa.Column("item_id", _INT64, sa.ForeignKey("finds.item_id"), primary_key=True),
        sa.Column("user_id", _INT64, sa.ForeignKey("users.id"), primary_key=True),
        sa.Column("position", _INT64, index=True),
    )
