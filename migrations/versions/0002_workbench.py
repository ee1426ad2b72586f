"""Leases, rulings, reasons, notes, gold items and bad exposures"""

import sqlalchemy as sa
from alembic import op

from skysieve.database import INT64

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("submissions", sa.Column("undone", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("labels", sa.Column("reason", sa.Text()))
    op.add_column("labels", sa.Column("ruling", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index("ix_labels_author_id_item_id", "labels", ["author_id", "item_id"])
    op.add_column(
        "consensus", sa.Column("contested", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("consensus", sa.Column("ruled", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("consensus", sa.Column("votes", INT64, nullable=False, server_default="1"))
    op.create_index(
        "ix_consensus_contested",
        "consensus",
        ["project_id"],
        sqlite_where=sa.text("contested = 1"),
        postgresql_where=sa.text("contested"),
    )
    with op.batch_alter_table("campaigns") as campaigns:
        campaigns.alter_column("ensemble_id", existing_type=INT64, nullable=True)
        campaigns.add_column(sa.Column("votes", INT64, nullable=False, server_default="1"))
        campaigns.add_column(sa.Column("after_label", INT64, nullable=False, server_default="0"))
    with op.batch_alter_table("draws") as draws:
        draws.add_column(sa.Column("wanted", INT64, nullable=False, server_default="1"))
        draws.drop_constraint(op.f("ck_draws_band"), type_="check")
        draws.create_check_constraint(op.f("ck_draws_band"), "band IN ('low', 'mid', 'high', 'random')")
    op.create_index(
        "ix_draws_wanted",
        "draws",
        ["campaign_id", "position", "item_id", "wanted"],
        sqlite_where=sa.text("wanted > 0"),
        postgresql_where=sa.text("wanted > 0"),
    )
    op.create_index(
        "ix_items_exposure",
        "items",
        ["project_id", "group_key"],
        sqlite_where=sa.text('group_key != "key"'),
        postgresql_where=sa.text('group_key != "key"'),
    )
    op.create_table(
        "leases",
        sa.Column("id", INT64, primary_key=True),
        sa.Column("campaign_id", INT64, sa.ForeignKey("campaigns.id"), nullable=False),
        sa.Column("user_id", INT64, sa.ForeignKey("users.id"), nullable=False),
        sa.Column("item_id", INT64, sa.ForeignKey("items.id"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.UniqueConstraint("item_id", "user_id", "campaign_id"),
    )
    op.create_table(
        "notes",
        sa.Column("item_id", INT64, sa.ForeignKey("items.id"), primary_key=True),
        sa.Column("author_id", INT64, sa.ForeignKey("users.id"), primary_key=True),
        sa.Column("text", sa.Text(), nullable=False),
    )
    op.create_table(
        "gold",
        sa.Column("item_id", INT64, sa.ForeignKey("items.id"), primary_key=True),
        sa.Column("project_id", INT64, sa.ForeignKey("projects.id"), nullable=False),
    )
    op.create_table(
        "bad_exposures",
        sa.Column("project_id", INT64, sa.ForeignKey("projects.id"), primary_key=True),
        sa.Column("group_key", sa.Text(), primary_key=True),
        sa.Column("author_id", INT64, sa.ForeignKey("users.id"), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
    )
