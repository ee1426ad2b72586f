"""List the objects of orbit datasets, keep every followed orbit, and note when a set was frozen"""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    # The tables start empty. A dataset's blocks are made when they are first asked for.
    op.create_table(
        "orbit_blocks",
        sa.Column("dataset_id", INT64, sa.ForeignKey("datasets.id"), primary_key=True),
        sa.Column("number", INT64, primary_key=True),
        sa.Column("entries", INT64, nullable=False),
        sa.Column("stamp", INT64, nullable=False),
        sa.Column("packed_rows", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "outdated_orbit_blocks",
        sa.Column("dataset_id", INT64, sa.ForeignKey("datasets.id"), primary_key=True),
        sa.Column("number", INT64, primary_key=True),
    )
    op.create_table(
        "orbit_terms",
        sa.Column("project_id", INT64, sa.ForeignKey("projects.id"), primary_key=True),
        sa.Column("term", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), primary_key=True),
        sa.Column("object_id", INT64, sa.ForeignKey("items.id"), primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_aliases_project_id_key", "aliases", ["project_id", "key"])
    op.add_column("approaches", sa.Column("control", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("label_sets", sa.Column("frozen_at", sa.DateTime()))
