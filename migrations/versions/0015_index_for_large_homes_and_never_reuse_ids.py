"""Index what keeps pages quick in a large home, and stop SQLite from giving out an id twice"""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_NUMBERED = ("campaigns", "datasets", "embeddings", "entries", "follow_ups", "jobs", "labels", "tokens")
# Each item's place in a random order, as `core.database.shuffled` gives it for the seed 0.
_MIXED = "((item_id % 2147483647 * 1813382119 + 827308000) % 2147483647)"
_LOT = f"({_MIXED} * {_MIXED} + 1627694679) % 2147483647"


def upgrade() -> None:
    op.drop_index("ix_entries_dataset_id_verdict", "entries")
    op.drop_index("ix_entries_item_id", "entries")
    for table in _NUMBERED if op.get_bind().dialect.name == "sqlite" else ():
        with op.batch_alter_table(table, recreate="always", table_kwargs={"sqlite_autoincrement": True}):
            pass
    op.create_index("ix_entries_by_score", "entries", ["dataset_id", "verdict", "id", "item_id"])
    op.create_index("ix_entries_dataset_id_item_id", "entries", ["dataset_id", "item_id"])
    op.create_index("ix_entries_item_id_dataset_id", "entries", ["item_id", "dataset_id"])

    op.add_column("consensus", sa.Column("lot", INT64, server_default="0", nullable=False))
    op.execute(f"UPDATE consensus SET lot = {_LOT}")
    has_lot = sa.text("lot >= 0")
    columns = ["project_id", "words", "lot", "item_id"]
    op.create_index("ix_consensus_lot", "consensus", columns, sqlite_where=has_lot, postgresql_where=has_lot)
