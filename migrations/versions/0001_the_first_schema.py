"""The first schema"""

import sqlalchemy as sa
from alembic import op

from skysieve.core.database import INT64

revision = "0001"
down_revision = None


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
        "projects",
        sa.Column("id", INT64, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), server_default="", nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("questions", sa.JSON(), nullable=False),
        sa.Column("mapping", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("ensemble_id", INT64, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_projects")),
        sa.UniqueConstraint("name", name=op.f("uq_projects_name")),
    )
    op.create_table(
        "secrets",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_secrets")),
    )
    op.create_table(
        "users",
        sa.Column("id", INT64, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("password_hash", sa.Text(), nullable=True),
        sa.Column("is_admin", sa.Boolean(), nullable=False),
        sa.Column("active", sa.Boolean(), nullable=False),
        sa.Column("login_epoch", INT64, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_users")),
        sa.UniqueConstraint("name", name=op.f("uq_users_name")),
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("seen_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_workers")),
    )
    op.create_table(
        "aliases",
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_aliases_project_id")),
        sa.PrimaryKeyConstraint("project_id", "alias", name=op.f("pk_aliases")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "bad_exposures",
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("group_key", sa.Text(), nullable=False),
        sa.Column("author_id", INT64, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["users.id"], name=op.f("fk_bad_exposures_author_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_bad_exposures_project_id")),
        sa.PrimaryKeyConstraint("project_id", "group_key", name=op.f("pk_bad_exposures")),
    )
    op.create_table(
        "datasets",
        sa.Column("id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("description", sa.Text(), server_default="", nullable=False),
        sa.Column("test_only", sa.Boolean(), nullable=False),
        sa.Column("size", INT64, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("grown_at", sa.DateTime(), nullable=False),
        sa.Column("deleted_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_datasets_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_datasets")),
        sa.UniqueConstraint("project_id", "name", name=op.f("uq_datasets_project_id_name")),
    )
    op.create_table(
        "items",
        sa.Column("id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("group_key", sa.Text(), nullable=False),
        sa.Column("split", sa.Text(), nullable=False),
        sa.Column("pack", sa.Text(), nullable=True),
        sa.Column("pack_offset", INT64, nullable=False),
        sa.Column("size", INT64, nullable=False),
        sa.Column("checksum", INT64, nullable=False),
        sa.Column("edition", sa.Double(), nullable=False),
        sa.Column("meta", sa.JSON(), nullable=False),
        sa.CheckConstraint("split IN ('train', 'validation', 'test')", name=op.f("ck_items_split")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_items_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_items")),
        sa.UniqueConstraint("project_id", "key", name=op.f("uq_items_project_id_key")),
    )
    with op.batch_alter_table("items", schema=None) as batch_op:
        batch_op.create_index(
            "ix_items_exposure",
            ["project_id", "group_key"],
            unique=False,
            sqlite_where=sa.text('group_key != "key"'),
            postgresql_where=sa.text('group_key != "key"'),
        )
        batch_op.create_index("ix_items_pack", ["pack"], unique=False)

    op.create_table(
        "jobs",
        sa.Column("id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("parent_id", INT64, nullable=True),
        sa.Column("task", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("arguments", sa.JSON(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("in_command", sa.Boolean(), nullable=False),
        sa.Column("progress", sa.Double(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("log", sa.Text(), nullable=False),
        sa.Column("cancel_requested", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("updated_at", sa.DateTime(), nullable=False),
        sa.CheckConstraint(
            "state IN ('queued', 'running', 'done', 'failed', 'cancelled')", name=op.f("ck_jobs_state")
        ),
        sa.ForeignKeyConstraint(["parent_id"], ["jobs.id"], name=op.f("fk_jobs_parent_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_jobs_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_jobs")),
    )
    with op.batch_alter_table("jobs", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_jobs_parent_id"), ["parent_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_jobs_state"), ["state"], unique=False)

    op.create_table(
        "members",
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("user_id", INT64, nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.CheckConstraint("role IN ('scanner', 'lead')", name=op.f("ck_members_role")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_members_project_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_members_user_id")),
        sa.PrimaryKeyConstraint("project_id", "user_id", name=op.f("pk_members")),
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
        "snapshots",
        sa.Column("id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("label_count", INT64, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_snapshots_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_snapshots")),
    )
    op.create_table(
        "submissions",
        sa.Column("id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("author_id", INT64, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("undone", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["users.id"], name=op.f("fk_submissions_author_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_submissions_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_submissions")),
        sa.UniqueConstraint("author_id", "key", name=op.f("uq_submissions_author_id_key")),
    )
    op.create_table(
        "tokens",
        sa.Column("id", INT64, nullable=False),
        sa.Column("user_id", INT64, nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("prefix", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_tokens_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_tokens")),
        sa.UniqueConstraint("digest", name=op.f("uq_tokens_digest")),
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
        "consensus",
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
        sa.Column("disputed", sa.Boolean(), nullable=False),
        sa.Column("contested", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("ruled", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("votes", INT64, server_default="1", nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_consensus_item_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_consensus_project_id")),
        sa.PrimaryKeyConstraint("item_id", name=op.f("pk_consensus")),
    )
    with op.batch_alter_table("consensus", schema=None) as batch_op:
        batch_op.create_index(
            "ix_consensus_contested",
            ["project_id"],
            unique=False,
            sqlite_where=sa.text("contested = 1"),
            postgresql_where=sa.text("contested"),
        )

    op.create_table(
        "early_metadata",
        sa.Column("dataset_id", INT64, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("meta", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name=op.f("fk_early_metadata_dataset_id")),
        sa.PrimaryKeyConstraint("dataset_id", "name", name=op.f("pk_early_metadata")),
    )
    op.create_table(
        "ensembles",
        sa.Column("id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("version", INT64, nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("recipe", sa.Text(), nullable=False),
        sa.Column("thresholds", sa.JSON(), nullable=False),
        sa.Column("parent_id", INT64, nullable=True),
        sa.Column("snapshot_id", INT64, nullable=True),
        sa.Column("job_id", INT64, nullable=True),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("report", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("fk_ensembles_job_id")),
        sa.ForeignKeyConstraint(["parent_id"], ["ensembles.id"], name=op.f("fk_ensembles_parent_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_ensembles_project_id")),
        sa.ForeignKeyConstraint(["snapshot_id"], ["snapshots.id"], name=op.f("fk_ensembles_snapshot_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_ensembles")),
        sa.UniqueConstraint("job_id", name=op.f("uq_ensembles_job_id")),
        sa.UniqueConstraint("project_id", "version", name=op.f("uq_ensembles_project_id_version")),
    )
    op.create_table(
        "follow_ups",
        sa.Column("id", INT64, nullable=False),
        sa.Column("dataset_id", INT64, nullable=False),
        sa.Column("version", INT64, nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name=op.f("fk_follow_ups_dataset_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_follow_ups")),
    )
    with op.batch_alter_table("follow_ups", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_follow_ups_dataset_id"), ["dataset_id"], unique=False)

    op.create_table(
        "gold",
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_gold_item_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_gold_project_id")),
        sa.PrimaryKeyConstraint("item_id", name=op.f("pk_gold")),
    )
    op.create_table(
        "imports",
        sa.Column("id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("dataset_id", INT64, nullable=True),
        sa.Column("author_id", INT64, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("added", INT64, nullable=False),
        sa.Column("labelled", INT64, nullable=False),
        sa.Column("rejected", INT64, nullable=False),
        sa.Column("rejected_files", sa.JSON(), nullable=False),
        sa.Column("rejected_rows", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("withdrawn_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(["author_id"], ["users.id"], name=op.f("fk_imports_author_id")),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name=op.f("fk_imports_dataset_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_imports_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_imports")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("imports", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_imports_key"), ["key"], unique=False)

    op.create_table(
        "label_sets",
        sa.Column("dataset_id", INT64, nullable=False),
        sa.Column("word", sa.Text(), nullable=True),
        sa.Column("chosen_at", sa.DateTime(), nullable=True),
        sa.Column("last_entry_id", INT64, nullable=True),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name=op.f("fk_label_sets_dataset_id")),
        sa.PrimaryKeyConstraint("dataset_id", name=op.f("pk_label_sets")),
    )
    op.create_table(
        "labels",
        sa.Column("id", INT64, nullable=False),
        sa.Column("submission_id", INT64, nullable=False),
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("author_id", INT64, nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("ruling", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["users.id"], name=op.f("fk_labels_author_id")),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_labels_item_id")),
        sa.ForeignKeyConstraint(["submission_id"], ["submissions.id"], name=op.f("fk_labels_submission_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_labels")),
    )
    with op.batch_alter_table("labels", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_labels_author_id_item_id"), ["author_id", "item_id"], unique=False
        )
        batch_op.create_index(batch_op.f("ix_labels_item_id"), ["item_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_labels_submission_id"), ["submission_id"], unique=False)

    op.create_table(
        "notes",
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("author_id", INT64, nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["users.id"], name=op.f("fk_notes_author_id")),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_notes_item_id")),
        sa.PrimaryKeyConstraint("item_id", "author_id", name=op.f("pk_notes")),
    )
    op.create_table(
        "revisions",
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("checksum", INT64, nullable=False),
        sa.Column("edition", sa.Double(), nullable=False),
        sa.Column("pack", sa.Text(), nullable=False),
        sa.Column("pack_offset", INT64, nullable=False),
        sa.Column("size", INT64, nullable=False),
        sa.Column("set_aside_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_revisions_item_id")),
        sa.PrimaryKeyConstraint("item_id", "checksum", name=op.f("pk_revisions")),
    )
    with op.batch_alter_table("revisions", schema=None) as batch_op:
        batch_op.create_index("ix_revisions_pack", ["pack"], unique=False)

    op.create_table(
        "snapshot_items",
        sa.Column("snapshot_id", INT64, nullable=False),
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("split", sa.Text(), nullable=False),
        sa.Column("words", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_snapshot_items_item_id")),
        sa.ForeignKeyConstraint(
            ["snapshot_id"], ["snapshots.id"], name=op.f("fk_snapshot_items_snapshot_id")
        ),
        sa.PrimaryKeyConstraint("snapshot_id", "item_id", name=op.f("pk_snapshot_items")),
    )
    with op.batch_alter_table("snapshot_items", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_snapshot_items_item_id"), ["item_id"], unique=False)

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
        "zwickyverse_ids",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("dataset_id", INT64, nullable=True),
        sa.Column("title", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name=op.f("fk_zwickyverse_ids_dataset_id"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_zwickyverse_ids_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_zwickyverse_ids")),
    )
    op.create_table(
        "approaches",
        sa.Column("follow_up_id", INT64, nullable=False),
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("designation", sa.Text(), nullable=False),
        sa.Column("h", sa.Double(), nullable=True),
        sa.Column("arc_days", sa.Double(), nullable=True),
        sa.Column("pha", sa.Boolean(), nullable=False),
        sa.Column("flagged", sa.Boolean(), nullable=False),
        sa.Column("distance_au", sa.Double(), nullable=False),
        sa.Column("jd", sa.Double(), nullable=False),
        sa.Column("low_au", sa.Double(), nullable=False),
        sa.Column("high_au", sa.Double(), nullable=False),
        sa.Column("first_jd", sa.Double(), nullable=False),
        sa.Column("last_jd", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["follow_up_id"], ["follow_ups.id"], name=op.f("fk_approaches_follow_up_id")),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_approaches_item_id")),
        sa.PrimaryKeyConstraint("follow_up_id", "item_id", name=op.f("pk_approaches")),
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
        "campaigns",
        sa.Column("id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("ensemble_id", INT64, nullable=True),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("size", INT64, nullable=False),
        sa.Column("votes", INT64, server_default="1", nullable=False),
        sa.Column("after_label", INT64, server_default="0", nullable=False),
        sa.Column("pool", INT64, nullable=True),
        sa.Column("pool_plausible", INT64, nullable=True),
        sa.Column("retrain_due", sa.Boolean(), nullable=False),
        sa.Column("closed", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["ensemble_id"], ["ensembles.id"], name=op.f("fk_campaigns_ensemble_id")),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_campaigns_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_campaigns")),
    )
    op.create_table(
        "embeddings",
        sa.Column("id", INT64, nullable=False),
        sa.Column("ensemble_id", INT64, nullable=False),
        sa.Column("item_ids", sa.LargeBinary(), nullable=False),
        sa.Column("vectors", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["ensemble_id"], ["ensembles.id"], name=op.f("fk_embeddings_ensemble_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_embeddings")),
    )
    with op.batch_alter_table("embeddings", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_embeddings_ensemble_id"), ["ensemble_id"], unique=False)

    op.create_table(
        "entries",
        sa.Column("id", INT64, nullable=False),
        sa.Column("dataset_id", INT64, nullable=False),
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("import_id", INT64, nullable=True),
        sa.Column("ensemble_id", INT64, nullable=True),
        sa.Column("verdict", sa.Double(), nullable=True),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name=op.f("fk_entries_dataset_id")),
        sa.ForeignKeyConstraint(["ensemble_id"], ["ensembles.id"], name=op.f("fk_entries_ensemble_id")),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_entries_item_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_entries")),
        sa.UniqueConstraint("dataset_id", "path", name=op.f("uq_entries_dataset_id_path")),
    )
    with op.batch_alter_table("entries", schema=None) as batch_op:
        batch_op.create_index(
            batch_op.f("ix_entries_dataset_id_ensemble_id"), ["dataset_id", "ensemble_id"], unique=False
        )
        batch_op.create_index(
            batch_op.f("ix_entries_dataset_id_verdict"), ["dataset_id", "verdict"], unique=False
        )
        batch_op.create_index(batch_op.f("ix_entries_item_id"), ["item_id"], unique=False)
        batch_op.create_index(batch_op.f("ix_entries_name"), ["name"], unique=False)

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
        "scores",
        sa.Column("ensemble_id", INT64, nullable=False),
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("verdict", sa.Double(), nullable=False),
        sa.Column("questions", sa.JSON(), nullable=False),
        sa.Column("members", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["ensemble_id"], ["ensembles.id"], name=op.f("fk_scores_ensemble_id")),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_scores_item_id")),
        sa.PrimaryKeyConstraint("ensemble_id", "item_id", name=op.f("pk_scores")),
        sqlite_with_rowid=False,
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
    op.create_table(
        "campaign_datasets",
        sa.Column("campaign_id", INT64, nullable=False),
        sa.Column("dataset_id", INT64, nullable=False),
        sa.ForeignKeyConstraint(
            ["campaign_id"], ["campaigns.id"], name=op.f("fk_campaign_datasets_campaign_id")
        ),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name=op.f("fk_campaign_datasets_dataset_id")
        ),
        sa.PrimaryKeyConstraint("campaign_id", "dataset_id", name=op.f("pk_campaign_datasets")),
    )
    op.create_table(
        "draws",
        sa.Column("campaign_id", INT64, nullable=False),
        sa.Column("position", INT64, nullable=False),
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("band", sa.Text(), nullable=False),
        sa.Column("chance", sa.Double(), nullable=True),
        sa.Column("wanted", INT64, server_default="1", nullable=False),
        sa.CheckConstraint(
            "band IN ('low', 'mid', 'high', 'random', 'uncertain', 'review')", name=op.f("ck_draws_band")
        ),
        sa.ForeignKeyConstraint(["campaign_id"], ["campaigns.id"], name=op.f("fk_draws_campaign_id")),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_draws_item_id")),
        sa.PrimaryKeyConstraint("campaign_id", "position", name=op.f("pk_draws")),
        sa.UniqueConstraint("item_id", "campaign_id", name=op.f("uq_draws_item_id_campaign_id")),
    )
    with op.batch_alter_table("draws", schema=None) as batch_op:
        batch_op.create_index(
            "ix_draws_wanted",
            ["campaign_id", "position", "item_id", "wanted"],
            unique=False,
            sqlite_where=sa.text("wanted > 0"),
            postgresql_where=sa.text("wanted > 0"),
        )

    op.create_table(
        "leases",
        sa.Column("id", INT64, nullable=False),
        sa.Column("campaign_id", INT64, nullable=False),
        sa.Column("user_id", INT64, nullable=False),
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["campaign_id"], ["campaigns.id"], name=op.f("fk_leases_campaign_id")),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_leases_item_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_leases_user_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_leases")),
        sa.UniqueConstraint(
            "item_id", "user_id", "campaign_id", name=op.f("uq_leases_item_id_user_id_campaign_id")
        ),
    )
    op.create_table(
        "skips",
        sa.Column("campaign_id", INT64, nullable=False),
        sa.Column("user_id", INT64, nullable=False),
        sa.Column("item_id", INT64, nullable=False),
        sa.ForeignKeyConstraint(["campaign_id"], ["campaigns.id"], name=op.f("fk_skips_campaign_id")),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_skips_item_id")),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_skips_user_id")),
        sa.PrimaryKeyConstraint("campaign_id", "user_id", "item_id", name=op.f("pk_skips")),
    )
