"""Give every project the loop: jobs' results, first looks, and retraining as answers arrive"""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("jobs", sa.Column("result", sa.JSON(), nullable=True))
    op.add_column("campaigns", sa.Column("retrain_at", _INTEGER, nullable=True))
    op.create_table(
        "first_looks",
        sa.Column("item_id", _INTEGER, nullable=False),
        sa.Column("features", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_first_looks_item_id")),
        sa.PrimaryKeyConstraint("item_id", name=op.f("pk_first_looks")),
    )
