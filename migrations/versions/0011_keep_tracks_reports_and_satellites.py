"""Keep tracks, reports and satellites"""

import sqlalchemy as sa
from alembic import op

from skysieve.core.database import INT64

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "satellite_files",
        sa.Column("id", INT64, nullable=False),
        sa.Column("project_id", INT64, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("checksum", INT64, nullable=False),
        sa.Column("count", INT64, nullable=False),
        sa.Column("first_mjd", sa.Double(), nullable=False),
        sa.Column("last_mjd", sa.Double(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["project_id"], ["projects.id"], name=op.f("fk_satellite_files_project_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_satellite_files")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("satellite_files", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_satellite_files_project_id"), ["project_id"], unique=False)

    op.create_table(
        "regroupings",
        sa.Column("id", INT64, nullable=False),
        sa.Column("dataset_id", INT64, nullable=False),
        sa.Column("author_id", INT64, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("groups", sa.JSON(), nullable=False),
        sa.Column("undone", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["users.id"], name=op.f("fk_regroupings_author_id")),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name=op.f("fk_regroupings_dataset_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_regroupings")),
        sa.UniqueConstraint("author_id", "key", name=op.f("uq_regroupings_author_id_key")),
    )
    with op.batch_alter_table("regroupings", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_regroupings_dataset_id"), ["dataset_id"], unique=False)

    op.create_table(
        "sightings",
        sa.Column("dataset_id", INT64, nullable=False),
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("measured_from", sa.Text(), nullable=False),
        sa.Column("station", sa.Text(), nullable=True),
        sa.Column("start_mjd", sa.Double(), nullable=False),
        sa.Column("end_mjd", sa.Double(), nullable=False),
        sa.Column("measurement", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("compared_with", sa.Text(), nullable=False),
        sa.Column("match", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("satellite", sa.Text(), nullable=True),
        sa.Column("checked", sa.Boolean(), nullable=False),
        sa.Column("state", sa.Text(), nullable=True),
        sa.Column("streak_id", INT64, nullable=True),
        sa.Column("track", sa.Text(), nullable=True),
        sa.Column("identity", sa.Text(), nullable=True),
        sa.Column("confirmed", sa.Boolean(), nullable=False),
        sa.Column("offered_to", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name=op.f("fk_sightings_dataset_id")),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_sightings_item_id")),
        sa.PrimaryKeyConstraint("dataset_id", "item_id", name=op.f("pk_sightings")),
    )
    with op.batch_alter_table("sightings", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_sightings_item_id"), ["item_id"], unique=False)

    op.create_table(
        "track_nights",
        sa.Column("dataset_id", INT64, nullable=False),
        sa.Column("revision", INT64, nullable=False),
        sa.Column("arrivals", INT64, nullable=False),
        sa.Column("updated_for", sa.Text(), nullable=False),
        sa.Column("searched_for", sa.Text(), nullable=False),
        sa.Column("catalogue_note", sa.Text(), nullable=False),
        sa.Column("satellite_note", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name=op.f("fk_track_nights_dataset_id")),
        sa.PrimaryKeyConstraint("dataset_id", name=op.f("pk_track_nights")),
    )
    op.create_table(
        "track_reports",
        sa.Column("id", INT64, nullable=False),
        sa.Column("dataset_id", INT64, nullable=False),
        sa.Column("author_id", INT64, nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("remarks", sa.JSON(), nullable=False),
        sa.Column("xml", sa.Text(), nullable=False),
        sa.Column("psv", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["author_id"], ["users.id"], name=op.f("fk_track_reports_author_id")),
        sa.ForeignKeyConstraint(["dataset_id"], ["datasets.id"], name=op.f("fk_track_reports_dataset_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_track_reports")),
        sqlite_autoincrement=True,
    )
    with op.batch_alter_table("track_reports", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_track_reports_dataset_id"), ["dataset_id"], unique=False)

    op.create_table(
        "reported_streaks",
        sa.Column("report_id", INT64, nullable=False),
        sa.Column("item_id", INT64, nullable=False),
        sa.Column("track", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["item_id"], ["items.id"], name=op.f("fk_reported_streaks_item_id")),
        sa.ForeignKeyConstraint(
            ["report_id"], ["track_reports.id"], name=op.f("fk_reported_streaks_report_id")
        ),
        sa.PrimaryKeyConstraint("report_id", "item_id", name=op.f("pk_reported_streaks")),
    )
    with op.batch_alter_table("reported_streaks", schema=None) as batch_op:
        batch_op.create_index(batch_op.f("ix_reported_streaks_item_id"), ["item_id"], unique=False)
