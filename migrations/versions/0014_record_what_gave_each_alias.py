"""Record which imports gave each alias"""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "alias_sources",
        sa.Column("project_id", INT64, sa.ForeignKey("projects.id"), primary_key=True),
        sa.Column("alias", sa.Text(), primary_key=True),
        sa.Column("import_id", INT64, primary_key=True),
        sqlite_with_rowid=False,
    )
    # What gave the aliases so far is not known, so no withdrawal takes them back.
    op.execute(
        "INSERT INTO alias_sources (project_id, alias, import_id) SELECT project_id, alias, 0 FROM aliases"
    )
