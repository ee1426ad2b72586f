"""Remember logins, sent forms, and who started each job and campaign"""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

INT64 = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "logins",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("user_id", INT64, nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], name=op.f("fk_logins_user_id")),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_logins")),
    )
    with op.batch_alter_table("users") as users:
        users.drop_column("login_epoch")
    # Deactivating someone now revokes their tokens, and these must not come back with the account either.
    op.execute("DELETE FROM tokens WHERE user_id IN (SELECT id FROM users WHERE NOT active)")
    op.create_table(
        "sent_forms",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("answer", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_sent_forms")),
    )
    op.create_index(op.f("ix_sent_forms_at"), "sent_forms", ["at"])
    op.add_column("jobs", sa.Column("started_by", sa.Text(), nullable=True))
    op.add_column("campaigns", sa.Column("started_by", sa.Text(), nullable=True))
    op.add_column(
        "campaigns", sa.Column("closed_by_deletion", sa.Boolean(), server_default=sa.false(), nullable=False)
    )
