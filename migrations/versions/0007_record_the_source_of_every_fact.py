"""Record the source of every fact"""

import orjson
import sqlalchemy as sa
from alembic import op

from skysieve.core.database import INT64

revision = "0007"
down_revision = "0006"

# Text that a pipeline or a file gave. Any other text on an item that a table labelled came from that table.
_MEASURED_TEXT = {
    "pid",
    "streakid",
    "pdiffimfilename",
    "programpi",
    "field",
    "filter",
    "depth",
    "designation",
}
_TABLE_RANK = 1
_CHUNK = 1000

# A row held its author's whole vote, so it becomes an act that gives that vote whole. An import that
# followed its author's answer had replaced it, so it becomes an answer too, and no agreed label changes.
_ACTS = """
    UPDATE labels SET said = words,
    act = CASE (SELECT origin FROM submissions WHERE id = labels.submission_id)
        WHEN 'undo' THEN 'undo'
        WHEN 'import' THEN CASE WHEN EXISTS (
            SELECT 1 FROM labels earlier JOIN submissions ON submissions.id = earlier.submission_id
            WHERE earlier.author_id = labels.author_id AND earlier.item_id = labels.item_id
                AND earlier.id < labels.id AND origin IN ('scanner', 'ruling') AND NOT undone
        ) THEN 'answer' ELSE 'copy' END
        ELSE 'answer' END
"""
# Clearing one's vote through Zwickyverse's protocol ended one's ruling.
_ENDED_RULINGS = """
    UPDATE labels SET ruling = FALSE WHERE ruling AND act != 'undo' AND EXISTS (
        SELECT 1 FROM labels later JOIN submissions ON submissions.id = later.submission_id
        WHERE later.author_id = labels.author_id AND later.item_id = labels.item_id AND later.id > labels.id
            AND NOT later.ruling AND later.act != 'undo' AND NOT undone
    )
"""
# An undo made the ruling that it brought back the newest, ahead of other leads'.
_RENEWED_RULINGS = """
    UPDATE labels SET act = 'answer' WHERE ruling AND act = 'undo'
        AND EXISTS (
            SELECT 1 FROM labels other
            WHERE other.item_id = labels.item_id AND other.author_id != labels.author_id AND other.ruling
        ) AND NOT EXISTS (
            SELECT 1 FROM labels later
            WHERE later.author_id = labels.author_id AND later.item_id = labels.item_id
                AND later.id > labels.id
        )
"""
# A gold mark becomes an act of the lead whose ruling is its answer, in the submission of that ruling.
_GOLD = """
    INSERT INTO labels (submission_id, item_id, author_id, act, said, words, reason, ruling)
    SELECT submission_id, item_id, author_id, 'gold', words, words, reason, FALSE FROM labels WHERE id IN (
        SELECT max(labels.id) FROM labels JOIN gold ON gold.item_id = labels.item_id
            JOIN submissions ON submissions.id = labels.submission_id
        WHERE ruling AND act != 'undo' AND NOT undone GROUP BY labels.item_id
    ) ORDER BY id
"""


def upgrade() -> None:
    _allow_editions()
    _add_sources()
    _separate_table_columns()
    op.add_column("imports", sa.Column("unnamed_rows", sa.JSON(), server_default="{}", nullable=False))
    op.add_column("labels", sa.Column("act", sa.Text(), server_default="answer", nullable=False))
    op.add_column("labels", sa.Column("said", sa.Text(), server_default="[]", nullable=False))
    for statement in (_ACTS, _ENDED_RULINGS, _RENEWED_RULINGS, _GOLD):
        op.execute(statement)
    # A mark whose ruling had been undone tested nobody.
    op.execute("DELETE FROM gold WHERE item_id NOT IN (SELECT item_id FROM labels WHERE act = 'gold')")


def _allow_editions() -> None:
    with op.batch_alter_table("items") as items:
        items.drop_constraint(op.f("uq_items_project_id_key"), type_="unique")
        items.create_unique_constraint(
            op.f("uq_items_project_id_key_checksum"), ["project_id", "key", "checksum"]
        )


def _add_sources() -> None:
    def key(table: str, column: str, target: str) -> sa.Column[int]:
        return sa.Column(column, INT64, sa.ForeignKey(target, name=f"fk_{table}_{column}"), nullable=False)

    op.create_table(
        "claims",
        sa.Column("id", INT64, primary_key=True),
        key("claims", "entry_id", "entries.id"),
        key("claims", "item_id", "items.id"),
        sa.Column("import_id", INT64),
    )
    op.create_index("ix_claims_entry_id", "claims", ["entry_id"])
    op.create_table(
        "facts",
        sa.Column("id", INT64, primary_key=True),
        key("facts", "item_id", "items.id"),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("rank", INT64, nullable=False),
        sa.Column("import_id", INT64),
        sa.Column("meta", sa.JSON(), nullable=False),
    )
    op.create_index("ix_facts_item_id", "facts", ["item_id"])
    op.create_table(
        "early_facts",
        sa.Column("id", INT64, primary_key=True),
        key("early_facts", "dataset_id", "datasets.id"),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("import_id", INT64),
        sa.Column("meta", sa.JSON(), nullable=False),
    )
    op.create_index("ix_early_facts_dataset_id_name", "early_facts", ["dataset_id", "name"])
    op.execute(
        "INSERT INTO early_facts (dataset_id, name, meta) SELECT dataset_id, name, meta FROM early_metadata"
    )
    op.drop_table("early_metadata")


def _separate_table_columns() -> None:
    """Record the columns that tables gave as theirs, so that a later table can still correct them."""
    connection = op.get_bind()
    imported = """
        SELECT DISTINCT item_id FROM labels JOIN submissions ON submissions.id = submission_id
        WHERE origin = 'import'
    """
    item_ids = connection.scalars(sa.text(imported)).all()
    read = sa.text("SELECT id, CAST(meta AS TEXT) FROM items WHERE id IN :ids")
    facts = sa.table("facts", *map(sa.column, ("item_id", "source", "rank")), sa.column("meta", sa.JSON))
    for start in range(0, len(item_ids), _CHUNK):
        chunk = sa.bindparam("ids", item_ids[start : start + _CHUNK], expanding=True)
        rows = []
        for item_id, text in connection.execute(read.bindparams(chunk)).all():
            cells = {
                k: v for k, v in orjson.loads(text).items() if isinstance(v, str) and k not in _MEASURED_TEXT
            }
            if cells:
                rows.append({"item_id": item_id, "source": "table", "rank": _TABLE_RANK, "meta": cells})
        if rows:
            connection.execute(sa.insert(facts), rows)
