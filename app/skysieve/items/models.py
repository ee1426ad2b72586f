from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import Mapped, mapped_column

from skysieve.core.database import IDS_NEVER_REUSED, WATCHED, Base, now
from skysieve.core.errors import NotFound
from skysieve.core.storage import Location


class Item(Base):
    """A content. Several have one key only if they are editions of one object: see `editions`."""

    __tablename__ = "items"
    __table_args__ = (
        sa.UniqueConstraint("project_id", "key", "checksum"),
        sa.CheckConstraint("split IN ('train', 'validation', 'test')", name="split"),
        WATCHED,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    key: Mapped[str]
    group: Mapped[str] = mapped_column("group_key")
    split: Mapped[str]
    # None once retention has dropped the content. Sending the content again stores it again.
    pack: Mapped[str | None]
    offset: Mapped[int] = mapped_column("pack_offset")
    size: Mapped[int]
    checksum: Mapped[int]  # CRC-32 of the content
    edition: Mapped[float]
    # What its file says, with the values of its `Fact`s.
    meta: Mapped[dict[str, Any]]

    @property
    def location(self) -> Location:
        if not self.pack:
            raise NotFound(f"The pixels of item {self.id} were dropped by the retention setting.")
        return Location(self.pack, self.offset, self.size, self.checksum)


# The columns that make a `Location`.
LOCATION = (Item.pack, Item.offset, Item.size, Item.checksum)


class Damage(Base):
    """A place in a pack whose content was lost or wrong when it was last read."""

    __tablename__ = "damage"

    pack: Mapped[str] = mapped_column(primary_key=True)
    offset: Mapped[int] = mapped_column("pack_offset", primary_key=True)


class Revision(Base):
    """Elements that 0.1.0 set aside when later ones came. It did not record which dataset had given them."""

    __tablename__ = "revisions"

    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), primary_key=True)
    checksum: Mapped[int] = mapped_column(primary_key=True)
    edition: Mapped[float]
    pack: Mapped[str]
    offset: Mapped[int] = mapped_column("pack_offset")
    size: Mapped[int]
    set_aside_at: Mapped[datetime] = mapped_column(default=now)


class Dataset(Base):
    __tablename__ = "datasets"
    __table_args__ = (sa.UniqueConstraint("project_id", "name"), IDS_NEVER_REUSED | WATCHED)

    id: Mapped[int] = mapped_column(primary_key=True)
    project_id: Mapped[int] = mapped_column(sa.ForeignKey("projects.id"))
    name: Mapped[str]
    description: Mapped[str] = mapped_column(default="", server_default="")
    # Its items count as test items, whatever their own split.
    test_only: Mapped[bool] = mapped_column(default=False)
    # The number of entries, kept here because counting a night takes too long for a page.
    size: Mapped[int] = mapped_column(default=0)
    created_at: Mapped[datetime] = mapped_column(default=now)
    grown_at: Mapped[datetime] = mapped_column(default=now)
    # Set while a deletion can still be undone. Until then the dataset is hidden, and its name is taken.
    deleted_at: Mapped[datetime | None]


class Entry(Base):
    """An item's place in a dataset."""

    __tablename__ = "entries"
    __table_args__ = (
        sa.UniqueConstraint("dataset_id", "path"),
        # Best first, and the score bands. With both ids in it, a walk by score need not read the table.
        sa.Index("ix_entries_by_score", "dataset_id", "verdict", "id", "item_id"),
        sa.Index(None, "dataset_id", "ensemble_id"),  # what is left to score
        sa.Index(None, "dataset_id", "item_id"),  # see `membership`
        sa.Index(None, "item_id", "dataset_id"),  # the datasets that hold an item
        IDS_NEVER_REUSED | WATCHED,
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"))
    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"))
    path: Mapped[str]
    name: Mapped[str] = mapped_column(index=True)
    # The import that added it, which can be withdrawn. Only that looks it up, so it has no index or key.
    import_id: Mapped[int | None]
    # A copy of the item's latest score, so that one index can order a dataset by it.
    ensemble_id: Mapped[int | None] = mapped_column(sa.ForeignKey("ensembles.id"))
    verdict: Mapped[float | None]


class Claim(Base):
    """Another source that gave an entry's path, and which takes over if the entry's own is withdrawn."""

    __tablename__ = "claims"
    __table_args__ = (WATCHED,)

    id: Mapped[int] = mapped_column(primary_key=True)
    entry_id: Mapped[int] = mapped_column(sa.ForeignKey("entries.id"), index=True)
    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"))
    # None for a source that cannot be withdrawn, such as the watcher.
    import_id: Mapped[int | None]


class Fact(Base):
    """The metadata that one source has given an item."""

    __tablename__ = "facts"
    __table_args__ = (WATCHED,)

    id: Mapped[int] = mapped_column(primary_key=True)
    item_id: Mapped[int] = mapped_column(sa.ForeignKey("items.id"), index=True)
    source: Mapped[str]
    rank: Mapped[int]
    import_id: Mapped[int | None]
    meta: Mapped[dict[str, Any]]


class EarlyMetadata(Base):
    """Metadata that is waiting for its item to arrive."""

    __tablename__ = "early_facts"
    __table_args__ = (sa.Index(None, "dataset_id", "name"), WATCHED)

    id: Mapped[int] = mapped_column(primary_key=True)
    dataset_id: Mapped[int] = mapped_column(sa.ForeignKey("datasets.id"))
    name: Mapped[str]
    import_id: Mapped[int | None]
    meta: Mapped[dict[str, Any]]


NAMES_AN_EXPOSURE = Item.group != Item.key


# An exposure's items. The rest are left out, since indexing their random keys would slow every upload.
sa.Index(
    "ix_items_exposure",
    Item.project_id,
    Item.group,
    sqlite_where=NAMES_AN_EXPOSURE,
    postgresql_where=NAMES_AN_EXPOSURE,
)
