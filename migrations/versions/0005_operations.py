"""operations"""

import sqlalchemy as sa
from alembic import op

from skysieve.database import INT64

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "audit_events",
        sa.Column("id", INT64, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("deed", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_audit_events")),
    )
    op.create_table(
        "login_attempts",
        sa.Column("id", INT64, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("address", sa.Text(), nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_login_attempts")),
    )
    op.create_table(
        "retired_packs",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("retired_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_retired_packs_project_id")),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_retired_packs")),
    )
    op.create_table(
        "watched_folders",
        sa.Column("id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("settled_ns", INT64, nullable=True),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_watched_folders_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_watched_folders")),
        sa.UniqueConstraint("project_id", "path", name=op.f("uq_watched_folders_project_id_path")),
    )
    op.create_table(
        "suspects",
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
        sa.Column("word", sa.Text(), nullable=False),
        sa.Column("doubt", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_suspects_item_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_suspects_project_id")),
        sa.PrimaryKeyConstraint("item_id", name=op.f("pk_suspects")),
    )
    op.create_table(
        "watched_files",
        sa.Column("folder_id", INT64, nullable=False),
        sa.Column("name_hash", INT64, nullable=False),
        sa.ForeignKeyConstraint(
            ["folder_id"], ["watched_folders.id"], name=op.f("fk_watched_files_folder_id")
        ),
        sa.PrimaryKeyConstraint("folder_id", "name_hash", name=op.f("pk_watched_files")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "assessments",
        sa.Column("dataset_id", INT64, nullable=False),
        sa.Column("ensemble_id", INT64, nullable=False),
        sa.Column("implants", sa.JSON(), nullable=False),
        sa.Column("known", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name=op.f("fk_assessments_dataset_id")),
        sa.ForeignKeyConstraint(["ensemble_id"], ["ensembles.id"], name=op.f("fk_assessments_ensemble_id")),
        sa.PrimaryKeyConstraint("dataset_id", "ensemble_id", name=op.f("pk_assessments")),
    )
    op.create_table(
        "finds",
        sa.Column("id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("ensemble_id", INT64, nullable=False),
        sa.Column("verdict", sa.Double(), nullable=False),
        sa.Column("found_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["ensemble_id"], ["ensembles.id"], name=op.f("fk_finds_ensemble_id")),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_finds_item_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_finds_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_finds")),
        sa.UniqueConstraint("item_id", name=op.f("uq_finds_item_id")),
    )
    op.create_table(
        "tallies",
        sa.Column("dataset_id", INT64, nullable=False),
        sa.Column("ensemble_id", INT64, nullable=False),
        sa.Column("scored", INT64, nullable=False),
        sa.Column("screened", INT64, nullable=False),
        sa.Column("margin_sum", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name=op.f("fk_tallies_dataset_id")),
        sa.ForeignKeyConstraint(["ensemble_id"], ["ensembles.id"], name=op.f("fk_tallies_ensemble_id")),
        sa.PrimaryKeyConstraint("dataset_id", name=op.f("pk_tallies")),
    )
    with op.batch_alter_table("campaigns", schema=None) as batch_op:
        batch_op.add_column(sa.Column("pool", INT64, nullable=True))
        batch_op.add_column(sa.Column("pool_plausible", INT64, nullable=True))
        batch_op.add_column(sa.Column("retrain_due", sa.Boolean(), nullable=False))

    with op.batch_alter_table("draws", schema=None) as batch_op:
        batch_op.alter_column("chance", existing_type=sa.DOUBLE(), nullable=True)

    with op.batch_alter_table("items", schema=None) as batch_op:
        batch_op.create_index("ix_items_pack", ["pack"], unique=False)

    with op.batch_alter_table("jobs", schema=None) as batch_op:
        batch_op.add_column(sa.Column("parent_id", INT64, nullable=True))
        batch_op.add_column(sa.Column("log", sa.Text(), nullable=False))
        batch_op.create_index(batch_op.f("ix_jobs_parent_id"), ["parent_id"], unique=False)
        batch_op.create_foreign_key(batch_op.f("fk_jobs_parent_id"), "jobs", ["parent_id"], ["id"])

    with op.batch_alter_table("revisions", schema=None) as batch_op:
        batch_op.create_index("ix_revisions_pack", ["pack"], unique=False)
    with op.batch_alter_table("draws") as draws:
        draws.drop_constraint(op.f("ck_draws_band"), type_="check")
        draws.create_check_constraint(
            op.f("ck_draws_band"), "band IN ('low', 'mid', 'high', 'random', 'uncertain', 'review')"
        )
