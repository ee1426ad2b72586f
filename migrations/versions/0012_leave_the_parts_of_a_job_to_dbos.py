"""Leave the parts of a job to DBOS"""

from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    # A job that was waiting for its parts is run again, and shares out whatever is left.
    op.execute("DELETE FROM jobs WHERE parent_id IS NOT NULL")
    with op.batch_alter_table("jobs") as jobs:
        jobs.drop_index("ix_jobs_parent_id")
        jobs.drop_constraint("fk_jobs_parent_id", type_="foreignkey")
        jobs.drop_column("parent_id")
