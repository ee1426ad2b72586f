import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import Base

# A block has a dataset's entries whose ids give one quotient when divided by this.
SPAN = 4096
_LAST_CHARACTER = "\U0010ffff"


class Block(Base):
    """A part of a dataset's table, as a typed array. It can always be made again from the entries.

    With a database row for each orbit, a filter on two columns takes seconds at a million orbits whatever the
    indexes, and keeping those up to date slows every import. Arrays answer any filter in milliseconds.
    """

    __tablename__ = "orbit_blocks"

    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    # The entries that it stands for. A damaged one has no row.
    entries: Mapped[int]
    # Drawn at random with each writing, so that a process can tell whether its copy is still good.
    stamp: Mapped[int]
    # An array of `tabulating.ROW`. A change to that needs a migration which empties this table.
    rows: Mapped[bytes] = mapped_column("packed_rows")


class OutdatedBlock(Base):
    """A block whose entries have changed. Noting it here leaves the block's many bytes unwritten."""

    __tablename__ = "outdated_orbit_blocks"

    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)


class SearchTerm(Base):
    """One of `designations.search_terms` for an object, which is known by the id of its first edition."""

    __tablename__ = "orbit_terms"
    __table_args__ = ({"sqlite_with_rowid": False},)

    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"), primary_key=True)
    # In the order of its bytes, so that all terms with one beginning are one range of the index.
    term: Mapped[str] = mapped_column(
        sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), primary_key=True
    )
    object_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), primary_key=True)

    @classmethod
    def begins_with(cls, term: str) -> sa.ColumnElement[bool]:
        return sa.and_(cls.term >= term, cls.term < term + _LAST_CHARACTER)
