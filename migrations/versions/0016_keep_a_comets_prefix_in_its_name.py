"""Keep a comet's prefix in its name"""

from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    # The slash of C/1995 O1 was taken to end a folder's name.
    op.execute(
        "UPDATE entries SET name = path WHERE name <> path AND dataset_id IN (SELECT datasets.id "
        "FROM datasets JOIN projects ON projects.id = datasets.project_id WHERE projects.kind = 'orbit')"
    )
